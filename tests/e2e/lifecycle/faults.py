"""Runs an operation again and again with one thing going wrong, and checks what is left each time."""

import contextlib
import copy
import mmap
import os
import re
import shutil
import signal
import struct
import subprocess
import time
import zlib
from pathlib import Path

from harness import PATIENCE, eventually, live_processes

ROLES = ["client", "trust", "keeper", "egress", "init", "inner"]  # as in faults.c
FAULTS = {"kill": 1, "ENOSPC": 2, "EMFILE": 4, "ENOMEM": 8}
ORDER = struct.Struct("7i32s")


class Operation:
    """A command, and what it changes. Between two runs, `prepare` brings back the `old` state."""

    words = ()
    roles = ["client"]  # the processes that take part
    old = new = {}  # what `observe` gives before and after
    output = None  # what it prints, if that is always the same
    is_atomic = True  # else each value of the state is old or new by itself
    is_repeatable = True  # even after it has been done
    malloc = "glibc.malloc.top_pad=0"  # how the client's heap grows, and so how many steps that takes

    def __init__(self, cordon, origin):
        self.cordon, self.origin = cordon, origin

    def prepare(self, cordon):
        """Any sandbox that the command needs running has to be started through this `cordon`."""

    def observe(self, listed):
        """Also runs a command in each of the `listed` sandboxes."""
        return {}

    def is_whole(self, result):
        return self.output in (None, result.stdout)

    def is_explained(self, result):
        is_command = self.words[0] in ("exec", "run")  # which tell of a killed one as a shell does
        return "cordon: " in result.stderr or (is_command and result.returncode == 128 + signal.SIGKILL)


def own_processes():
    """As {pid: (parent, name)}. Inside, a child of init has init's name until it executes."""
    return {pid: (parent, Path(argv[0]).name) for pid, (parent, argv) in live_processes().items()
            if Path(argv[0]).name.startswith("cordon")}


def status_of(pid):
    """/proc/PID/status, or nothing if it has ended."""
    try:
        return Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return ""


def settle():
    """Waits for what the helpers do once their client has gone."""
    deadline = time.monotonic() + PATIENCE
    while not all(re.search("State:\t[ST]", status_of(pid)) for pid in own_processes()):
        assert time.monotonic() < deadline, f"one of {own_processes()} never rests"
        time.sleep(0.002)


def list_sandboxes(cordon):
    listed = cordon.json("list")["sandboxes"]
    return {sandbox["name"]: sandbox["status"] for sandbox in listed if sandbox["status"] != "ready"}


def account_for_everything(cordon):
    """Each process belongs to a running sandbox, and scratch/ is empty. Returns the sandboxes."""
    deadline = time.monotonic() + PATIENCE
    while True:
        listed, processes = list_sandboxes(cordon), own_processes()
        keepers = [pid for pid, (_, name) in processes.items() if name == "cordon-keeper"]
        strays = [name for pid, (parent, name) in processes.items() if pid not in keepers and parent not in keepers]
        scratch = os.listdir(cordon.state / "scratch")
        if len(keepers) == list(listed.values()).count("running") and not strays and not scratch:
            return listed
        assert time.monotonic() < deadline, f"left over: {listed}, {processes}, {scratch}"
        time.sleep(0.02)


