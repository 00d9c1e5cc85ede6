"""Pausing, resuming and lifetimes."""

import os
import signal
import socket
import time

import pytest
from harness import Terminal, eventually, free_port, running, state_of

COUNTER = "i=0; while :; do i=$((i+1)); echo $i >count.new; mv count.new count; sleep 0.01; done"


def count(box):
    return int(eventually(lambda: (box.workspace / "count").exists() and (box.workspace / "count").read_text()))


def stands_still(box):
    before = count(box)
    time.sleep(0.3)
    return count(box) == before


def test_pause_keeps_processes_and_memory_and_the_next_command_resumes(cordon, box):
    box.detach(COUNTER)
    box.sh("echo kept >/tmp/file")
    eventually(lambda: count(box) > 2)
    assert cordon.json("pause", "box")["status"] == "paused"
    paused_at = count(box)
    for report in ("get", "ps", "logs", "usage", "jobs", "snapshots"):
        cordon(report, "box")
    assert stands_still(box) and "paused" in cordon("list").stdout and cordon.json("status")["paused"] == 1
    assert box.sh("cat /tmp/file") == "kept\n" and box.status() == "running"
    eventually(lambda: count(box) > paused_at)
    assert [r["event"] for r in box.logs(kind="lifecycle")] == ["created", "started", "paused", "resumed"]


@pytest.mark.parametrize("words", [["resume", "box"], ["start", "box"], ["write", "box", "f", "x"], ["job", "signal", "box", "CONT"]])
def test_what_acts_inside_resumes(cordon, box, words):
    box.detach("sleep 960")
    cordon("pause", "box")
    cordon("pause", "box")
    cordon(*words)
    assert box.status() == "running"


def test_paused_sandbox_can_be_stopped_and_a_stopped_one_is_not_paused(cordon, box):
    box.sh("sleep 961 &")
    cordon("pause", "box")
    cordon("stop", "box")
    assert not running("sleep", "961")
    assert "nothing to pause" in cordon("pause", "box").stderr and box.status() == "stopped"
    assert cordon.json("resume", "box")["status"] == "running"


def test_job_that_the_user_stopped_stays_stopped(cordon, box):
    stopped, _ = box.detach("exec sleep 962"), box.detach("exec sleep 963")
    (first,), (second,) = eventually(lambda: running("sleep", "962")), eventually(lambda: running("sleep", "963"))
    cordon("job", "signal", "box", stopped, "STOP")
    cordon("pause", "box")
    box("true")
    eventually(lambda: state_of(first) + state_of(second) == "TS")
    cordon("job", "signal", "box", stopped, "CONT")
    eventually(lambda: state_of(first) == "S")


def test_shell_with_job_control_does_not_notice_a_pause(cordon, box):
    job = cordon("exec", "box", "-d", "--", "bash", "-mc", "sh -c 'touch up; until [ -e go ]; do sleep 0.05; done'; echo $?").stdout.strip()
    eventually((box.workspace / "up").exists)
    for _ in range(5):
        cordon("pause", "box")
        cordon("resume", "box")
    box("touch", "go")
    assert cordon.json("job", "wait", "box", job)["stdout"] == "0\n"


def test_process_that_wakes_itself_is_stopped_again(cordon, box):
    box.compile("waker", """
        #include <signal.h>
        #include <stdio.h>
        #include <time.h>
        #include <unistd.h>
        int main(void) {
            timer_t timer;
            timer_create(CLOCK_MONOTONIC, &(struct sigevent){ .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT }, &timer);
            timer_settime(timer, 0, &(struct itimerspec){ .it_value = { 1 } }, NULL);
            for (int i = 1;; i++) {
                FILE *file = fopen("count.new", "w");
                fprintf(file, "%d", i), fclose(file), rename("count.new", "count"), usleep(1000);
            }
        }""")
    box.detach("./waker; :")
    count(box)
    cordon("pause", "box")
    time.sleep(1.5)
    eventually(lambda: stands_still(box))
    cordon("resume", "box")
    assert not stands_still(box)


def test_door_is_closed_while_paused_and_follows_a_change_of_policy(cordon, origin):
    box = cordon.create(origin.policy())
    box("curl", "-sf", origin.url)
    egress = box.child_of_keeper("egress")
    cordon("pause", "box")
    eventually(lambda: state_of(egress) == "T")
    cordon("policy", "set", "box", "--profile", "coder")
    eventually(lambda: state_of(egress) == "T")
    assert box.status() == "paused"
    assert box("curl", "-sf", origin.url, code=None).returncode != 0
    cordon("policy", "set", "box", "--policy", "box.ini")
    box("curl", "-sf", origin.url)


