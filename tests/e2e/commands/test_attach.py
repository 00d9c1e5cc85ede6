"""Jobs on a terminal: exec -d -t, and attach."""

import os
import signal
import time

import pytest
from harness import Terminal, eventually
from window import Window

RAW = "stty raw -echo; "


def start(box, script):
    return box.detach(script, "-t")


def kept(box, *job):
    return box.cordon("job", "output", box.name, *job, text=False).stdout


def attach(box, *options):
    return Terminal(box.cordon, "cordon", "attach", box.name, *options)


def test_shell_outlives_a_detach_and_a_closed_terminal_and_gives_its_exit_code(cordon, box):
    cordon("exec", "box", "-d", "-t", "--", "bash", "--norc")
    box.detach("sleep 100")
    with Window(cordon, "attach", "box") as window:
        window.expect("$ ")
        window.type("word=kept; echo $((6 * 7))\n")
        window.expect("42")
        window.press("C-\\")
        window.expect("exit 0")
        assert "cordon attach box" in window.text()
    with Window(cordon, "attach", "box", size=(90, 20)) as window:
        window.expect("42")
        window.type("stty size\n")
        window.expect("20 90")
    last = attach(box)
    last.expect("20 90")
    last.type("echo $word-it; exit 7\n")
    assert last.finish() == 7 and b"kept-it" in last.seen and last.is_restored
    assert "kept-it" in cordon("attach", "box", code=7).stdout
    assert [job.get("terminal") for job in cordon.json("jobs", "box")["jobs"]] == [True, None]


def test_attach_says_what_it_cannot_join(cordon, box):
    assert "exec box -d -t" in cordon("attach", "box", code=125).stderr
    box.detach("sleep 100")
    assert "job output box 1" in cordon("attach", "box", "1", code=125).stderr
    start(box, "read line; exit $line")
    for key in ("q", "ctrl-m", "ctrl-[", "ctrl-qq"):
        assert "ctrl-q" in cordon("attach", "box", "--detach-key", key, code=125).stderr
    cordon("attach", "box", input="5\n", code=5)


@pytest.mark.parametrize("options, key", [([], "\x1c"), ([], "\x1b[92;5u"), ([], "\x1b[92;133u"), ([], "\x1b[27;5;92~"),
                                          (["--detach-key", "ctrl-q"], "\x11")])
def test_detach_key_is_known_in_each_spelling_and_reaches_no_job(box, options, key):
    start(box, RAW + "echo ready; cat >keys")
    terminal = attach(box, *options)
    terminal.expect("ready")
    terminal.type(f"a\x03{key}b")
    assert terminal.finish() == 0 and terminal.is_restored
    eventually(lambda: (box.workspace / "keys").read_text() == "a\x03")


def test_without_a_detach_key_every_key_is_the_jobs(box):
    start(box, RAW + "echo ready; head -c 1 >keys")
    terminal = attach(box, "--detach-key", "none")
    terminal.expect("ready")
    terminal.type("\x1c")
    assert terminal.finish() == 0 and (box.workspace / "keys").read_text() == "\x1c"


@pytest.mark.parametrize("options", [[], ["--raw"]])
def test_replay_is_filtered_and_asks_the_terminal_nothing(box, options):
    questions = ["\x1b[6n", "\x1b[c", "\x1b[>q", "\x1b[?u", "\x1b[?2026$p", "\x1b]11;?\x07", "\x1b[18t"]
    box.cordon("write", "box", "text", "\x1b]52;c;c3RvbGVu\x07\x1bPdevice\x1b\\\x07" + "".join(questions) + "\x1b[31mred\n")
    start(box, RAW + "cat text; until [ -e go ]; do sleep 0.02; done; cat text")
    eventually(lambda: b"red" in kept(box))
    terminal = attach(box, *options)
    terminal.expect("\x1b[31mred")
    assert terminal.seen.split(b"\x1b[H")[1] == b"\x1b[31mred\n"
    box.write("go", "")
    assert terminal.finish() == 0
    assert all(terminal.seen.count(question.encode()) == 1 for question in questions)
    assert (b"52;c" in terminal.seen) == bool(options)


def test_job_that_asks_about_its_terminal_is_answered_while_nobody_is_attached(cordon, box):
    start(box, RAW + r"printf '\033[6n\033[c'; head -c 12 >answers")
    cordon("job", "wait", "box", "--timeout", "30")
    assert (box.workspace / "answers").read_text() == "\x1b[1;1R\x1b[?62c"


def test_modes_outlast_the_scrollback_and_are_switched_off_on_leaving(cordon, box):
    box.write("full.sh", r"""
        printf '\033[?1049h\033[?1002;1006h\033[?25l'
        head -c 3000000 /dev/zero | tr '\0' '\r'; echo flooded
        trap 'echo "drawn at $(stty size)"' WINCH
        while :; do sleep 0.01; done""")
    start(box, "exec sh full.sh")
    eventually(lambda: b"flooded" in kept(box))
    assert len(kept(box)) == 1 << 20 and (box.folder / "jobs/1/stdout").stat().st_size < 1.1 * (1 << 20)
    with Window(cordon, "attach", "box", size=(80, 24)) as window:
        modes = lambda: [window.ask(name) for name in ("alternate_on", "mouse_button_flag", "cursor_flag")]
        window.expect("drawn at 24 80")
        assert modes() == ["1", "1", "0"]
        window.press("C-\\")
        window.expect("exit 0")
        assert modes() == ["0", "0", "1"]


def test_watchers_that_stall_hold_up_neither_the_job_nor_each_other(cordon, box):
    start(box, "echo ready; read _; head -c 8000000 /dev/zero | tr '\\0' x; echo; echo over; read _")
    stopped, unread, reader = attach(box), attach(box), attach(box)
    for terminal in (stopped, unread, reader):
        terminal.expect("ready")
    os.kill(stopped.process.pid, signal.SIGSTOP)
    reader.type("\n")
    reader.expect("over")
    assert "someone is waiting" in cordon("pause", "box", code=1).stderr
    os.kill(stopped.process.pid, signal.SIGCONT)
    stopped.expect("over")
    assert len(stopped.seen) < 3 << 20
    reader.type("\n")
    assert [terminal.finish() for terminal in (stopped, unread, reader)] == [0, 0, 0]


def test_attach_tells_of_a_stop_and_of_a_killed_keeper(cordon, box):
    for end, code, words in ((lambda: cordon("stop", "box"), 137, b"was stopped"), (lambda: os.kill(box.keeper(), 9), 125, b"was lost")):
        start(box, "echo ready; sleep 100")
        terminal = attach(box)
        terminal.expect("ready")
        end()
        assert terminal.finish() == code and words in terminal.seen and terminal.is_restored


def test_lifetime_waits_for_a_job_on_a_terminal_and_not_for_another(cordon):
    attended, other = (cordon.create(None, name, "--lifetime", "300ms") for name in ("attended", "other"))
    start(attended, "sleep 100"), other.detach("sleep 100")
    eventually(lambda: other.status() == "paused")
    time.sleep(0.3)
    assert attended.status() == "running"
    cordon("job", "signal", "attended", "KILL")
    eventually(lambda: attended.status() == "paused")


def test_command_on_a_terminal_has_no_timeout_unless_it_is_given_one(cordon):
    cordon.create("[limits]\nexec_timeout = 100ms\n")
    cordon("exec", "box", "-t", "--", "sleep", "0.4")
    cordon("exec", "box", "--", "sleep", "10", code=124)
    cordon("exec", "box", "-t", "--timeout", "100ms", "--", "sleep", "10", code=124)
