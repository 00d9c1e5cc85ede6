"""Making, listing, stopping and deleting sandboxes, with many callers and with crashes (P12)."""

import os
import signal
import socket
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import PATIENCE, eventually, helpers, helpers_are_gone, running

STANDING = ["coder-sandbox", "debug-sandbox", "security-sandbox", "test-sandbox"]


def statuses(cordon):
    return {sandbox["name"]: sandbox["status"] for sandbox in cordon.json("sandbox", "list")["sandboxes"]}


def test_standing_sandboxes_are_listed_and_made_only_by_commands_that_act_inside(cordon):
    for report in ("get", "ps", "logs", "status", "stop"):
        cordon(report, "coder-sandbox")
    assert statuses(cordon) == dict.fromkeys(STANDING, "ready")
    for name in STANDING:
        assert "cordon policy allow" in cordon("exec", name, "curl -sf http://api.test", code=None).stderr
    assert statuses(cordon) == dict.fromkeys(STANDING, "running")
    cordon("delete", "--all")
    assert statuses(cordon) == dict.fromkeys(STANDING, "ready")


def test_create_describes_the_sandbox_and_refuses_a_taken_or_bad_name(cordon):
    made = cordon.json("create", "--template", "debug", "--agent", "reviewer")
    assert (made["profile"], made["template_id"], made["agent"], made["status"]) == ("debug", "debug", "reviewer", "running")
    assert made["sandbox_id"] == made["name"] and made == cordon.json("get", made["name"])
    assert "already exists" in cordon("create", made["name"], code=1).stderr
    assert cordon("create", "a" * 63).stdout == "a" * 63 + "\n"
    for name in ("a" * 64, "Upper", "../up", "9lives", ""):
        assert "not a sandbox name" in cordon("create", name, code=2).stderr
    assert cordon("create", "with-command", "--", "sh", "-c", "echo ran; exit 6", code=6).stdout == "ran\n"


def test_failed_create_leaves_nothing(cordon):
    assert "missing" in cordon("create", "box", "--upload", "missing", code=1).stderr
    assert "did you mean 'coder'?" in cordon("create", "box", "--profile", "codr", code=1).stderr
    assert list(statuses(cordon)) == STANDING


def test_stop_ends_processes_and_keeps_the_workspace_and_home(cordon, box):
    box.sh("touch kept ~/kept /tmp/lost; sleep 961 &")
    eventually(lambda: ["sleep", "961"] in [process["argv"] for process in cordon.json("ps", "box")["processes"]])
    cordon("stop", "box")
    assert not running("sleep", "961") and not helpers()
    assert cordon.json("ps", "box") == {"processes": []} and statuses(cordon)["box"] == "stopped"
    assert cordon.json("start", "box")["status"] == "running"
    assert box.sh("ls . ~ /tmp | grep -e kept -e lost") == "kept\nkept\n"


def test_delete_leaves_nothing_whatever_the_workload_made(cordon, box):
    outside = cordon.file("outside/file", "precious")
    box.sh(f"ln -s {outside.parent} link; mkdir -p locked/in; touch locked/in/f; chmod 0 locked/in locked ~; sleep 962 &")
    box.python("import os\nfor _ in range(5000): os.mkdir('d'); os.chdir('d')")
    assert cordon.json("kill", "box") == {"deleted": ["box"]}
    assert list(cordon.state.glob("s*/*")) == [] and not helpers() and not running("sleep", "962")
    assert outside.read_text() == "precious"
    assert "no sandbox 'box'" in cordon("delete", "box", code=1).stderr


def test_run_leaves_no_file_and_no_process(cordon):
    assert cordon("run", "--upload", cordon.file("f", "in"), "cat f; setsid sleep 963 & exit 3", code=3).stdout == "in"
    assert not running("sleep", "963") and list(cordon.state.glob("s*/*")) == []


def test_many_callers_at_once_all_succeed_from_first_use_on(cordon):
    def call(number):
        if number % 4 == 0:
            return cordon("run", "--", "echo", number).stdout
        return cordon("exec", "coder-sandbox", f"echo {number} | tee -a seen").stdout

    with ThreadPoolExecutor(48) as pool:
        assert list(map(int, pool.map(call, range(96)))) == list(range(96))
    assert len(cordon("read", "coder-sandbox", "seen").stdout.split()) == 72
    eventually(lambda: len(helpers("keeper")) == 1)


