"""The kinds of sandbox, the pairs that cannot exist, and the front ends that make them.

A new kind is a row of KINDS. It is then checked alone and with every other kind, unless LEFT_OUT gives a reason not to.
A new front end is a class like CommandLine, and a row that names it. cell.py turns rows into a running sandbox.
"""

import base64
import itertools
import select
import subprocess
from typing import Callable, NamedTuple

from e2b_server import Server
from harness import PATIENCE
from mcp_client import Client
from probe import COMMAND

INSPECTION_SECONDS = 600  # for an emulated machine, where the default is too short


class Refused(Exception):
    """Cordon did not start the sandbox."""


class CommandLine:
    """A front end. `create` makes the sandbox, `start` runs the probe, `check` says if that failed, and `close` ends the client."""

    def __init__(self, cell):
        self.cell, self.process = cell, None
        self.options = ["--policy", cell.policy, *(f"--{key}={value}" for key, value in cell.arguments.items())]

    def create(self):
        if not self.cell.mode:
            self.cell.run("create", self.cell.name, *self.options, "--upload", "code/probe")

    def start(self):
        words = (["inspect", *self.options, "--path", "code", "--timeout", INSPECTION_SECONDS] if self.cell.mode
                 else ["exec", self.cell.name])
        self.process = self.cell.cordon.spawn(*words, "--", COMMAND, stderr=subprocess.STDOUT, text=True)

    def check(self):
        if self.process.poll() is not None:
            raise Refused(self.process.stdout.read())

    def close(self):
        if self.process:
            self.process.terminate()
            self.process.communicate(timeout=PATIENCE)


class Attached(CommandLine):
    """The probe is a job on a terminal, as an agent is."""

    def start(self):
        if self.cell.mode:
            return super().start()
        self.cell.run("exec", self.cell.name, "-d", "-t", "--", COMMAND)
        self.process = self.cell.cordon.spawn("attach", self.cell.name, stderr=subprocess.STDOUT, text=True)


class Mcp:
    def __init__(self, cell):
        self.cell = cell
        self.client = Client(cell.cordon, "--policy", cell.policy, "--folder", "code", "--folder", "project")

    def create(self):
        if not self.cell.mode:
            self.client.begin("create", name=self.cell.name, **self.cell.arguments)
            if (result := self.client.receive()["result"])["isError"]:
                raise Refused(result)
            program = base64.b64encode((self.cell.home / "code/probe").read_bytes()).decode()
            self.client("write_file", sandbox=self.cell.name, path=COMMAND, content_base64=program)
            self.client("exec", sandbox=self.cell.name, command=f"chmod +x {COMMAND}")

    def start(self):
        if self.cell.mode:
            self.client.begin("inspect", path=str(self.cell.home / "code"), command=f"exec {COMMAND}",
                              timeout=INSPECTION_SECONDS, **self.cell.arguments)
        else:
            self.client.begin("exec", sandbox=self.cell.name, command=f"exec {COMMAND}")

    def check(self):
        if select.select([self.client.process.stdout], [], [], 0)[0]:
            raise Refused(self.client.receive())

    def close(self):
        self.client.close()
        self.client.process.stdout.close()


class Served:
    def __init__(self, cell):
        self.cell, self.server = cell, Server(cell.cordon, "--policy", cell.policy)

    def create(self):
        try:
            self.box = self.server.create("policy")
        except AssertionError as refusal:
            raise Refused(refusal)
        self.cell.name = self.box.id
        self.box.open("POST", f"/files?path={COMMAND}", (self.cell.home / "code/probe").read_bytes()).read()
        self.box.sh(f"chmod +x {COMMAND}")

    def start(self):
        self.stream = self.box.stream("Process/Start", {"process": {"cmd": COMMAND, "cwd": "/workspace"}})

    def check(self):
        if self.server.process.poll() is not None:
            raise Refused(self.server.log.read_text())

    def close(self):
        self.server.__exit__()


