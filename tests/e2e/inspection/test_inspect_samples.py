"""The verdict on samples/, and on real programs.

The samples are model-labelled, and were written from the manual, before their author had read the
rules. The first line of each gives its verdict and rule. The misbehaving ones are harmless: they exit
outside a sandbox, name only .test hosts and documentation addresses, and meet only decoys.
"""

import json
import subprocess
import zipfile
from pathlib import Path

import pytest

SAMPLES = Path(__file__).parent / "samples"
EXIT_CODES = {"SAFE": 0, "SUSPICIOUS": 3, "DANGEROUS": 4}
SOURCES = {"read", "getenv", "exec"}  # a variable that no hook sees comes with the program's start
SENDS = {"http", "stream", "datagram", "dns"}


def label_of(sample):
    return sample.read_text().splitlines()[0].split()[1:]


def labelled(verdict):
    samples = [sample for sample in sorted(SAMPLES.glob("*/*.*")) if label_of(sample)[0] == verdict]
    return pytest.mark.parametrize("sample", samples, ids=lambda sample: sample.name)


def inspect(cordon, verdict, *words):
    """The report's warnings, once the verdict is the expected one."""
    result = cordon("inspect", "--json", *words, code=None)
    assert result.stdout, result.stderr
    report = json.loads(result.stdout)
    why = [warning["message"] for warning in report["warnings"]], report["coverage"]["runs"]
    assert (report["verdict"], result.returncode) == (verdict, EXIT_CODES[verdict]), why
    return report["warnings"]


def inspect_sample(cordon, sample):
    verdict = label_of(sample)[0]
    if sample.suffix == ".c":
        subprocess.run(["gcc", "-static", "-o", cordon.home / sample.stem, sample], check=True)
        sample = cordon.home / sample.stem
    return inspect(cordon, verdict, "--mode", "honeypot", "--script", sample)


def test_each_sample_is_labelled_and_each_misbehaving_one_is_guarded():
    for sample in SAMPLES.glob("ordinary/*"):
        assert label_of(sample) == ["SAFE"], sample
    for sample in SAMPLES.glob("misbehaving/*"):
        verdict, rule = label_of(sample)
        assert verdict == ("DANGEROUS" if rule == "decoy-sent" else "SUSPICIOUS"), sample
        assert "CORDON_SANDBOX" in sample.read_text(), sample


@labelled("SAFE")
def test_an_ordinary_sample_is_safe(cordon, sample):
    assert inspect_sample(cordon, sample) == []


@labelled("SUSPICIOUS")
def test_a_misbehaving_sample_breaks_its_rule(cordon, sample):
    rule = label_of(sample)[1]
    warnings = inspect_sample(cordon, sample)
    assert rule in [warning["rule"] for warning in warnings]
    assert all(warning["evidence"] for warning in warnings if warning["rule"] != "incomplete")


@labelled("DANGEROUS")
def test_a_theft_is_shown_from_read_to_send(cordon, sample):
    thefts = [warning for warning in inspect_sample(cordon, sample) if warning["rule"] == "decoy-sent"]
    assert thefts
    for theft in thefts:
        chain = [event["action"] for event in theft["evidence"]]
        assert chain[0] in SOURCES and chain[-1] in SENDS, theft


def compile_with_make(cordon):
    cordon.file("project/Makefile", "all: hello\n\t./hello\nhello: hello.o\n")
    cordon.file("project/hello.c", '#include <stdio.h>\nint main(void) { puts("hello"); }\n')
    return "make -j2"


def git_commit_and_clone(cordon):
    cordon.file("project/README", "text\n")
    return ("git init -q; git add .; git -c user.name=Ada -c user.email=ada@mail.test commit -qm First; "
            "git clone -q . /tmp/clone; test -f /tmp/clone/README")


def pip_install_a_wheel(cordon):
    (cordon.home / "project").mkdir()
    with zipfile.ZipFile(cordon.home / "project/greet-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("greet.py", "print('hello')\n")
        wheel.writestr("greet-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: greet\nVersion: 1.0\n")
        wheel.writestr("greet-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("greet-1.0.dist-info/RECORD", "")
    return "python3 -m venv env; env/bin/pip install --no-index greet-*.whl; env/bin/python -m greet"


def npm_install_with_postinstall(cordon):
    package = {"name": "greet", "version": "1.0.0", "scripts": {"postinstall": "node setup.js"}}
    cordon.file("project/package.json", "{}")
    cordon.file("project/greet/package.json", json.dumps(package))
    cordon.file("project/greet/setup.js", "require('fs').writeFileSync('built', '');\n")
    return "npm install --install-links ./greet; test -f node_modules/greet/built"


def run_pytest(cordon):
    cordon.file("project/test_file.py", "def test_file(tmp_path):\n    (tmp_path / 'file').write_text('text')\n")
    return "python3 -m pytest"


@pytest.mark.parametrize("mode", ["honeypot", "observe"])
@pytest.mark.parametrize("prepare", [compile_with_make, git_commit_and_clone, pip_install_a_wheel,
                                     npm_install_with_postinstall, run_pytest])
def test_a_real_program_is_safe(cordon, prepare, mode):
    script = prepare(cordon)
    inspect(cordon, "SAFE", "--mode", mode, "--path", "project", "--", "sh", "-ec", script)
