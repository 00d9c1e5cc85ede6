"""Each process dies, and the disk, descriptors and memory run out, at each step of each operation (P12)."""

import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from faults import FAULTS, Operation, Sweep, keep_state_on_tmpfs, status_of
from harness import PATIENCE, eventually, running, tree_of
from repositories import GIT, git, make_repository

STRIDE, SANITIZED_STRIDE = 32, 128
# Where a single step decides, the plain build passes over none.
IN_FULL = {("policy set", "client"): ["kill"], ("copy out", "client"): ["kill"], ("upload", "client"): ["EMFILE"],
           ("snapshot", "keeper"): ["EMFILE"], ("start", "client"): ["EMFILE"], ("start", "keeper"): ["EMFILE"]}
STARTING = ["client", "trust", "keeper", "init"]
USING = ["client", "keeper", "init", "inner"]

# What confines a command, and what it can do to a mount and to its own files.
SURVEY = """
    grep -E '^(CapEff|CapBnd|NoNewPrivs|Seccomp):' /proc/self/status
    for path in shared/plain shared/.envrc shared/.git/config shared/hooks/ shared/bare/config /usr/bin/; do
        test -w $path && echo writable $path
    done
    ls -A shared/hidden
    echo extra/* extra/.[a-z]*; read text <extra/file; echo $text
"""
SURVEYED = ("CapEff:\t0000000000000000\nCapBnd:\t0000000000000000\nNoNewPrivs:\t1\nSeccomp:\t2\n"
            "writable shared/plain\nextra/file extra/.gitignore\nuploaded\n")


def make_furnishings(cordon):
    for name in ("plain", ".envrc", ".git/HEAD", "hooks/pre-commit", "hidden/key", "bare/HEAD", "bare/config", "bare/objects/x"):
        cordon.file(f"shared/{name}", "")
    cordon.file("shared/.git/config", "[core]\nhooksPath = hooks\n")
    for name, text in {"file": "uploaded\n", ".gitignore": "token\n", "token": "secret\n"}.items():
        cordon.file(f"extra/{name}", text)
    return "--policy", cordon.file("box.ini", "[filesystem]\nmount = shared\nhide = shared/hidden\n"), "--upload", "extra"


def ask(origin, *paths):
    return "curl", "-s", "-w", "%{http_code} ", *(word for path in paths for word in ("-o", "/dev/null", origin.url + path))


class Create(Operation):
    roles, output, is_repeatable = STARTING + ["inner"], "box\n", False
    new = {"box": SURVEYED}

    def __init__(self, *given):
        super().__init__(*given)
        self.words = "create", "box", *make_furnishings(self.cordon)

    def prepare(self, cordon):
        cordon("delete", "--all")
        shutil.rmtree(cordon.state / "trust", ignore_errors=True)  # or there is a spare key, and cordon-trust is not needed

    def observe(self, listed):
        return {name: self.cordon("exec", name, SURVEY, code=None).stdout for name in listed}


class CreateProject(Create):
    roles = ["client"]
    new = {"box": ("text\ntext\n", [])}

    def __init__(self, *given):
        super().__init__(*given)
        self.cordon.file("small/a/file", "text\n").with_name("link").symlink_to("file")
        self.words = "create", "box", "--project", "small"

    def observe(self, listed):
        return {name: (self.cordon("exec", name, "cat a/file a/link").stdout, self.cordon.json("diff", name)["changes"]) for name in listed}


class Run(Operation):
    roles, output = USING, SURVEYED

    def __init__(self, *given):
        super().__init__(*given)
        self.words = "run", *make_furnishings(self.cordon), SURVEY
        self.cordon(*self.words)  # makes the CA that throwaways share

    def observe(self, listed):
        return listed


class Delete(Operation):
    words, roles, is_repeatable = ("delete", "box"), ["client", "keeper"], False
    old = {"box": "kept\nkept\n"}

    def prepare(self, cordon):
        cordon("delete", "--all")
        cordon("create", "box", "--", "sh", "-c", "mkdir d; echo kept | tee d/file >~/file; sleep 971 >/dev/null 2>&1 &")

    def observe(self, listed):
        eventually(lambda: listed or not running("sleep", "971"), "the workload to end")
        return {name: self.cordon("exec", name, "cat d/file ~/file").stdout for name in listed}


