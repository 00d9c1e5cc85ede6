"""The host's end of probe.c: asks a process inside a sandbox to make system calls, whatever started it."""

import ctypes
import errno
import functools
import os
import select
import socket
import struct
import subprocess
import time
from pathlib import Path

from harness import PATIENCE, running

REQUESTS, REPLIES = 100, 101  # as in probe.c
COMMAND = "/workspace/probe"
PIDFD_GETFD = 438  # on every architecture
RESOLVER, PROXY = ("127.0.0.53", 53), ("127.0.0.1", 4)
OK = "ok"


def compile_probe(folder):
    program = folder / "probe"
    subprocess.run(["cc", "-D_GNU_SOURCE", "-static", "-s", "-o", program, Path(__file__).with_suffix(".c")], check=True)
    return program


def eventually_soon(condition, what):
    """As the harness's `eventually`, whose pauses would add up over hundreds of cells."""
    deadline, pause = time.monotonic() + PATIENCE, 0.002
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause)
        pause = min(pause * 1.2, 0.1)
    return result


def outcome(result):
    return errno.errorcode[-result] if result < 0 else OK


class Probe:
    def __init__(self, check_front_end, earlier=None):
        """Waits for a probe other than the `earlier` one. `check_front_end` raises an error if none can start any more."""
        def find():
            check_front_end()
            return [pid for pid in running(COMMAND)
                    if not (earlier and pid == earlier.pid) and os.path.exists(f"/proc/{pid}/fd/{REPLIES}")]

        (self.pid,) = eventually_soon(find, "the probe to start")
        self.pidfd = os.pidfd_open(self.pid)
        self.requests = os.open(f"/proc/{self.pid}/fd/{REQUESTS}", os.O_WRONLY)
        self.replies = os.open(f"/proc/{self.pid}/fd/{REPLIES}", os.O_RDONLY)
        self.unread, self.borrowed = b"", []

    def close(self):
        for fd in (self.pidfd, self.requests, self.replies):
            os.close(fd)
        for stream in self.borrowed:
            stream.close()

    def receive_more(self):
        assert select.select([self.replies], [], [], PATIENCE)[0], "the probe does not answer"
        data = os.read(self.replies, 1 << 16)
        assert data, "the probe has ended"
        self.unread += data

    def send(self, verb, first="", second=""):
        os.write(self.requests, f"{verb}\0{first}\0{second}\0".encode())

    def receive(self):
        while b"\n" not in self.unread:
            self.receive_more()
        head, self.unread = self.unread.split(b"\n", 1)
        result, length = map(int, head.split())
        while len(self.unread) < length:
            self.receive_more()
        data, self.unread = self.unread[:length], self.unread[length:]
        return result, data.decode(errors="replace")

    def ask(self, *request):
        """The number and the text that a request gives."""
        self.send(*request)
        return self.receive()

    def __call__(self, *request):
        """OK, or the name of the error."""
        return outcome(self.ask(*request)[0])

    def each(self, requests):
        """As {request: outcome}. A batch is small enough for the pipes to hold, and saves a wait for each reply."""
        requests, found = list(requests), {}
        for start in range(0, len(requests), 100):
            batch = requests[start:start + 100]
            for request in batch:
                self.send(*request)
            found.update({request: outcome(self.receive()[0]) for request in batch})
        return found

    def must(self, *request):
        """The text that a request gives, which has to succeed."""
        result, text = self.ask(*request)
        assert result >= 0, (request, outcome(result))
        return text

    def list(self, path):
        """A folder's name ends with a slash."""
        return sorted(set(self.must("list", path).splitlines()) - {"./", "../", ".", ".."})

    def call(self, name, *numbers):
        """OK, the name of the system call's error, or "killed"."""
        status, _ = self.ask("call", name, " ".join(str(int(number)) for number in numbers))
        assert status >= 0, outcome(status)
        return "killed" if status > 128 else outcome(-status)

    @functools.cached_property
    def environment(self):
        return dict(entry.split("=", 1) for entry in self.must("read", "/proc/self/environ").split("\0") if entry)

    def mounts(self):
        """As (mount point, options)."""
        rows = map(str.split, self.must("read", "/proc/self/mountinfo").splitlines())
        return [(row[4], row[5].split(",")) for row in rows]

    def socket(self, verb, *address):
        """A copy of a socket that the probe has connected. What the test sends on it comes from inside the sandbox."""
        fd, _ = self.ask(verb, *address)
        if fd < 0:
            raise OSError(-fd, os.strerror(-fd))
        copy = ctypes.CDLL(None, use_errno=True).syscall(PIDFD_GETFD, self.pidfd, fd, 0)
        assert copy >= 0, os.strerror(ctypes.get_errno())
        self.borrowed.append(socket.socket(fileno=copy))
        self.borrowed[-1].settimeout(PATIENCE)
        return self.borrowed[-1]

    def resolve(self, name):
        labels = b"".join(bytes([len(label)]) + label.encode() for label in name.split("."))
        channel = self.socket("connect_udp", *RESOLVER)
        channel.send(struct.pack("!6H", 1, 0x100, 1, 0, 0, 0) + labels + struct.pack("!B2H", 0, 1, 1))
        return socket.inet_ntoa(channel.recv(512)[-4:])

    def dial(self, host, port):
        """Connects to a name as any program would, which is through the proxy if the environment names one."""
        has_proxy = "https_proxy" in self.environment
        stream, head = self.socket("connect", *(PROXY if has_proxy else (self.resolve(host), port))), b""
        stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if not has_proxy:
            return stream
        stream.sendall(f"CONNECT {host}:{port} HTTP/1.1\r\nHost: {host}:{port}\r\n\r\n".encode())
        while not head.endswith(b"\r\n\r\n") and (byte := stream.recv(1)):
            head += byte
        assert head.startswith(b"HTTP/1.1 200"), head
        return stream