class Sweep:
    """`stride` is 1 for every step. `tally` is called with each kind of fault and how many were survived."""

    def __init__(self, operation, stride, tally):
        self.operation, self.cordon, self.stride, self.tally = operation, operation.cordon, stride, tally
        self.flaws = []

    def through(self, *launcher):
        cordon = copy.copy(self.cordon)
        cordon.launcher = [*self.cordon.launcher, *map(str, launcher)]
        return cordon

    def choose(self, steps, seed, stride):
        """Each sweep starts elsewhere, so that those which share code do not all strike it alike."""
        first = zlib.crc32(f"{self.operation.words[0]} {seed}".encode()) % max(1, min(stride, len(steps)))
        return steps[first::stride]

    def attempt(self, cordon):
        try:
            return cordon(*self.operation.words, code=None, timeout=PATIENCE)
        except subprocess.TimeoutExpired:
            for pid in own_processes():  # or they would hang every later test too
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            return subprocess.CompletedProcess(self.operation.words, None, "", "")

    def check_outcome(self, result, may_be_killed):
        operation = self.operation
        assert result.returncode is not None, "it hung"
        if result.returncode == 0:
            assert operation.is_whole(result), f"it succeeded with {result.stdout!r}"
        elif not (may_be_killed and result.returncode == -signal.SIGKILL):
            assert result.returncode > 0, "it crashed"
            assert operation.is_explained(result), "it failed without saying why"
            assert not re.search("Bad file descriptor|: Success", result.stderr), "it gave the wrong reason"

    def observe(self):
        return self.operation.observe(account_for_everything(self.cordon))

    def check(self, result, may_be_killed=False):
        operation = self.operation
        self.check_outcome(result, may_be_killed)
        state = self.observe()
        if result.returncode == 0:
            assert state == operation.new, f"it succeeded with {state}"
            return
        if operation.is_atomic:
            assert state in (operation.old, operation.new), f"it left {state}"
        for key in {*state, *operation.old, *operation.new}:
            assert state.get(key) in (operation.old.get(key), operation.new.get(key)), f"it left {key}: {state.get(key)}"
        if state != operation.new or operation.is_repeatable:
            again = self.cordon(*operation.words)
            self.check_outcome(again, False)
            assert operation.old == operation.new or (state := self.observe()) == operation.new, f"a second try left {state}"

    def survives(self, what, result, may_be_killed=False):
        try:
            self.check(result, may_be_killed)
            return True
        except AssertionError as flaw:
            self.flaws.append(f"{what}: exit {result.returncode} {result.stderr!r}: {str(flaw)[:900]}")
            return False

    def inject(self, driver, role, faults, in_full=()):
        """One system call of one process fails, or is its last. No step is passed over for the faults `in_full`."""
        operation, path = self.operation, self.cordon.home / "order"
        path.write_bytes(bytes(ORDER.size))
        with open(path, "r+b") as file:
            order = mmap.mmap(file.fileno(), ORDER.size)
        traced = self.through(driver, path)
        traced.env = {**traced.env, "GLIBC_TUNABLES": operation.malloc}
        outlasts_commands = role not in ("client", "trust")

        def give_order(counted, step):
            ORDER.pack_into(order, 0, ROLES.index(role), counted, step, 0, 0, 0, 0, b"")

        def run(counted, step):
            if outlasts_commands:
                self.stop_untraced()
            operation.prepare(traced if outlasts_commands else self.cordon)
            settle()
            give_order(counted, step)
            result = self.attempt(traced)
            settle()
            _, _, _, *steps, call = ORDER.unpack(order)
            give_order(0, 0)
            return result, dict(zip(FAULTS, steps)), call.rstrip(b"\0").decode()

        give_order(0, 0)
        control, steps, _ = run(sum(FAULTS.values()), 0)
        assert control.returncode == 0, control.stderr
        self.check(control)
        struck = 0
        for fault in sorted(faults, key=FAULTS.get):
            survived = 0
            chosen = list(self.choose(range(1, steps[fault] + 1), f"{role} {fault}", 1 if fault in in_full else self.stride))
            while chosen:
                step = chosen.pop(0)
                result, _, call = run(FAULTS[fault], step)
                if not call and not struck and step > 1:  # a race has made this run shorter than the one that was counted
                    chosen.append(step // 2)
                is_sound = self.survives(f"{fault} at step {step}, {call}", result, (role, fault) == ("client", "kill"))
                survived += is_sound and bool(call)
                struck += bool(call)
            self.tally(fault, survived)
        assert not self.flaws, "\n".join(self.flaws)
        assert struck > 0

    def stop_untraced(self):
        if any(name == "cordon-keeper" and "TracerPid:\t0\n" in status_of(pid) for pid, (_, name) in own_processes().items()):
            self.stop_all()

    def stop_all(self):
        for name in list_sandboxes(self.cordon):
            self.cordon("stop", name)

    def squeeze(self, kind, amounts, run):
        """`run` is given ever more of something, until the command has enough. It has none at first."""
        survived = 0
        for amount in [amounts[0], *self.choose(amounts[1:-1], kind, self.stride), amounts[-1]]:
            self.operation.prepare(self.cordon)
            result = run(amount)
            survived += self.survives(f"{kind} {amount}", result)
            if result.returncode == 0:
                break
        self.tally(kind, survived)
        assert not self.flaws, "\n".join(self.flaws)
        assert result.returncode == 0, result.stderr
        return amount

    def limit_descriptors(self):
        """The sandbox is stopped, so that all of its processes start under the limit, and none keeps it."""
        def run(limit):
            self.stop_all()
            result = self.attempt(self.through("prlimit", f"--nofile={limit}"))
            account_for_everything(self.cordon)
            self.stop_all()
            return result

        return self.squeeze("ulimit -n", [*range(4, 80), 1024], run)

    def fill_disk(self):
        """The state folder has to be on a small filesystem."""
        filler = self.cordon.state / "filler"

        def run(room):
            filler.touch()
            if (spare := shutil.disk_usage(filler).free - room) > 0:
                with open(filler, "wb") as file:
                    os.posix_fallocate(file.fileno(), 0, spare)
            result = self.attempt(self.cordon)
            settle()
            filler.unlink()
            return result

        return self.squeeze("full disk", [pages << 12 for pages in (*range(24), *range(24, 200, 16), 512)], run)


def keep_state_on_tmpfs(cordon, size):
    """Has `cordon` run in a user namespace that has one. Returns the process to end afterwards."""
    cordon.state.mkdir(parents=True)
    script = f"mount -t tmpfs -o size={size},mode=700 none {cordon.state} && exec setpriv --ambient-caps=-all cat"
    holder = subprocess.Popen(["unshare", "--map-current-user", "--keep-caps", "--mount", "sh", "-c", script], stdin=subprocess.PIPE)
    eventually(lambda: holder.poll() is not None or Path(f"/proc/{holder.pid}/comm").read_text() == "cat\n")
    assert holder.poll() is None
    cordon.launcher = ["nsenter", f"--target={holder.pid}", "--user", "--mount", "--preserve-credentials", "env", "-C", cordon.home]
    cordon.state = Path(f"/proc/{holder.pid}/root{cordon.state}")
    return holder