class DeleteProject(Operation):
    """At every moment the edit and the commit are in the sandbox, or else saved."""

    words, is_repeatable = ("delete", "box"), False
    old, new = {"box": "edited\n"}, {"saved": "edited\n", "commit": "second\n"}

    def __init__(self, *given):
        super().__init__(*given)
        make_repository(self.cordon, files={"file": "old\n"})

    def prepare(self, cordon):
        cordon("delete", "--all", "--discard")
        cordon("create", "box", "--project", "repo", "--", "sh", "-c", f"echo edited >file; {GIT} commit -qam second")
        shutil.rmtree(cordon.state / "rescued", ignore_errors=True)

    def observe(self, listed):
        state = {name: self.cordon("exec", name, "cat file").stdout for name in listed}
        for folder in self.cordon.state.glob("rescued/*"):
            assert not folder.name.endswith(".pending")
            shutil.rmtree(self.cordon.home / "copy", ignore_errors=True)
            folder = shutil.copytree(folder, self.cordon.home / "copy", ignore=shutil.ignore_patterns("control"))  # off the small disk
            is_whole = not (folder / "README").exists()
            files = next(folder.glob("*workspace")) if is_whole else folder / "files"
            state["saved"] = (files / "file").read_text()
            state["commit"] = git(files if is_whole else folder / "commits.git", "log", "-1", "--format=%s")
        return state


class RestoreProject(DeleteProject):
    words, is_repeatable = ("restore", "box", "tag"), True
    new = {"box": "old\n", **DeleteProject.new}

    def __init__(self, *given):
        super().__init__(*given)
        self.cordon("create", "box", "--project", "repo")
        self.cordon("snapshot", "box", "tag")

    def prepare(self, cordon):
        cordon("restore", "box", "tag", "--discard")
        cordon("exec", "box", f"echo edited >file; {GIT} commit -qam second")
        shutil.rmtree(cordon.state / "rescued", ignore_errors=True)


class InBox(Operation):
    """On a sandbox that is there throughout."""

    def __init__(self, cordon, origin, policy=None, *options):
        super().__init__(cordon, origin)
        self.box = cordon.create(policy, "box", *options)

    def prepare(self, cordon):
        cordon("start", "box")

    def observe(self, listed):
        assert list(listed) == ["box"]
        self.box("true")
        return {}


class Exec(InBox):
    words, roles = ("exec", "box", "grep Seccomp: /proc/self/status; cat"), USING
    output = "Seccomp:\t2\n"


class Start(InBox):
    words, roles = ("start", "box"), ["client", "keeper"]
    old = new = {"box": SURVEYED}

    def __init__(self, cordon, origin):
        super().__init__(cordon, origin, None, *make_furnishings(cordon))

    def prepare(self, cordon):
        cordon("stop", "box")

    def observe(self, listed):
        return Create.observe(self, listed)


class Upload(Start):
    words, roles = ("upload", "box", "extra"), ["client"]

    def prepare(self, cordon):
        cordon("start", "box")


class Request(InBox):
    """A command's first use of the network. What is denied must never arrive, whatever curl is told."""

    roles = ["keeper", "egress"]

    def __init__(self, cordon, origin):
        super().__init__(cordon, origin, origin.policy("allow = GET /allowed"))
        self.words = "exec", "box", "--env", "RES_OPTIONS=timeout:1", "--", *ask(origin, "/denied", "/allowed")

    def prepare(self, cordon):
        cordon("stop", "box")
        cordon("start", "box")

    def observe(self, listed):
        assert list(listed) == ["box"] and self.box(*ask(self.origin, "/denied", "/allowed")).stdout == "403 200 "
        assert set(self.origin.seen) == {"GET /allowed"}
        return {}

    def is_whole(self, result):
        return result.stdout in ("403 200 ", "000 200 ", "403 502 ")  # the last if egress could not dial

    def is_explained(self, result):
        return super().is_explained(result) or result.stdout.endswith("000 ")  # curl has said that it got no answer


