"""connect, and exec at a terminal."""

from pathlib import Path

import pytest
from harness import Terminal, eventually, running

PROMPT = "sandbox@debug-sandbox:/workspace$ "


@pytest.fixture
def shell(cordon):
    terminal = Terminal(cordon, "cordon", "sandbox", "connect", "-n", "debug-sandbox")
    terminal.expect(PROMPT)
    return terminal


def leave(shell):
    shell.type("exit 9\n")
    assert shell.finish() == 9 and shell.is_restored


def test_connect_follows_a_resize(shell):
    shell.type("stty size\n")
    shell.expect("24 80")
    shell.resize(40, 120)
    shell.type("until stty size | grep 40; do :; done\n")
    shell.expect("40 120")
    leave(shell)


def test_connect_has_job_control(shell):
    shell.type("sleep 981\n")
    eventually(lambda: running("sleep", "981"))
    shell.type("\x1a")
    shell.expect("Stopped")
    shell.type("fg\n")
    (pid,) = running("sleep", "981")
    eventually(lambda: "State:\tS" in Path(f"/proc/{pid}/status").read_text())
    shell.type("\x03")
    eventually(lambda: not running("sleep", "981"))
    shell.type("echo $((6 * 7))\n")
    shell.expect("42")
    leave(shell)


def test_connect_runs_a_full_screen_program(shell):
    shell.type("python3 -c 'import curses; print(curses.wrapper(lambda s: s.addstr(5, 5, \"mid\" + \"dle\") or s.getch()))'\n")
    shell.expect("\x1b[?1049h")
    shell.expect("middle")
    shell.type("\x1bOA")
    shell.expect("259")  # curses.KEY_UP
    leave(shell)


def test_terminal_is_restored_when_the_sandbox_is_stopped_under_it(cordon, shell):
    cordon("stop", "debug-sandbox")
    shell.expect("was stopped")
    assert shell.finish() == 137 and shell.is_restored


def test_connect_without_a_terminal_reads_commands(cordon):
    assert cordon("connect", "coder-sandbox", input="echo $0; exit 4\n", code=4).stdout.endswith("sh\n")


@pytest.mark.parametrize("options, has_terminal", [([], True), (["--no-tty"], False)])
def test_exec_gives_a_terminal_of_its_own_or_pipes(cordon, box, options, has_terminal):
    terminal = Terminal(cordon, "cordon", "exec", "box", *options, "--", "sh", "-c", "echo x >/dev/stdout; tty")
    terminal.finish()
    assert terminal.seen == (b"x\r\n/dev/pts/0\r\n" if has_terminal else b"x\r\nnot a tty\r\n")


def test_forced_terminal_passes_the_end_of_input(cordon, box):
    assert cordon("exec", "box", "--tty", "--", "sh", "-c", "test -t 2 && wc -c", input="abc").stdout== "abc3\n"


def test_workload_cannot_type_into_the_users_terminal(cordon, box):
    script = """import fcntl, os, termios
for target in (0, 1, "/dev/tty"):
    try: fcntl.ioctl(os.open(target, os.O_RDWR) if target == "/dev/tty" else target, termios.TIOCSTI, b"!")
    except OSError: pass"""
    host = 'cordon exec box $1 -- python3 -c "$0"; echo done; read line; echo "<$line>"'
    for mode in ("--tty", "--no-tty"):
        terminal = Terminal(cordon, "sh", "-c", host, script, mode)
        terminal.expect("done")
        terminal.type("typed\n")
        terminal.expect("<typed>")
        assert terminal.finish() == 0


@pytest.mark.parametrize("mode, said", [("--no-tty", b"No such device"), ("--tty", b"opened")])
def test_sandbox_started_from_a_terminal_can_open_only_its_own(cordon, mode, said):
    terminal = Terminal(cordon, "cordon", "run", mode, "--", "sh", "-c", "echo opened >/dev/tty")
    terminal.finish()
    assert said in terminal.seen


@pytest.mark.parametrize("options", [[], ["--no-tty"], ["--raw"]])
def test_clipboard_and_device_control_reach_a_terminal_only_with_raw(cordon, box, options):
    text = "a\x1b]52;c;ZXZpbA==\x07b\x1bP$q\"p\x1b\\c\x1b[31md"
    terminal = Terminal(cordon, "cordon", "exec", "box", *options, "--", "printf", "%s", text)
    terminal.finish()
    assert terminal.seen.decode() == (text if options == ["--raw"] else "abc\x1b[31md")
    assert box("printf", "%s", text).stdout == text


def test_copy_shows_progress_only_on_a_terminal(cordon, box):
    cordon.file("file", "12345")
    terminal = Terminal(cordon, "cordon", "copy", "file", "box:")
    assert terminal.finish() == 0 and b"1 files, 5 B" in terminal.seen
    assert cordon("copy", "file", "box:").stderr == ""


def test_ctrl_c_stops_a_shell_loop_around_exec(cordon, box):
    terminal = Terminal(cordon, "bash", "-c", "for i in 1 2; do cordon exec box -- sleep 982 >/dev/null; echo next; done")
    eventually(lambda: running("sleep", "982"))
    terminal.type("\x03")
    assert terminal.finish() != 0 and b"next" not in terminal.seen
