"""tests/isolated.py itself: a run that did not pass never looks as if it had."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from harness import PATIENCE, eventually, running

pytestmark = pytest.mark.root  # only root's run has two passes, whose statuses it has to combine

TESTS = """
import os, subprocess, pytest
def test_as_user(): {user}
@pytest.mark.root
def test_as_root(): {root}
"""


@pytest.fixture
def start(tmp_path):
    """Starts a copy of the runner on two tests with the given bodies."""
    for name in ("tests", "build/bin", "build/libexec"):
        (tmp_path / name).mkdir(parents=True)
    for name in ("isolated.py", "target.py", "pytest.ini"):
        shutil.copy(Path(__file__).parents[2] / name, tmp_path / "tests")

    def start(user, root, *options):
        (tmp_path / "tests/test_two.py").write_text(TESTS.format(user=user, root=root))
        return subprocess.Popen([sys.executable, "tests/isolated.py", "build", "-m", "pytest", "tests", *options], cwd=tmp_path)

    return start


@pytest.mark.parametrize("user, root, options, status", [
    ("pass", "pass", [], 0),
    ("pass", "assert False", ["-k", "as_user"], 0),
    ("pass", "pass", ["-k", "neither"], 5),
    ("assert False", "pass", [], 1),
    ("os.kill(os.getpid(), 15)", "pass", [], 143),
    ("pass", "os.kill(os.getpid(), 15)", ["-k", "as_root"], 143),
    ("pass", "os._exit(10)", [], 10),
])
def test_status_is_that_of_the_worse_pass(start, user, root, options, status):
    assert start(user, root, *options).wait(PATIENCE) == status


def test_terminated_runner_ends_its_run_and_removes_its_copy(start):
    runner = start("subprocess.run(['sleep', '4321'])", "pass")
    (sleeper,) = eventually(lambda: running("sleep", "4321"), "the test to start")
    staged = os.stat(f"/proc/{sleeper}/root/tmp")
    (copy,) = [path for path in Path("/var/tmp").glob("cordon-test-*") if os.path.samestat(path.stat(), staged)]
    runner.send_signal(signal.SIGTERM)
    assert runner.wait(PATIENCE) == 143 and not copy.exists()
    eventually(lambda: not running("sleep", "4321"), "the test to end")