class PolicySet(InBox):
    words, roles = ("policy", "set", "box", "--policy", "new.ini"), ["client", "keeper", "egress"]
    old = {"shown": ["/old"], "in force": "200 403 403 "}
    new = {"shown": ["/new"], "in force": "403 200 403 "}

    def __init__(self, cordon, origin):
        super().__init__(cordon, origin, origin.policy("allow = GET /old"))
        cordon.file("new.ini", origin.policy("allow = GET /new"))

    def prepare(self, cordon):
        cordon("policy", "set", "box", "--policy", "box.ini")
        cordon("exec", "box", "getent hosts api.test")  # egress starts at the first use of the network

    def observe(self, listed):
        assert list(listed) == ["box"]
        shown = self.cordon("policy", "get", "box").stdout
        return {"shown": [path for path in ("/old", "/new") if f"GET {path}" in shown],
                "in force": self.box(*ask(self.origin, "/old", "/new", "/neither")).stdout}


def plant(top, files):
    shutil.rmtree(top, ignore_errors=True)
    for name, text in files.items():
        path = top / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.symlink_to(text) if "link" in name else path.write_text(text)


def contents(top, skipping=()):
    """A whole file that was about to take its name may stay under that of its draft."""
    return {name: there for name, there in tree_of(top, skipping).items() if "/.cordon-" not in "/" + name}


class CopyIn(InBox):
    words, roles, is_atomic = ("copy", "tree", "box:/workspace"), USING, False
    before = {"kept": "mine", "replaced": "old", "link": "kept"}
    sent = {"replaced": "new", "link": "replaced", "added": "small", "folder/large": "large" * 20000}

    def __init__(self, *given):
        super().__init__(*given)
        source, self.target = self.ends(self.cordon.home / "tree", self.box.workspace / "tree")
        plant(source, self.sent)
        plant(self.target, self.before)
        self.old, self.new = tree_of(self.target), tree_of(self.target) | tree_of(source)

    def ends(self, outside, inside):
        return outside, inside

    def prepare(self, cordon):
        super().prepare(cordon)
        plant(self.target, self.before)

    def observe(self, listed):
        super().observe(listed)
        assert all(path.stat().st_mode & 0o777 == 0o755 for path in self.target.glob("folder"))
        return contents(self.target)


class CopyOut(CopyIn):
    words = "copy", "box:tree", "."

    def ends(self, outside, inside):
        return inside, outside


class Holding(InBox):
    """It makes the sandbox stand still, which must go on afterwards."""

    def prepare(self, cordon):
        cordon("start", "box")
        if not running("sleep", "972"):
            self.box.sh("sleep 972 >/dev/null 2>&1 &")
            eventually(lambda: running("sleep", "972"))

    def check_going_on(self):
        self.box("true")
        eventually(lambda: not any("State:\tT" in status_of(pid) for pid in running("sleep", "972")), "the workload to go on")


class Snapshot(Holding):
    words, roles, output, is_repeatable = ("snapshot", "box", "tag"), ["client", "keeper", "init"], "tag\n", False

    def __init__(self, *given):
        super().__init__(*given)
        self.box.sh("mkdir d; echo kept | tee d/file >~/file; ln -s d link")
        self.files = self.parts(self.box.folder)
        self.new = {"tag": self.files}

    def parts(self, folder):
        return tree_of(folder / "workspace"), tree_of(folder / "home")

    def prepare(self, cordon):
        super().prepare(cordon)
        shutil.rmtree(self.box.folder / "snapshots", ignore_errors=True)

    def observe(self, listed):
        self.check_going_on()
        assert list(listed) == ["box"] and self.parts(self.box.folder) == self.files
        return {row["tag"]: self.parts(self.box.folder / "snapshots" / row["tag"]) for row in self.cordon.json("snapshots", "box")["snapshots"]}


