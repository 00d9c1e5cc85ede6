"""exec's streams, signals, exit codes and timeouts."""

import base64
import hashlib
import json
import os
import signal
import socket
import subprocess
import time

import pytest
from harness import PATIENCE, eventually, running

X = "cordon exec box --"


@pytest.mark.parametrize("argv, code, said", [
    (["sh", "-c", "exit 7"], 7, ""),
    (["sh", "-c", "kill -TERM $$"], 143, ""),
    (["no-such-program"], 127, "'no-such-program' was not found"),
    (["/etc/passwd"], 126, "cannot execute '/etc/passwd': Permission denied"),
])
def test_exit_code_is_the_commands(box, argv, code, said):
    assert said in box(*argv, code=code).stderr


def test_cordons_own_failures_exit_125(cordon, box):
    assert "did you mean 'box'?" in cordon("exec", "bxo", "--", "true", code=125).stderr
    assert "--timeout" in cordon("exec", "box", "--timeot", "3", "--", "true", code=125).stderr
    assert "cannot enter 'nope'" in cordon("exec", "box", "--workdir", "nope", "--", "true", code=125).stderr
    assert cordon("exec", "box", "--workdir", "/tmp", "--", "pwd").stdout == "/tmp\n"


@pytest.mark.parametrize("words, output", [
    (["box", "echo a && echo b", "--timeout", "5"], "a\nb\n"),
    (["-n", "box", "echo", "-n", "a"], "a"),
    (["--name=box", "--env", "A=1 2", "--", "printenv", "A"], "1 2\n"),
    (["box", "--", "echo", "--json", "--help"], "--json --help\n"),
])
def test_ways_to_give_the_command(cordon, box, words, output):
    assert cordon("sandbox", "exec", *words).stdout == output


def test_a_megabyte_of_arguments_arrives(box):
    assert box("sh", "-c", 'echo "$@" | wc -c', "sh", *["x" * 9999] * 100).stdout == "1000000\n"


def test_exec_returns_while_stdin_never_closes(box):
    process = box.spawn("echo", "hi", stdin=subprocess.PIPE)
    assert process.wait(PATIENCE) == 0 and process.stdout.read() == b"hi\n"


def test_exec_returns_while_a_background_child_holds_stdout(cordon, box):
    assert cordon.shell(f"v=$({X} sh -c 'sleep 991 & echo hi'); echo $v").stdout == "hi\n"
    eventually(lambda: running("sleep", "991"))


def test_exec_returns_while_a_background_child_floods_stdout(box):
    box("sh", "-c", "yes flood & sleep 0.1", stdout=subprocess.DEVNULL)
    assert running("yes", "flood")


def test_background_server_that_logs_keeps_answering(box):
    box.sh("python3 -u -m http.server 8000 --bind 127.0.0.1 &")
    eventually(lambda: box("curl", "-sf", "localhost:8000", code=None).returncode == 0)
    long_path = "x" * 200 + "?" + "y" * 8000  # 30 of these in its log would fill a pipe
    assert box.sh(f"curl -so /dev/null -w '%{{http_code}} ' 'localhost:8000/{long_path}[1-30]' | grep -o 404 | wc -l") == "30\n"


def test_every_byte_reaches_a_slow_reader(box):
    data = os.urandom(20 << 20)
    (box.workspace / "data").write_bytes(data)
    process, digest = box.spawn("cat", "data"), hashlib.sha256()
    while piece := process.stdout.read(256 << 10):
        digest.update(piece)
        time.sleep(0.005)
    assert process.wait() == 0 and digest.digest() == hashlib.sha256(data).digest()


def test_binary_input_and_output_pass_at_once_without_deadlock(box):
    data = os.urandom(8 << 20)
    assert box("cat", input=data, text=False).stdout == data


def test_command_ends_when_its_reader_does(cordon, box):
    assert cordon.shell(f"{X} yes | head -1; echo ${{PIPESTATUS[0]}}").stdout == "y\n141\n"