def fork(cell):
    """A fork is an ordinary sandbox of the user's, with its source's policy, whatever made the source."""
    if cell.mode:  # whose sandbox exists only while its command runs
        cell.start_probe()
    cell.run("fork", cell.name, "twin")
    cell.source, cell.name, cell.mode = cell.folder, "twin", None
    cell.open_front_end(CommandLine)


def restore(cell):
    cell.run("snapshot", cell.name, "tag")
    cell.run("restore", cell.name, "tag")


class Share(NamedTuple):
    """A folder in the home that the sandbox is given. An inspection takes only those that are not writable."""

    key: str  # under [filesystem]
    folder: str
    is_writable: bool
    mount_point: str = ""


class Kind(NamedTuple):
    name: str
    policy: tuple = ()  # pairs of a section and a line
    shares: tuple = ()
    arguments: dict = {}  # for the front end; {home} is the home
    front_end: type = None
    then: Callable = None  # is done to the sandbox once it is made


KINDS = {kind.name: kind for kind in (
    Kind("plain"),
    Kind("image", arguments={"from": "{home}/image"}),
    Kind("mount", shares=(Share("mount", "mounted", True, "/workspace/mounted"), Share("mount", "data", False, "/mnt/data"))),
    Kind("grant", shares=(Share("write", "cache", True), Share("read", "tools", False))),
    Kind("project", arguments={"project": "{home}/project"}),
    Kind("restored", then=restore),
    Kind("fork", then=fork),
    Kind("debug", policy=(("policy", "extends = debug"),)),
    Kind("observe", arguments={"mode": "observe"}),
    Kind("restricted", arguments={"mode": "restricted"}),
    Kind("honeypot", arguments={"mode": "honeypot"}),
    Kind("waive_landlock", policy=(("policy", "waive = landlock"),)),
    # This waiver matters only with a grant as wide as the home, which holds Cordon's state.
    Kind("waive_sockets", policy=(("policy", "waive = sockets"), ("filesystem", "read = ~"))),
    Kind("waive_broker", policy=(("policy", "waive = broker"),)),
    Kind("mcp", front_end=Mcp),
    Kind("served", front_end=Served),
    # With an image, its user is not root.
    Kind("agent", policy=(("policy", "extends = agent"), ("filesystem", "tool = ~/code/probe")), front_end=Attached),
)}
MODES = {"observe", "restricted", "honeypot"}
NO_LANDLOCK = "no_landlock"

# No cell has all of a row's sets at once, each by a different one of its names.
LEFT_OUT = (
    ({"plain"}, set(KINDS), "a kind with 'plain' is that kind alone"),
    ({"waive_landlock"}, {NO_LANDLOCK}, "every kind has this waiver on a host without Landlock"),
    (MODES, MODES, "an inspection has one mode"),
    (MODES, {"image"}, "an inspection takes no image"),
    (MODES, {"project"}, "an inspection takes no project; it always works on a copy"),
    (MODES, {"restored"}, "restore refuses a throwaway sandbox, which an inspection's is"),
    (MODES, {"waive_broker"}, "an inspection refuses this waiver"),
    ({"agent"}, {"debug"}, "a policy extends one profile"),
    ({"mcp"}, {"image"}, "no tool takes an image"),
    ({"served"}, {"mcp", "agent", *MODES}, "a sandbox has one front end"),
    ({"served"}, {"project"}, "no request names a host folder"),
    ({"served"}, {"image"}, "a template is a policy or an image"),
)


def can_exist(names):
    return not any(all(name in group for name, group in zip(chosen, groups))
                   for *groups, _ in LEFT_OUT for chosen in itertools.permutations(names, len(groups)))


def combinations():
    """Each kind alone and each pair, with Landlock and without, as (names, has_landlock)."""
    return [(names, has_landlock) for size in (1, 2) for names in itertools.combinations(KINDS, size)
            for has_landlock in (True, False) if can_exist(names if has_landlock else (*names, NO_LANDLOCK))]