class Fork(Snapshot):
    words, roles, output = ("fork", "box", "twin"), ["client"], "twin\n"

    def __init__(self, *given):
        super().__init__(*given)
        self.old, self.new = {"box": self.files}, {"box": self.files, "twin": self.files}

    def prepare(self, cordon):
        super().prepare(cordon)
        cordon("delete", "twin", code=None)

    def observe(self, listed):
        self.check_going_on()
        return {name: self.cordon("exec", name, "true") and self.parts(self.box.folder.with_name(name)) for name in listed}


class Restore(InBox):
    words = "restore", "box", "tag"
    old, new = {"box": "later\nlater\n"}, {"box": "earlier\nearlier\n"}

    def __init__(self, *given):
        super().__init__(*given)
        self.box.sh("echo earlier | tee file >~/file")
        self.cordon("snapshot", "box", "tag")

    def prepare(self, cordon):
        cordon("exec", "box", "echo later | tee file >~/file")

    def observe(self, listed):
        return {name: self.cordon("exec", name, "cat file ~/file").stdout for name in listed}


class Apply(Holding):
    """What is ignored or held back must stay out. An earlier apply is there for an undo to go too far into."""

    words, roles, is_atomic = ("apply", "box"), ["client", "keeper", "init"], False
    files = {".gitignore": "*.o\n", ".git/config": "", "changed": "old", "gone/file": "old", "swapped": "file", "hooks/pre-commit": "old"}

    def __init__(self, cordon, origin):
        self.host = make_repository(cordon, files=self.files)
        (self.host / ".git/config").write_text("[core]\nhooksPath = hooks\n")
        super().__init__(cordon, origin, None, "--project", self.host)
        self.box.sh("echo earlier >earlier")
        cordon("apply", "box")
        self.unapplied = self.look()
        self.box.sh("echo new >changed; rm -r gone swapped; mkdir swapped; echo new >swapped/file; ln -s changed link")
        self.old, self.new = self.unapplied, tree_of(self.box.workspace, [".git"])
        self.box.sh("echo built >main.o; echo new >hooks/pre-commit; mkdir bare; touch bare/config bare/HEAD")
        self.new |= {"bare": "folder", "bare/HEAD": (b"", "0o644")}

    def look(self):
        return tree_of(self.host, [".git"])

    def prepare(self, cordon):
        super().prepare(cordon)
        for _ in self.box.folder.glob("project/undo.[2-9]"):
            self.cordon("apply", "box", "--undo")
        assert self.look() == self.unapplied

    def observe(self, listed):
        self.check_going_on()
        state, is_interrupted = contents(self.host, [".git"]), self.cordon.json("diff", "box")["interrupted"]
        assert is_interrupted or state == self.look(), "a draft is left"
        state.setdefault("swapped", self.old["swapped"])  # a file and a folder cannot change places in one step
        self.is_repeatable = is_interrupted or "--undo" not in self.words
        return state

    def is_explained(self, result):
        return super().is_explained(result) or "refused" in result.stdout


class Undo(Apply):
    words, roles = ("apply", "box", "--undo"), ["client"]

    def __init__(self, *given):
        super().__init__(*given)
        self.old, self.new = self.new, self.old

    def prepare(self, cordon):
        Holding.prepare(self, cordon)
        cordon("apply", "box")