@pytest.mark.parametrize("sent", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_command_dies_with_cordon_even_if_it_ignores_the_signal(box, sent):
    process = box.spawn("sh", "-c", "trap '' TERM HUP; sleep 992 & sleep 992")
    eventually(lambda: len(running("sleep", "992")) == 2)
    process.send_signal(sent)
    process.wait(PATIENCE)
    eventually(lambda: not running("sleep", "992"))


def test_command_is_gone_after_timeout_1(cordon, box):
    # timeout follows SIGTERM with SIGCONT, which can cancel the SIGSTOP that LeakSanitizer waits for at exit.
    assert cordon.shell(f"ASAN_OPTIONS=detect_leaks=0 timeout 1 {X} sleep 993").returncode == 124
    assert not running("sleep", "993")


def test_interrupt_reaches_the_command_which_may_handle_it(box):
    process = box.spawn("sh", "-c", "trap 'echo caught; exit 3' INT; echo ready; while :; do sleep 0.05; done")
    assert process.stdout.readline() == b"ready\n"
    process.send_signal(signal.SIGINT)
    assert process.stdout.read() == b"caught\n" and process.wait() == 3


def test_timeout_ends_the_whole_tree_and_nothing_else(cordon, box):
    box.sh("sleep 994 &")
    escapes = "ulimit -x 5; (setsid env -i nohup sleep 995 >/dev/null 2>&1 &); trap '' TERM; sleep 995"
    result = cordon("exec", "box", escapes, "--timeout", "0.5", code=124)
    assert "timed out after 500ms" in result.stderr
    assert not running("sleep", "995") and running("sleep", "994")


def test_timeout_is_thirty_minutes_unless_the_policy_or_the_caller_says_otherwise(cordon):
    assert cordon.create("", "bare").cordon.json("get", "bare")["exec_timeout_ms"] == 30 * 60 * 1000
    box = cordon.create("[limits]\nexec_timeout = 200ms")
    box("sleep", "99", code=124)
    cordon("exec", "box", "--timeout", "0", "--", "sleep", "0.5")


def test_dev_stdout_prints_whatever_stdout_is(cordon, box):
    script = "echo x >/dev/stdout; echo y >/dev/stderr; cat /dev/stdin"
    assert cordon.shell(f"echo z | {X} sh -c '{script}' 2>&1 | cat").stdout == "x\ny\nz\n"
    assert cordon.shell(f"echo 0 >log;  {X} sh -c '{script}' >>log 2>&1; cat log").stdout == "0\nx\ny\n"
    assert cordon.shell(f"{X} sh -c '{script}' >file 2>&1; cat file").stdout == "x\ny\n"
    ours, theirs = socket.socketpair()
    box("sh", "-c", script, stdout=theirs)
    assert ours.recv(9) == b"x\n"


def test_output_and_errors_keep_their_order_in_one_file_and_stay_apart_in_two(box):
    script = "for i in $(seq 200); do echo out$i; echo err$i >&2; done"
    merged = box("sh", "-c", script, stderr=subprocess.STDOUT).stdout.split()
    assert merged == [f"{kind}{i}" for i in range(1, 201) for kind in ("out", "err")]
    apart = box("sh", "-c", script)
    assert "err" not in apart.stdout and "out" not in apart.stderr


def test_output_that_cannot_be_written_is_an_error(cordon, box):
    result = cordon.shell(f"{X} echo hi >/dev/full")
    assert result.returncode == 125 and "No space left" in result.stderr
    assert cordon.shell(f"{X} echo hi <&- 2>&-").stdout == "hi\n"


def test_json_reports_the_command(cordon, box):
    report = cordon.json("exec", "box", r"echo é; printf '\377' >&2; exit 3", code=3)
    assert report.pop("duration_ms") >= 0
    assert report == {"exit_code": 3, "stdout": "é\n", "stderr_base64": base64.b64encode(b"\xff").decode(),
                      "timed_out": False, "truncated": False, "denials": []}
    assert cordon.json("exec", "box", "sleep 9", "--timeout", "0.1", code=124)["timed_out"]


@pytest.mark.parametrize("extra, truncated", [(0, False), (1, True)])
def test_json_holds_sixteen_mebibytes(cordon, box, extra, truncated):
    report = json.loads(cordon("exec", "box", "--json", f"yes | head -c {(16 << 20) + extra}").stdout)
    assert (len(report["stdout"]), report["truncated"]) == (16 << 20, truncated)


def test_connect_with_no_input_ends_well(cordon, box):
    cordon("connect", box.name)
    cordon("connect", box.name, input="false", code=1)