def test_one_of_many_creates_of_a_name_wins(cordon):
    with ThreadPoolExecutor(12) as pool:
        results = list(pool.map(lambda _: cordon("create", "box", code=None), range(12)))
    assert sorted(result.returncode for result in results) == [0] + [1] * 11
    assert all("already exists" in result.stderr for result in results if result.returncode)


@pytest.mark.parametrize("victim", ["keeper", "init"])
def test_sandbox_dies_with_its_keeper_or_init_and_the_next_command_finds_its_files(cordon, box, victim):
    other = cordon.create(None, "other")
    other.sh("sleep 964 &")
    box.sh("echo kept >file; curl -s http://api.test; sleep 965 &")
    os.kill(box.keeper() if victim == "keeper" else box.child_of_keeper("init"), signal.SIGKILL)
    if victim == "init":
        eventually(lambda: statuses(cordon)["box"] == "stopped")
    assert box("cat", "file").stdout == "kept\n"
    eventually(lambda: not running("sleep", "965") and not helpers("egress"))
    assert running("sleep", "964")


def test_caller_is_told_when_the_keeper_dies_under_it(cordon, box):
    process = box.spawn("sh", "-c", "echo ready; sleep 99", stderr=-2)
    process.stdout.readline()
    os.kill(box.keeper(), signal.SIGKILL)
    assert b"keeper of 'box' has ended" in process.stdout.read() and process.wait() == 125


def test_stop_does_not_depend_on_a_keeper_that_answers(cordon, box):
    os.kill(box.keeper(), signal.SIGSTOP)
    cordon("stop", "box")
    assert statuses(cordon)["box"] == "stopped"


@pytest.mark.parametrize("victims", [["client"], ["keeper"], ["keeper", "client"]])
def test_killed_run_leaves_nothing(cordon, victims):
    process = cordon.spawn("run", "--name", "brief", "echo ready; sleep 966")
    process.stdout.readline()
    pids = {"client": process.pid, "keeper": cordon.json("get", "brief")["keeper_pid"]}
    for sent in (signal.SIGSTOP, signal.SIGKILL):
        for victim in victims:
            os.kill(pids[victim], sent)
    process.wait(PATIENCE)
    eventually(lambda: helpers_are_gone() and not running("sleep", "966"))
    if len(victims) == 2:
        assert list(statuses(cordon)) == STANDING  # nobody was left to clean up; the next command does
    assert list(cordon.state.glob("s*/*")) == []


def test_newer_state_is_refused_and_left_alone(cordon, box):
    version, policy = cordon.state / "version", box.folder / "policy.json"
    stored = policy.read_text()
    version.write_text("2\n")
    assert "version 2, and this Cordon reads version 1" in cordon("list", code=1).stderr
    version.write_text("1\n")
    cordon("stop", "box")
    policy.write_text(stored.replace('"version":1', '"version":2', 1))
    assert "upgrade Cordon" in box("true", code=125).stderr
    policy.write_text(stored)
    box("true")


def test_keeper_refuses_messages_of_another_version_but_still_stops(cordon, box):
    def ask(kind):
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as control:
            control.connect(str(box.folder / "control"))
            control.send(struct.pack("=HHII", 99, kind, 0, 0))
            return control.recv(4096)

    assert b"another version of Cordon" in ask(4) and statuses(cordon)["box"] == "running"
    ask(1)
    eventually(lambda: statuses(cordon)["box"] == "stopped")


def test_state_folder_may_have_a_long_path_and_nothing_needs_xdg_runtime_dir(cordon):
    env = {"CORDON_HOME": str(cordon.home / ("long" * 50)), "XDG_RUNTIME_DIR": "/nonexistent"}
    assert cordon("exec", "coder-sandbox", "echo ok", env=env).stdout == "ok\n"
    assert cordon.json("status", env=env)["running"] == 1 and cordon.json("status")["running"] == 0
    cordon("delete", "--all", env=env)


def test_create_that_is_killed_while_uploading_leaves_nothing(cordon):
    for number in range(5000):
        cordon.file(f"tree/{number}", "")
    process = cordon.spawn("create", "box", "--upload", "tree")
    while not (cordon.state / "sandboxes/box/workspace/tree").exists():
        assert process.poll() is None
    process.kill()
    process.wait()
    eventually(helpers_are_gone)
    assert list(statuses(cordon)) == STANDING
    assert cordon.create(None, "box", "--upload", "tree").sh("ls tree | wc -l") == "5000\n"
