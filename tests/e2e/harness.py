"""Drives the real program, in a home of its own."""

import fcntl
import json
import os
import pty
import select
import socket
import struct
import subprocess
import termios
import textwrap
import time
from pathlib import Path

PATIENCE = 60
COMMAND_PATIENCE = 3 * PATIENCE  # for a whole command, which may have much to do on an emulated processor


def eventually(condition, what="the condition", patience=PATIENCE):
    deadline = time.monotonic() + patience
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return result


def live_processes():
    """Every process of the tests' PID namespace, as {pid: (parent, argv)}."""
    found = {}
    for entry in Path("/proc").glob("[0-9]*"):
        try:
            state, parent = (entry / "stat").read_text().rsplit(")", 1)[1].split()[:2]
            argv = (entry / "cmdline").read_bytes().rstrip(b"\0").decode(errors="replace").split("\0")
        except OSError:
            continue
        if state != "Z":
            found[int(entry.name)] = (int(parent), argv)
    return found


def running(*argv):
    return [pid for pid, (_, words) in live_processes().items() if words == list(argv)]


def helpers(name=""):
    return [pid for pid, (_, argv) in live_processes().items()
            if Path(argv[0]).name.startswith("cordon-" + name)]


def helpers_are_gone():
    """A process that is exiting has no command line any more, and still holds its locks."""
    return not helpers() and all(argv != [""] for _, argv in live_processes().values())


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0]


def tree_of(top, skipping=()):
    """A tree as {path: what is there}, for comparing."""
    found = {}
    for path in Path(top).rglob("*"):
        name = str(path.relative_to(top))
        if name.split("/")[0] not in skipping:
            found[name] = (f"-> {os.readlink(path)}" if path.is_symlink() else "folder" if path.is_dir() else
                           (path.read_bytes(), oct(path.stat().st_mode & 0o7777)))
    return found


def fetch(box, *arguments):
    """The status and the JSON that curl gets."""
    body, status = box("curl", "-sS", "-w", "\n%{http_code}", *arguments).stdout.rsplit("\n", 1)
    return int(status), json.loads(body)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def is_listening(port, host="127.0.0.1"):
    with socket.socket() as probe:
        return probe.connect_ex((host, port)) == 0


class Cordon:
    def __init__(self, home):
        self.home = home
        self.state = home / ".local/state/cordon"
        self.env = {**os.environ, "HOME": str(home), "TERM": "xterm"}
        self.launcher = []  # words to put before each command

    def __call__(self, *words, code=0, input=None, env=None, text=True, **options):
        """Runs cordon and, unless `code` is None, checks its exit code."""
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "cwd": self.home,
                   "timeout": COMMAND_PATIENCE, **options}
        if input is None:
            options.setdefault("stdin", subprocess.DEVNULL)
        result = subprocess.run([*self.launcher, "cordon", *map(str, words)], input=input, text=text,
                                env={**self.env, **(env or {})}, **options)
        assert code is None or result.returncode == code, (result.returncode, result.stdout, result.stderr)
        return result

    def spawn(self, *words, **options):
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, **options}
        return subprocess.Popen([*self.launcher, "cordon", *map(str, words)], env=self.env, cwd=self.home, **options)

    def shell(self, script):
        """Runs a bash script on the host, for what only a shell can plumb."""
        return subprocess.run(["bash", "-c", script], env=self.env, cwd=self.home, text=True,
                              stdin=subprocess.DEVNULL, capture_output=True, timeout=PATIENCE)

    def json(self, *words, **options):
        end = words.index("--") if "--" in words else len(words)
        return json.loads(self(*words[:end], "--json", *words[end:], **options).stdout)

    def file(self, name, text, mode=0o644):
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        path.chmod(mode)
        return path

    def create(self, policy=None, name="box", *options):
        chosen = ["--policy", self.file(name + ".ini", policy)] if policy is not None else []
        self("create", name, *chosen, *options)
        return Box(self, name)


class Box:
    def __init__(self, cordon, name):
        self.cordon, self.name = cordon, name
        self.folder = cordon.state / "sandboxes" / name
        self.workspace = self.folder / "workspace"

    def __call__(self, *argv, **options):
        return self.cordon("exec", self.name, "--", *argv, **options)

    def spawn(self, *argv, **options):
        return self.cordon.spawn("exec", self.name, "--", *argv, **options)

    def sh(self, script, **options):
        return self("sh", "-ec", textwrap.dedent(script), **options).stdout

    def python(self, source, *argv, **options):
        return self("python3", "-c", textwrap.dedent(source), *argv, **options).stdout

    def write(self, path, text):
        self.cordon("write", self.name, path, "--stdin", input=textwrap.dedent(text))

    def compile(self, name, source, *flags):
        self.write(name + ".c", source)
        self("gcc", "-D_GNU_SOURCE", "-o", name, name + ".c", *flags)

    def logs(self, *options, **wanted):
        lines = self.cordon("logs", self.name, "--json", *options).stdout.splitlines()
        return [record for record in map(json.loads, lines) if wanted.items() <= record.items()]

    def status(self):
        return self.cordon.json("get", self.name)["status"]

    def detach(self, script, *options):
        return self.cordon("exec", self.name, "--detach", *options, "--", "sh", "-c", script).stdout.strip()

    def keeper(self):
        return self.cordon.json("get", self.name)["keeper_pid"]

    def child_of_keeper(self, name):
        keeper = self.keeper()
        (pid,) = [pid for pid in helpers(name) if live_processes()[pid][0] == keeper]
        return pid


class Terminal:
    """Runs a program on a terminal that controls it, as a person at a keyboard would."""

    def __init__(self, cordon, *argv):
        self.master, self.slave = pty.openpty()
        self.resize(24, 80)
        self.modes_before = termios.tcgetattr(self.slave)
        self.seen = self.unread = b""
        self.process = subprocess.Popen(
            argv, stdin=self.slave, stdout=self.slave, stderr=self.slave, env=cordon.env, cwd=cordon.home,
            start_new_session=True, preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))

    def resize(self, rows, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def type(self, keys):
        os.write(self.master, keys.encode())

    def read(self):
        while select.select([self.master], [], [], 0)[0]:
            data = os.read(self.master, 65536)
            self.seen += data
            self.unread += data
        return self.unread

    def expect(self, text):
        eventually(lambda: text.encode() in self.read(), repr(text))
        self.unread = self.unread.split(text.encode(), 1)[1]

    def finish(self):
        eventually(lambda: (self.read(), self.process.poll())[1] is not None, "the program to end", COMMAND_PATIENCE)
        self.read()
        self.is_restored = termios.tcgetattr(self.slave) == self.modes_before
        os.close(self.master)
        os.close(self.slave)
        return self.process.returncode
