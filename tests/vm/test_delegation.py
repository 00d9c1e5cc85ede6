"""Where a sandbox's cgroup goes, beside a real systemd. This makes cgroups, so it is for the guest alone."""

import json
import os
import subprocess
import time
from pathlib import Path

import pytest

pytestmark = [pytest.mark.root, pytest.mark.skipif("CORDON_TEST_CGROUP" not in os.environ, reason="it changes the kernel")]
TOP, RUNTIME = Path("/sys/fs/cgroup"), Path("/run/user/54321")
USER = f"setpriv --reuid=54321 --regid=54321 --clear-groups env HOME=/tmp/delegation XDG_RUNTIME_DIR={RUNTIME}"


def shell(script):
    return subprocess.run(["sh", "-ec", script], text=True, stdout=subprocess.PIPE, check=True).stdout


def wait_for(condition):
    for _ in range(1200):
        if condition():
            return
        time.sleep(0.1)
    pytest.fail("gave up waiting")


def place(launcher, *options):
    """What enforces the memory limit of a new sandbox, and its cgroup with the pids.max above that, if it has one."""
    shell(f"{launcher} cordon create box {' '.join(options)}")
    found = [(path.relative_to(TOP), (path.parent / "pids.max").read_text().strip()) for path in TOP.rglob("cordon-sandbox-*")]
    by = json.loads(shell(f"{USER} cordon get box --json"))["limits"].get("memory", {}).get("by")
    assert shell(f"{USER} cordon exec box -- cat /proc/self/cgroup") == "0::/\n"
    shell(f"{USER} cordon delete box")
    wait_for(lambda: not list(TOP.rglob("cordon-sandbox-*")) and not list(TOP.rglob("holder")))
    return by, *found


def test_sandbox_is_not_taken_out_of_the_callers_limit_on_processes():
    assert place(USER, "--memory 256M")[0] == "cgroup"
    (TOP / "user/session/pids.max").write_text("500")
    try:
        assert place(USER, "--memory 256M") == ("watch",)
    finally:
        (TOP / "user/session/pids.max").write_text("max")


@pytest.fixture
def systemd():
    """The user's own manager, set up as the system's would."""
    unit = TOP / "user@54321.service"
    shell(f"mkdir -p {unit} {RUNTIME} /run/systemd/system; chown -R 54321:54321 {unit} {RUNTIME}; chmod 700 {RUNTIME}")
    os.setxattr(unit, "user.delegate", b"1")
    manager = subprocess.Popen(["sh", "-ec", f"echo 0 >{unit}/cgroup.procs; exec {USER} /lib/systemd/systemd --user"])
    wait_for((RUNTIME / "bus").exists)
    shell(f"mkdir {unit}/entry; chown -R 54321 {unit}/entry")
    yield f"echo 0 >{unit}/entry/cgroup.procs; {USER} systemd-run --user --scope --quiet"
    manager.terminate()
    manager.wait()
    os.rmdir("/run/systemd/system")


def test_systemd_is_asked_for_a_scope_and_its_own_cgroups_are_left_alone(systemd):
    by, (path, processes) = place(f"{systemd} -p TasksMax=700", "--memory 256M")
    assert (by, path.parent.suffix, processes) == ("cgroup", ".scope", "700")
    assert (place(systemd), place(f"{systemd} -p MemoryMax=1G", "--memory 256M")) == ((None,), ("watch",))
    assert place(USER, "--memory 256M") == ("watch",)  # a cgroup that is writable, and not delegated
    os.setxattr(TOP / "user", "user.delegate", b"1")
    try:
        assert place(USER, "--memory 256M")[1][0].parent == Path("user")
    finally:
        os.removexattr(TOP / "user", "user.delegate")