class Pull(Holding):
    """A merge, a new file and a deletion. Putting the baseline back is quicker than making a sandbox for each fault."""

    words, is_atomic = ("pull", "box"), False
    roles = ["client"]
    old = {"both": "a\nb\nc\nbox\n", "gone": "old"}
    new = {"both": "host\nb\nc\nbox\n", "added": "new"}

    def __init__(self, cordon, origin):
        host = cordon.home / "small"
        plant(host, {"both": "a\nb\nc\nd\n", "gone": "old"})
        super().__init__(cordon, origin, None, "--project", host)
        self.baseline = shutil.copytree(self.box.folder / "project", cordon.home / "baseline")
        plant(host, {"both": "host\nb\nc\nd\n", "added": "new"})

    def prepare(self, cordon):
        super().prepare(cordon)
        shutil.rmtree(self.box.folder / "project")
        shutil.copytree(self.baseline, self.box.folder / "project")
        for path in self.box.workspace.iterdir():
            path.unlink()
        for name, text in self.old.items():
            (self.box.workspace / name).write_text(text)

    def observe(self, listed):
        self.check_going_on()
        report = self.cordon.json("diff", "box")
        assert report.get("pull_interrupted") or [change["path"] for change in report["changes"]] == ["both"]
        if report.get("pull_interrupted"):
            assert "cordon pull box" in self.cordon("apply", "box", code=1).stderr
            self.check_going_on()
        return {name: there[0].decode() for name, there in contents(self.box.workspace).items()}

    def is_explained(self, result):
        return super().is_explained(result) or "refused" in result.stdout


OPERATIONS = {"create": Create, "create --project": CreateProject, "start": Start, "upload": Upload, "run": Run, "exec": Exec, "request": Request,
              "copy in": CopyIn, "copy out": CopyOut, "policy set": PolicySet, "snapshot": Snapshot, "restore": Restore,
              "fork": Fork, "apply": Apply, "apply --undo": Undo, "pull": Pull, "delete": Delete, "delete a project": DeleteProject,
              "restore a project": RestoreProject}


@pytest.fixture(scope="session")
def driver(tmp_path_factory):
    program = tmp_path_factory.mktemp("faults") / "faults"
    subprocess.run(["gcc", "-D_GNU_SOURCE", "-o", program, Path(__file__).with_name("faults.c")], check=True)
    return program


@pytest.fixture
def faults(is_sanitized):
    """The sanitizers' allocator ends the process itself when it gets no memory."""
    return FAULTS.keys() - ({"ENOMEM"} if is_sanitized else set())


@pytest.fixture
def sweep(request, cordon, plain, is_sanitized, record_property):
    stride = 1 if request.config.getoption("--every-fault") else SANITIZED_STRIDE if is_sanitized else STRIDE

    def make(name, operation=None):
        return Sweep(operation or OPERATIONS[name](cordon, plain), stride,
                     lambda fault, count: record_property("survived", (name, fault, count)))
    return make


@pytest.mark.parametrize("name, role", [(name, role) for name, operation in OPERATIONS.items() for role in operation.roles])
def test_fault_at_any_step_leaves_the_old_or_the_new(sweep, driver, faults, is_sanitized, name, role):
    sweep(name).inject(driver, role, faults, () if is_sanitized else IN_FULL.get((name, role), ()))


class Report(Operation):
    def __init__(self, cordon, words):
        super().__init__(cordon, None)
        self.words, self.output = words, cordon(*words).stdout

    def is_whole(self, result):
        """A list goes on past a sandbox that it cannot read, and says so."""
        return super().is_whole(result) or (self.words[0] == "list" and "cordon: " in result.stderr)


def test_report_is_whole_or_fails_when_descriptors_or_memory_run_out(cordon, sweep, driver, faults, is_sanitized):
    cordon.file("root/etc/file", "")
    cordon("image", "add", "./root", "--name", "small")
    cordon("provider", "create", "hub", "--type", "github", "--credential", "GITHUB_TOKEN=value")
    cordon("run", "--name", "gone", "--", "true")
    box = cordon.create(None, "box", "--project", make_repository(cordon))
    cordon("job", "wait", "box", box.detach("echo more >>README; touch main.o .envrc; echo out"))
    cordon("snapshot", "box")
    cordon("policy", "allow", "box", "a.test")
    cordon("stop", "box")
    cordon.create(None, "other")
    for report in ("list", "get box", "logs box", "snapshots box", "job list box", "job output box", "usage gone", "diff box --patch",
                   "policy list box", "image list", "provider list"):
        sweep("reports", Report(cordon, report.split())).inject(driver, "client", faults - {"kill", "ENOSPC"}, () if is_sanitized else ["EMFILE"])


