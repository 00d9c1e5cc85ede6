"""A whole C project builds inside: Cordon itself."""


def test_cordon_builds_and_installs_inside_coder_sandbox(cordon):
    cordon("copy", "/tmp/source", "coder-sandbox:")
    script = """cd source && make -s -j2 CFLAGS=-O0 install DESTDIR=/tmp/stage PREFIX=/opt/c && cd .. &&
                rm -rf source && /tmp/stage/opt/c/bin/cordon doctor | grep helpers"""
    assert cordon("exec", "coder-sandbox", script, timeout=600).stdout.split()[:2] == ["ok", "helpers"]
