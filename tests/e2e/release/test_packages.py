"""tools/install-packages, with stand-ins for apt and an /etc of its own."""

import subprocess

import pytest

APT_GET = """#!/bin/sh
[ "$1" = install ] || exit 0
echo "offline=$SYSTEMD_OFFLINE $*"
ln -sf /lib/ssh.service /lib/other.timer /etc/systemd/system
{ending}
"""


@pytest.mark.parametrize("enabled, ending, status", [
    ("", "exit 0", 0), ("ssh.service", "exit 0", 0), ("", "exit 100", 100), ("", "kill $PPID", 130)])
def test_servers_that_are_installed_are_neither_started_nor_enabled(tmp_path, enabled, ending, status):
    for name, text in {"apt-get": APT_GET.format(ending=ending), "apt-cache": "#!/bin/sh", "dpkg-query": "#!/bin/sh"}.items():
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    script = f"""mount -t tmpfs none /etc && mkdir -p /etc/systemd/system || exit
        for unit in {enabled}; do ln -s /lib/$unit /etc/systemd/system; done
        PATH={tmp_path}:$PATH sh tools/install-packages deb
        echo "status=$?" left=$(ls /etc/systemd/system)"""
    output = subprocess.run(["unshare", "-rm", "sh", "-c", script], stdout=subprocess.PIPE, text=True).stdout.splitlines()
    assert output[1].startswith("offline=1 install") and output[1].endswith(" dpkg-dev")
    assert output[-1] == f"status={status} left=other.timer {enabled}".strip()
