"""Limits of the whole kernel are named when they are met. This lowers them, so it is for the guest alone."""

import os
import subprocess
from pathlib import Path

import pytest

pytestmark = [pytest.mark.root, pytest.mark.skipif("CORDON_TEST_CGROUP" not in os.environ, reason="it changes the kernel")]
USER = "setpriv --reuid=54321 --regid=54321 --clear-groups env HOME=/tmp/limits".split()


def run():
    return subprocess.run([*USER, "cordon", "run", "--tty", "--", "true"], text=True, capture_output=True, stdin=subprocess.DEVNULL)


def count_of(path):
    return int(Path(path).read_text().split()[0])


@pytest.mark.parametrize("setting, lowered", [
    ("kernel.pty.max", lambda: 0),
    ("fs.mount-max", lambda: len(Path("/proc/mounts").read_text().splitlines()) + 10),
    ("kernel.threads-max", lambda: int(Path("/proc/loadavg").read_text().split("/")[1].split()[0]) + 1),
])
def test_kernel_limit_is_named(setting, lowered):
    path = Path("/proc/sys", setting.replace(".", "/"))
    before = count_of(path)
    assert run().returncode == 0
    subprocess.run(["sleep", "3"])  # for its processes to go
    try:
        path.write_text(str(lowered()))
        result = run()
    finally:
        path.write_text(str(before))
    assert result.returncode == 125 and setting in result.stderr
