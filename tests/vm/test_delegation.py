"""Where a sandbox's cgroup goes, beside a real systemd. This makes cgroups, so it is for the guest alone."""

import json
import os
import subprocess
import time
import urllib.request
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


@pytest.fixture(scope="module")
def systemd():
    """The user's own manager, set up as the system's would."""
    unit = TOP / "user@54321.service"
    shell(f"mkdir -p {unit} {RUNTIME} /run/systemd/system; chown -R 54321:54321 {unit} {RUNTIME}; chmod 700 {RUNTIME}")
    os.setxattr(unit, "user.delegate", b"1")
    manager = subprocess.Popen(["sh", "-ec", f"echo 0 >{unit}/cgroup.procs; exec {USER} /lib/systemd/systemd --user"])
    wait_for((RUNTIME / "bus").exists)
    shell(f"mkdir -p {unit}/entry; chown -R 54321 {unit}/entry")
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


def test_served_sandbox_has_a_cgroup_and_outlasts_the_unit(systemd):
    unit = Path("packaging/cordon-serve.service.in").read_text().replace("@PREFIX@", "/tmp/prefix")
    for name, text in {"systemd/user/cordon-serve.service": unit, "cordon/serve.env": "CORDON_SERVE_OPTIONS=--listen 127.0.0.1:3456"}.items():
        subprocess.run(f"{USER} install -D /dev/null /tmp/delegation/.config/{name}".split(), check=True)
        Path("/tmp/delegation/.config", name).write_text(text)
    headers = {"X-API-Key": shell(f"{USER} cordon serve key create ada").strip(), "Content-Type": "application/json"}

    def ask(body=None):
        return json.load(urllib.request.urlopen(urllib.request.Request("http://127.0.0.1:3456/v2/sandboxes", body, headers)))

    def change(*verbs):
        for verb in verbs:
            shell(f"{USER} systemctl --user {verb} cordon-serve")
        wait_for(lambda: shell("ss -Hlt sport 3456"))

    change("start")
    name = ask(b'{"templateID": "base", "timeout": 3600}')["sandboxID"]
    shell(f"{USER} cordon exec -d {name} -- sleep 3600")
    assert json.loads(shell(f"{USER} cordon get {name} --json"))["limits"]["memory"]["by"] == "cgroup"
    for verbs in (["restart"], ["stop", "start"]):
        change(*verbs)
        assert [row["sandboxID"] for row in ask()] == [name]
        assert shell(f"{USER} cordon exec {name} -- pgrep -cx sleep") == "1\n"
    shell(f"{USER} systemctl --user stop cordon-serve; {USER} cordon delete {name}")