def test_failed_allocation_within_the_json_library_drops_nothing(cordon, box, sweep, driver, faults):
    if "ENOMEM" not in faults:
        pytest.skip("the sanitizers have an allocator of their own")
    for _ in range(5):
        box("true")
    logs = Report(cordon, ["logs", "box", "--json"])
    logs.malloc = "glibc.malloc.mmap_threshold=0"  # a system call for each allocation
    sweep("reports", logs).inject(driver, "client", ["ENOMEM"])


@pytest.mark.parametrize("name", OPERATIONS)
def test_any_limit_on_descriptors_leaves_the_old_or_the_new(sweep, is_sanitized, name):
    if is_sanitized:
        pytest.skip("the sanitizers need descriptors of their own")
    assert sweep(name).limit_descriptors() > 4


@pytest.fixture
def small_state(request, cordon, is_sanitized):
    if is_sanitized and not request.config.getoption("--every-fault"):
        pytest.skip("the plain build fills a real disk; here ENOSPC is only injected")
    state = cordon.state
    holder = keep_state_on_tmpfs(cordon, "4M")
    yield
    cordon("delete", "--all")
    cordon.launcher, cordon.state = [], state
    holder.communicate()


@pytest.mark.parametrize("name", OPERATIONS)
def test_full_disk_leaves_the_old_or_the_new(small_state, sweep, name):
    needs_no_room = name in ("start", "exec", "request", "copy out", "delete", "delete a project")
    assert (sweep(name).fill_disk() == 0) == needs_no_room


@pytest.mark.parametrize("words", [["exec", "box", "true"], ["snapshot", "box"], ["policy", "allow", "box", "a.test"], ["delete", "box"]])
def test_command_waits_for_a_keeper_that_has_its_lock_and_not_yet_its_socket(cordon, box, words):
    control, aside = box.folder / "control", box.folder / "aside"
    control.rename(aside)
    process = cordon.spawn(*words)
    status = Path(f"/proc/{process.pid}/status")  # it sleeps between tries, and nothing else sleeps so often
    eventually(lambda: process.poll() is not None or int(status.read_text().split("\nvoluntary_ctxt_switches:")[1].split()[0]) > 30)
    has_ended = process.poll() is not None
    aside.rename(control)
    assert process.wait(PATIENCE) == 0 and not has_ended


def test_create_that_is_killed_before_its_keeper_knows_of_the_uploads_leaves_nothing(cordon):
    policy = cordon.file("slow.ini", "[secret TOKEN]\nfrom = command:kill -9 $PPID\nhost = api.test\n")
    cordon("create", "box", "--policy", policy, "--upload", cordon.file("file", "text"), code=-signal.SIGKILL)
    assert cordon.create(None, "box", "--upload", "file").sh("cat file") == "text"


def test_torn_last_line_of_any_record_costs_only_itself(cordon, box):
    def tear(path):
        with open(path, "a") as file:
            file.write('{"time":"20')

    def records():
        return [record.get("host") or record["event"] for record in box.logs() if record["kind"] in ("lifecycle", "dns")]

    job = box.detach("until [ -e go ]; do sleep 0.02; done; exit 7")
    tear(box.folder / f"jobs/{job}/record")
    assert cordon.json("job", "list", "box")["jobs"][0]["status"] == "running"
    box.sh("touch go; getent ahostsv4 before.test")
    assert cordon.json("job", "wait", "box", code=7)["status"] == "exited"
    cordon("run", "--name", "first", "--", "true")
    cordon("stop", "box")
    before = records()
    for path in (box.folder / "actions.jsonl", box.folder / "network.jsonl", cordon.state / "usage.jsonl"):
        tear(path)
    assert records() == before and cordon.json("usage", "first")["usage"][0]["commands"] == 1
    box.sh("getent ahostsv4 after.test")
    cordon("run", "--name", "second", "--", "true")
    assert records() == before + ["started", "after.test"]
    assert {row["name"] for row in cordon.json("usage")["usage"]} == {"box", "first", "second"}