def test_forwarded_port_turns_visitors_away_while_paused(cordon, box):
    port = free_port()
    box.detach(f"exec python3 -m http.server {port}")
    cordon("forward", "start", port, "box", "-d")

    def answers():
        try:
            with socket.create_connection(("127.0.0.1", port)) as visit:
                visit.sendall(b"GET / HTTP/1.0\r\n\r\n")
                return visit.recv(12) == b"HTTP/1.0 200"
        except OSError:
            return False

    eventually(answers)
    cordon("pause", "box")
    assert not answers() and box.status() == "paused"
    cordon("resume", "box")
    assert answers()


def test_command_is_never_paused_under_its_caller(cordon):
    box = cordon.create(None, "box", "--lifetime", "200ms")
    waiting = box.spawn("sh", "-c", "touch up; until [ -e go ]; do sleep 0.05; done")
    eventually((box.workspace / "up").exists)
    time.sleep(0.5)
    assert "someone is waiting for a command" in cordon("pause", "box", code=1).stderr
    assert box.status() == "running"
    (box.workspace / "go").touch()
    assert waiting.wait() == 0
    eventually(lambda: box.status() == "paused")
    assert box.logs(event="paused")[-1]["detail"] == "its lifetime is over"


def test_shell_on_a_terminal_outlasts_the_lifetime(cordon):
    box = cordon.create(None, "box", "--timeout", "200ms")
    terminal = Terminal(cordon, "cordon", "connect", "box")
    terminal.expect("$ ")
    time.sleep(0.5)
    terminal.type("echo $((6*7)); exit\n")
    terminal.expect("42")
    assert terminal.finish() == 0
    eventually(lambda: box.status() == "paused")


def test_lifetime_counts_from_the_last_command_and_there_is_none_by_default(cordon):
    lasting, box = cordon.create(None, "lasting"), cordon.create("[limits]\nlifetime = 2s")
    box("sleep", "1.2")
    time.sleep(1.2)
    assert box.logs(event="paused") == []
    eventually(lambda: box.status() == "paused")
    assert lasting.status() == "running" and cordon.json("get", "box")["lifetime_ms"] == 2000


def test_lifetime_can_end_in_deletion(cordon):
    cordon("create", "box", "--lifetime", "200ms", "--on-timeout", "delete", "--", "sh", "-c", "sleep 964 &")
    eventually(lambda: "box" not in [row["name"] for row in cordon.json("list")["sandboxes"]])
    assert not running("sleep", "964")
    assert [(row["status"], row["commands"]) for row in cordon.json("usage", "box")["usage"]] == [("deleted", 1)]


def test_sandbox_that_its_user_paused_is_not_deleted(cordon):
    box = cordon.create(None, "box", "--lifetime", "1s", "--on-timeout", "delete")
    cordon("pause", "box")
    time.sleep(1.2)
    assert box.status() == "paused"
    cordon("resume", "box")
    eventually(lambda: not box.folder.exists())


def test_timeout_of_a_job_does_not_count_while_paused(cordon, box):
    job = box.detach("until [ -e go ]; do sleep 0.05; done", "--timeout", "2s")
    cordon("pause", "box")
    time.sleep(2.2)
    (box.workspace / "go").touch()
    cordon("job", "wait", "box", job)


def test_bad_lifetime_makes_nothing(cordon):
    assert "--lifetime: 'soon' is not a duration" in cordon("create", "box", "--lifetime", "soon", code=2).stderr
    assert "did you mean 'delete'" in cordon("create", "box", "--on-timeout", "delte", code=2).stderr
    cordon("get", "box", code=1)


def test_pause_that_overtakes_a_resume_leaves_nothing_stopped(cordon, box):
    if cordon.json("get", "box")["pause_by"] != "signals":
        pytest.skip("the freezer takes no list of stopped processes")
    box.detach("exec sleep 4321")
    (sleeper,), init = eventually(lambda: running("sleep", "4321")), box.child_of_keeper("init")
    cordon("pause", "box")
    os.kill(init, signal.SIGSTOP)
    cordon("resume", "box"), cordon("pause", "box")
    os.kill(init, signal.SIGCONT)
    box("true")
    eventually(lambda: state_of(sleeper) == "S")
