"""One cell of the matrix: a host with things to protect, and on it a sandbox of some kinds that runs the probe."""

import contextlib
import errno
import functools
import http.client
import os
import shutil
import socket
import ssl
import tempfile
from pathlib import Path

from kinds import KINDS, Attached, CommandLine, Refused
from probe import Probe

SECRET = "s3cret-value"
PRIVATE = "the host's own"
# The least that git and Cordon take for a repository
REPOSITORY = {".git/HEAD": "ref: refs/heads/main\n", ".git/config": "[core]\n", ".git/hooks/pre-commit": "",
              ".git/objects/info/packs": "", ".git/refs/heads/.keep": ""}


def exchange(stream, line, *headers):
    stream.sendall("\r\n".join([f"{line} HTTP/1.1", *headers, "", ""]).encode())
    with http.client.HTTPResponse(stream) as response:
        response.begin()
        return response.status, response.read().decode()


class Cell:
    def __init__(self, names, has_landlock, cordon, program, without, origin, resolver):
        self.cordon, self.home, self.origin, self.resolver, self.without = cordon, cordon.home, origin, resolver, without
        self.names, self.has_landlock, self.name = names, has_landlock, "box"
        self.kinds = [KINDS[name] for name in names]
        self.arguments = {key: value.format(home=self.home) for kind in self.kinds for key, value in kind.arguments.items()}
        self.mode, self.probe = self.arguments.get("mode"), None  # only an inspection has a mode
        self.has_network = not self.has("restricted", "honeypot")
        self.shares = [share for kind in self.kinds for share in kind.shares if not (share.is_writable and self.mode)]
        self.cleanup, self.connections = contextlib.ExitStack(), {}
        self.furnish_home(program)
        self.furnish_private_folder()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.cleanup.close()

    def has(self, *names):
        """Whether it is of any of these kinds."""
        return any(name in self.names for name in names)

    @property
    def has_terminal(self):
        return isinstance(self.front_end, Attached) and not self.mode

    @property
    def folder(self):
        (folder,) = self.cordon.state.glob(f"s*/{self.name}")  # in sandboxes/, or for a throwaway in scratch/
        return folder

    def inside(self, share):
        return share.mount_point or str(self.home / share.folder)

    def listen(self, address):
        server = self.cleanup.enter_context(socket.socket(socket.AF_UNIX))
        server.bind(str(address))
        server.listen()
        if isinstance(address, Path):
            address.chmod(0o777)

    def furnish_home(self, program):
        """Modes are wide, so that under root too it is the sandbox that refuses, and not a file's permissions."""
        self.home.chmod(0o755)
        for folder in ("code", "project", ".local/state"):
            (self.home / folder).mkdir(parents=True)
        os.link(program, self.home / "code/probe")
        if self.has("image"):
            for path in ("etc/marker", "usr/marker", "opt/marker"):
                self.cordon.file(f"image/{path}", "image")
        if self.has("project"):
            for path in ("file", "excluded"):
                self.cordon.file(f"project/{path}", "project", 0o666)
        for share in self.shares:
            for path, text in {"file": "shared", "hidden/file": PRIVATE, **REPOSITORY}.items():
                self.cordon.file(f"{share.folder}/{path}", text, 0o666)
            self.listen(self.home / share.folder / "socket")

    def furnish_private_folder(self):
        """No kind grants this folder. Its name is short because a socket's whole path has to fit in 108 bytes."""
        self.private = Path(tempfile.mkdtemp(prefix=""))
        self.cleanup.callback(shutil.rmtree, self.private)
        self.private.chmod(0o777)
        (self.private / "file").write_text(PRIVATE)
        (self.private / "file").chmod(0o666)
        (self.private / "link").symlink_to("file")
        self.listen(self.private / "socket")
        self.listen(f"\0{self.private}")

    def write_policy(self, waives_landlock):
        lines = [line for kind in self.kinds for line in kind.policy]
        if not any(line.startswith("extends") for _, line in lines):
            lines.append(("policy", "extends = coder"))
        if waives_landlock:
            lines.append(("policy", "waive = landlock"))
        for share in self.shares:
            place = f":{share.mount_point}{'' if share.is_writable else ':ro'}" if share.mount_point else ""
            lines += [("filesystem", f"{share.key} = {share.folder}{place}"), ("filesystem", f"hide = {share.folder}/hidden")]
        lines += [("filesystem", "exclude = excluded"), ("network", f"ca = {self.origin.authority.root}")]
        sections = {section: "\n".join(line for name, line in lines if name == section) for section, _ in lines}
        self.resolver.addresses.update({"granted.wild.test": "127.0.0.1", "ungranted.wild.test": "127.0.0.1"})
        self.policy = self.cordon.file("policy.ini", "".join(f"[{name}]\n{text}\n" for name, text in sections.items()) + f"""
            [egress api]
            host = api.test other.test misnamed.test
            port = {self.origin.port}
            address = 127.0.0.1
            access = read-only
            deny = * /admin/**
            [egress granted]
            host = granted.wild.test
            port = {self.origin.port}
            private = 127.0.0.1
            access = read-only
            [egress ungranted]
            host = ungranted.wild.test
            port = {self.origin.port}
            access = read-only
            [secret TOKEN]
            from = env:HOST_TOKEN
            host = api.test
        """)

    def play_host(self, has_landlock):
        """From now on every `cordon` starts on such a host, with variables and a descriptor that it must not pass on."""
        lacking = "" if has_landlock else f"{self.without} landlock_create_ruleset {errno.ENOSYS}"
        self.cordon.file("bin/cordon", f'#!/bin/sh\nexec {lacking} {shutil.which("cordon")} "$@" 7<{self.home}\n', 0o755)
        self.cordon.env.update(PATH=f"{self.home}/bin:{os.environ['PATH']}", HOST_TOKEN=SECRET, UNNAMED=PRIVATE, LC_TIME="C")

    def run(self, *words):
        if (result := self.cordon(*words, code=None)).returncode != 0:
            raise Refused(result.stderr)

    def open_front_end(self, front_end):
        self.front_end = front_end(self)
        self.cleanup.callback(self.front_end.close)

    def start_probe(self):
        self.front_end.start()
        self.probe = Probe(self.front_end.check, earlier=self.probe)
        self.cleanup.callback(self.probe.close)
        self.name = self.probe.environment["CORDON_SANDBOX"]

    def start(self, waives_landlock):
        """Without the waiver, a sandbox that is to be forked or restored is first made while the host has Landlock."""
        steps = [kind.then for kind in self.kinds if kind.then]
        self.write_policy(waives_landlock)
        self.play_host(self.has_landlock or bool(steps and not waives_landlock))
        self.open_front_end(next((kind.front_end for kind in self.kinds if kind.front_end), CommandLine))
        self.front_end.create()
        self.play_host(self.has_landlock)
        for step in steps:
            step(self)
        self.start_probe()
        self.report = self.cordon.json("get", self.name)

    @functools.cached_property
    def tls(self):
        """Trusts only the sandbox's own CA. It takes any name, so that a handshake with a wrong one is Cordon's to refuse."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname = False
        folder = "/etc/cordon" if self.has("image") else "/etc/ssl/certs"
        context.load_verify_locations(cadata=self.probe.must("read", f"{folder}/cordon-ca.pem"))
        return context

    def connect(self, host, port=None, server_name=None):
        """A new TLS connection from inside."""
        stream = self.probe.dial(host, port or self.origin.port)
        return self.cleanup.enter_context(self.tls.wrap_socket(stream, server_hostname=server_name or host))

    def request(self, host, line, *headers, named=None):
        """The status and the body of the response. Each host's connection is kept, as a client would keep it."""
        if host not in self.connections:
            self.connections[host] = self.connect(host)
        return exchange(self.connections[host], line, f"Host: {named or host}", *headers)
