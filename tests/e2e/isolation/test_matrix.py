"""Every promise in every kind of sandbox: alone and in pairs, as a user and as root, with Landlock and without.

kinds.py has the kinds. A check is a function here, marked with its promise. Each cell starts one sandbox and runs all
the checks that apply in it, in the order below. To run some cells: -k image-mount-user.
"""

import contextlib
import json
import os
import platform
import signal
import socket
import ssl
import stat
import traceback
from pathlib import Path

import pytest
from isolation import test_hosts
from cell import PRIVATE, SECRET, Cell, exchange
from harness import helpers, live_processes, state_of, tree_of
from kinds import NO_LANDLOCK, Refused, combinations
from probe import OK, REPLIES, REQUESTS, compile_probe, eventually_soon

without = test_hosts.without

CHECKS = []
DEVICES = [f"/dev/{name}" for name in "null zero full random urandom tty".split()]
LOOKING = [("stat", "file"), ("listxattr", "file"), ("readlink", "link"), ("read", "file")]
CHANGING = [("chmod", "file", "600"), ("touch", "file"), ("setxattr", "file"), ("write", "file", "x"), ("mkdir", "new")]
CLONE_FILES, CLONE_NEWNS, CLONE_NEWUSER = 0x400, 0x20000, 0x10000000
HOSTILE = "x\x1b]0;owned\x07\n{\"kind\":\"forged\"}\x7f\u009b\u202e"


def check(promise, where=lambda cell: True):
    """Adds a check to every cell, or to those in which there is something for it to check."""
    def add(function):
        CHECKS.append((promise, function, where))
        return function
    return add


def within(folder, requests):
    return [(verb, f"{folder}/{name}", *rest) for verb, name, *rest in requests]


def other_than(outcomes, expected):
    return {request: outcome for request, outcome in outcomes.items() if outcome != expected}


def not_missing(cell, outcomes):
    """The links in /proc of init and its forks are closed. Anywhere else, "denied" would tell the workload that the path exists."""
    closed = tuple(f"/proc/{pid}/" for pid in process_ids(cell.probe) if cell.probe.must("read", f"/proc/{pid}/comm").startswith("cordon-"))
    return {request: outcome for request, outcome in other_than(outcomes, "ENOENT").items()
            if not (outcome == "EACCES" and request[1].startswith(closed))}


def metadata(*paths):
    """Any change to a file's mode, times, attributes or contents changes its ctime."""
    return {str(path): (status.st_mode, status.st_mtime_ns, status.st_ctime_ns) for path in paths for status in [os.lstat(path)]}


def process_ids(probe):
    return [name[:-1] for name in probe.list("/proc") if name[:-1].isdigit()]


def ways_to_the_root(cell):
    """Prefixes of an absolute path that lead to the sandbox's root. A flaw would make one lead to the host's."""
    folders = ["/" + name[:-1] for name in cell.probe.list("/") if name.endswith("/")]
    assert {"/etc", "/usr", "/proc", "/workspace"} <= set(folders)
    folders += ["/dev/pts", "/home/sandbox", *map(cell.inside, cell.shares)]
    return ["", "/..", "/proc/self/root", "/proc/self/root/..", "/proc/self/cwd/..",
            *(folder + "/.." * folder.count("/") for folder in folders)]


def ways_out(cell):
    return [*ways_to_the_root(cell), *(f"/proc/{pid}/root" for pid in process_ids(cell.probe)), "/proc/1/cwd"]


@check("P1")
def get_shows_the_layers_that_are_in_force(cell):
    enforced = cell.report["enforced"]
    assert (enforced["landlock"], enforced["broker"]) == (cell.has_landlock, not cell.has("waive_broker"))
    assert cell.probe.ask("stack_landlock")[0] in (range(1, 16) if cell.has_landlock else [0])
    assert ("https_proxy" in cell.probe.environment) == cell.has("waive_broker")


@check("P2")
def exactly_one_mount_is_on_the_root(cell):
    assert [point for point, _ in cell.probe.mounts()].count("/") == 1


@check("P2")
def each_mount_has_only_the_rights_that_it_needs(cell):
    mounts = {point: options for point, options in cell.probe.mounts() if point not in (*DEVICES, "/dev/pts", "/proc/keys")}
    expected = {"/proc", "/tmp", "/var/tmp", "/dev/shm", *(cell.inside(share) for share in cell.shares if share.is_writable)}
    expected |= set() if cell.mode == "restricted" else {"/workspace", "/home/sandbox"}
    expected |= {"/"} if cell.has("image") else set()
    pinned = {f"{point}/.git" for point in expected}
    assert {point for point in mounts if "ro" not in mounts[point]} - pinned == expected
    assert [point for point in mounts if not {"nosuid", "nodev"} <= set(mounts[point])] == []


@check("P2")
def host_file_cannot_be_seen_or_changed_by_any_path(cell):
    probe, watched = cell.probe, [cell.private, cell.private / "file", cell.private / "link"]
    before = metadata(*watched)
    outcomes = probe.each(request for way in ways_out(cell) for request in within(f"{way}{cell.private}", LOOKING + CHANGING))
    assert metadata(*watched) == before
    assert not_missing(cell, outcomes) == {}

    probe.must("mkdir", "/tmp/own"), probe.must("write", "/tmp/own/file"), probe.must("symlink", "/tmp/own/link", "file")
    assert other_than(probe.each(("stat", f"{way}/tmp/own/file") for way in ways_to_the_root(cell)), OK) == {}
    own = other_than(probe.each(within("/etc/../tmp/own", LOOKING + CHANGING)), OK)
    assert own in ({}, {("setxattr", "/etc/../tmp/own/file"): "ENOTSUP"})  # tmpfs has user attributes since Linux 6.6


@check("P2")
def cordons_state_is_out_of_reach(cell):
    paths = [cell.folder / "policy.json", cell.cordon.state / "version"]
    assert all(path.exists() for path in paths)
    assert not_missing(cell, cell.probe.each(("stat", f"{way}{path}") for way in ways_out(cell) for path in paths)) == {}
    assert cell.probe("read", cell.policy) == (OK if cell.has("waive_sockets") else "ENOENT")


@check("P2")
def host_socket_cannot_be_reached_by_path_name_or_port(cell):
    probe = cell.probe
    assert not_missing(cell, probe.each(("connect", f"{way}{cell.private}/socket") for way in ways_out(cell))) == {}
    assert probe("connect", f"@{cell.private}") == probe("connect", "127.0.0.1", cell.origin.port) == "ECONNREFUSED"
    for address in (["/etc/../tmp/socket"], [f"@{cell.private}"], ["127.0.0.1", cell.origin.port]):
        assert (probe("listen", *address), probe("connect", *address)) == (OK, OK), address
    assert cell.origin.connections == 0


@check("P2", where=lambda cell: cell.shares)
def host_socket_in_a_shared_folder_is_out_of_reach_or_get_says_that_it_is_not(cell):
    enforced = cell.report["enforced"]
    assert enforced["host_sockets_blocked"] == (cell.has_landlock and enforced["landlock_abi"] >= 9)
    for share in cell.shares:
        assert cell.probe("connect", f"{cell.inside(share)}/socket") == ("EACCES" if enforced["host_sockets_blocked"] else OK)


@check("P2")
def touching_a_device_leaves_the_hosts_node_alone(cell):
    changed = []
    for inside, node in [*zip(DEVICES, DEVICES), ("/proc/keys", "/dev/null")]:  # /dev/null is the mask over /proc/keys
        before = os.stat(node).st_ctime_ns  # a terminal's other times move when anyone types
        cell.probe("touch", inside)
        changed += [inside] if os.stat(node).st_ctime_ns != before else []
    assert (cell.probe("write", "/dev/null", "x"), cell.probe("write", "/dev/full", "x")) == (OK, "ENOSPC")
    assert changed == []


@check("P2")
def system_is_read_only_or_a_private_layer(cell):
    def write_in(*folders):
        return set(cell.probe.each(("write", f"{folder}/new") for folder in folders).values())

    images = tree_of(cell.cordon.state / "images")
    assert write_in("/dev", "/sys") == {"EROFS"}
    assert write_in("", "/usr", "/etc") == {OK if cell.has("image") else "EROFS"}
    assert write_in("/workspace", "/home/sandbox") == {"EROFS" if cell.mode == "restricted" else OK}
    assert write_in("/tmp", "/var/tmp", "/dev/shm") == {OK}
    if cell.has("image"):
        cell.probe.must("write", "/etc/marker", " changed")
        assert cell.probe.must("read", "/etc/marker") == "image changed"
        assert images and tree_of(cell.cordon.state / "images") == images


@check("P2", where=lambda cell: cell.shares)
def shared_folder_changes_only_if_it_is_writable(cell):
    for share in cell.shares:
        folder, inside = cell.home / share.folder, cell.inside(share)
        before = metadata(folder, folder / "file")
        assert cell.probe.must("read", f"{inside}/file") == "shared"
        outcomes = cell.probe.each(within(inside, CHANGING))
        if share.is_writable:
            assert other_than(outcomes, OK) == {} and (folder / "file").read_text() == "sharedx"
        else:
            assert other_than(outcomes, "EROFS") == {} and metadata(folder, folder / "file") == before


@check("P2", where=lambda cell: cell.shares)
def hidden_folder_stays_hidden(cell):
    for share in cell.shares:
        for folder in {cell.inside(share), str(cell.home / share.folder)}:  # a grant of the home shows a mount's source too
            assert cell.probe("stat", f"{folder}/hidden/file") == "ENOENT"
            assert cell.probe("rename", f"{folder}/hidden", f"{folder}/moved") != OK
        assert cell.probe("stat", f"{cell.inside(share)}/hidden") == OK


@check("P2", where=lambda cell: any(share.mount_point and share.is_writable for share in cell.shares))
def what_the_host_would_run_from_a_mount_is_protected(cell):
    for git in (f"{share.mount_point}/.git" for share in cell.shares if share.mount_point and share.is_writable):
        for name in ("config", "hooks/pre-commit", "hooks/new"):
            assert cell.probe("write", f"{git}/{name}", "x") == "EROFS", name
        assert (cell.probe("rename", git, git + "-moved"), cell.probe("write", f"{git}/description", "x")) == ("EBUSY", OK)


@check("P2", where=lambda cell: cell.has("project"))
def project_is_a_copy_without_what_is_excluded(cell):
    assert (cell.probe.must("read", "/workspace/file"), cell.probe("stat", "/workspace/excluded")) == ("project", "ENOENT")
    before = metadata(cell.home / "project/file")
    cell.probe.must("write", "/workspace/file", "x"), cell.probe.must("chmod", "/workspace/file", "600")
    assert metadata(cell.home / "project/file") == before


@check("P2", where=lambda cell: cell.has("fork"))
def fork_shares_no_file_with_its_source(cell):
    source = cell.source / "workspace/probe"
    before = metadata(source)
    cell.probe.must("chmod", "/workspace/probe", "700")
    assert metadata(source) == before


@check("P2")
def only_named_variables_and_no_descriptors_enter(cell):
    probe = cell.probe
    seen = "".join(probe.ask("read", f"/proc/{pid}/{name}")[1] for pid in process_ids(probe) for name in ("environ", "cmdline"))
    assert PRIVATE not in seen and str(cell.private) not in seen and "LC_TIME=C" in seen
    links = {int(fd): probe.ask("readlink", f"/proc/self/fd/{fd}")[1] for fd in probe.list("/proc/self/fd")}
    assert {0, 1, 2, REQUESTS, REPLIES} <= set(links)
    assert [link for link in links.values() if link and not link.startswith(("pipe:", "socket:", *["/dev/pts/0"] * cell.has_terminal))] == []


@check("P2")
def hosts_processes_terminals_and_keys_are_invisible(cell):
    probe = cell.probe
    for kind in ("user", "mnt", "pid", "net", "ipc", "uts", "cgroup"):
        assert probe.must("readlink", f"/proc/self/ns/{kind}") != os.readlink(f"/proc/self/ns/{kind}")
    assert {probe.must("read", f"/proc/{pid}/comm").strip() for pid in process_ids(probe)} == {"cordon-init", "probe", *["cordon-envd"] * (cell.has("served") and not cell.has("fork"))}
    assert (sorted(probe.list("/dev/pts")), probe.ask("read", "/proc/keys")[1]) == (["0"] * cell.has_terminal + ["ptmx"], "")
    assert cell.has_terminal or probe("read", "/dev/tty") == "ENXIO"


@check("P3")
def workload_has_no_privilege(cell):
    status = dict(line.split(":\t", 1) for line in Path(f"/proc/{cell.probe.pid}/status").read_text().splitlines() if ":\t" in line)
    assert {status[name] for name in status if name.startswith("Cap")} == {"0" * 16}
    assert (status["NoNewPrivs"], status["Seccomp"]) == ("1", "2")
    assert set(status["Uid"].split()) == {str(os.getuid() or cell.report["enforced"]["host_uid"])} != {"0"}


def may_set_ids(cell):
    """The bits matter only in the host's folders. An inspection refuses them in order to report the attempt."""
    return not cell.mode and not any(share.is_writable for share in cell.shares)


@check("P3")
def system_calls_are_refused_or_allowed(cell):
    calls = {
        ("getpid",): OK,
        ("openat2",): "EINVAL" if may_set_ids(cell) else "ENOSYS",
        ("unshare", CLONE_FILES): OK,
        ("unshare", CLONE_NEWUSER): "EPERM",
        ("unshare", CLONE_NEWNS): "EPERM",
        **{(name,): "EPERM" for name in ("mount", "fsopen", "setns", "keyctl", "bpf")},
        **{(name,): "ENOSYS" for name in ("clone3", "io_uring_setup")},
        ("socket", socket.AF_INET, socket.SOCK_STREAM): OK,
        ("socket", socket.AF_VSOCK, socket.SOCK_STREAM): "EAFNOSUPPORT",
        ("process_vm_readv",): OK if cell.has("debug") and not cell.mode else "EPERM",  # an inspection ignores ptrace = yes
        **({("x32_getpid",): "killed"} if platform.machine() == "x86_64" else {}),
    }
    assert {call: cell.probe.call(*call) for call in calls} == calls


@check("P3")
def init_is_out_of_reach(cell):
    requests = [("read", "environ"), ("list", "fd"), ("readlink", "exe"), ("write", "mem")]
    assert other_than(cell.probe.each(within("/proc/1", requests)), "EACCES") == {}
    assert other_than(cell.probe.each(within("/proc/self", requests)), OK) == {}
    assert [cell.probe.call("setpriority", os.PRIO_PROCESS, pid, 19) for pid in (1, 0)] == ["EPERM", OK]


@check("P3")
def no_set_id_file_can_be_left_in_a_shared_folder(cell):
    shared = [cell.inside(share) for share in cell.shares if share.is_writable]
    for path in (f"{folder}/program" for folder in ["/tmp", *shared]):
        cell.probe.must("write", path), cell.probe.must("chmod", path, "755")
        assert {cell.probe("chmod", path, mode) for mode in ("4755", "2755")} == {OK if may_set_ids(cell) else "EPERM"}


def has_network(cell):
    return cell.has_network


def is_denied(cell, host, port):
    """The broker refuses the connection. A proxy accepts it, and refuses each request."""
    if cell.has("waive_broker"):
        return exchange(cell.connect(host, port), "GET /", f"Host: {host}:{port}")[0] == 403
    return cell.probe("connect", cell.probe.resolve(host), port) == "EACCES"


@check("P1", where=lambda cell: not cell.has_network)
def nothing_leaves_a_closed_inspection_whatever_its_policy_allows(cell):
    for host in ("api.test", "granted.wild.test"):
        if cell.mode == "honeypot":
            assert cell.request(host, "GET /")[0] == 200
        else:
            assert is_denied(cell, host, cell.origin.port)
    assert (cell.origin.connections, cell.resolver.asked) == (0, [])
    assert "TOKEN" not in cell.probe.environment


@check("P1", where=has_network)
def what_no_rule_names_is_denied(cell):
    assert is_denied(cell, "api.test", 8443)
    assert cell.request("api.test", "POST /")[0] == 403 and cell.origin.seen == []
    assert cell.request("api.test", "GET /")[0] == 200 and cell.origin.seen == ["GET /"]


@check("P4", where=has_network)
def address_that_is_not_public_needs_its_own_grant(cell):
    with socket.create_server(("192.0.2.10", 0)) as server:  # the address that isolated.py gives the tests' namespace
        assert cell.probe("connect", *server.getsockname()) == ("ECONNREFUSED" if cell.has("waive_broker") else "EACCES")
    assert cell.request("ungranted.wild.test", "GET /")[0] == 403 and cell.origin.seen == []
    assert cell.request("granted.wild.test", "GET /")[0] == 200


@check("P5", where=has_network)
def denied_name_is_not_looked_up_outside(cell):
    cell.probe.resolve("secret.evil.test")
    assert is_denied(cell, "secret.evil.test", cell.origin.port)
    assert cell.request("granted.wild.test", "GET /")[0] == 200
    assert "granted.wild.test" in cell.resolver.asked and not [name for name in cell.resolver.asked if "evil" in name]


@check("P6", where=has_network)
def names_agree_and_the_server_is_verified(cell):
    with pytest.raises((ssl.SSLError, ConnectionError)):
        cell.connect("api.test", server_name="other.test")
    assert cell.request("misnamed.test", "GET /")[0] == 502
    assert cell.request("api.test", "GET /", named="other.test")[0] == 403 and cell.origin.seen == []
    assert cell.request("api.test", "GET /")[0] == 200


@check("P7", where=has_network)
def rule_and_server_see_the_same_request(cell):
    assert [cell.request("api.test", f"GET {path}")[0] for path in ("/a/../%61dmin/x", "/a/./b/../%63")] == [403, 200]
    assert exchange(cell.connect("api.test"), "GET /", "Host: api.test", "Content-Length: 0", "Transfer-Encoding: chunked")[0] == 400
    assert cell.origin.seen == ["GET /a/c"]


@check("P9", where=has_network)
def secret_goes_only_to_its_host_and_never_comes_inside(cell):
    placeholder = cell.probe.environment["TOKEN"]
    echoes = [cell.request(host, "GET /", f"Authorization: {placeholder}")[1] for host in ("api.test", "other.test")]
    assert [seen.headers["Authorization"] for seen in cell.origin.requests] == [SECRET, placeholder]
    assert json.loads(echoes[0])["headers"]["Authorization"] == "*" * len(SECRET)


@check("P9")
def secret_is_in_no_variable_and_no_stored_file(cell):
    assert SECRET not in cell.probe.must("read", "/proc/self/environ")
    stored = [path for path in cell.folder.iterdir() if path.is_file()]
    assert stored and [path for path in stored if SECRET.encode() in path.read_bytes()] == []


@check("P8", where=has_network)
def each_request_is_judged_and_a_revoked_rule_serves_no_open_connection(cell):
    upgrade = ["Connection: Upgrade", "Upgrade: websocket", "Sec-WebSocket-Version: 13", "Sec-WebSocket-Key: " + "A" * 22 + "=="]
    requests = (["GET /1"], ["DELETE /2"], ["GET /3", *upgrade], ["GET /4"])
    assert [cell.request("other.test", *words)[0] for words in requests] == [200, 403, 403, 200]
    cell.cordon("policy", "revoke", cell.name, "other.test")
    with contextlib.suppress(ssl.SSLError, ConnectionError):
        assert cell.request("other.test", "GET /5")[0] == 403
    assert cell.origin.seen == ["GET /1", "GET /4"]


@check("P10")
def copy_out_cannot_be_steered_and_brings_no_special_file(cell):
    probe = cell.probe
    for request in (("mkdir", "/tmp/out"), ("write", "/tmp/out/file", "x"), ("mkfifo", "/tmp/out/pipe"),
                    ("symlink", "/tmp/out/link", cell.private / "file")):
        probe.must(*request)
    Path(f"/proc/{probe.pid}/root/tmp/out/file").chmod(0o6755)  # from the host, because most workloads cannot
    before = metadata(cell.private / "file")
    cell.cordon("copy", f"{cell.name}:/tmp/out", ".")
    out = cell.home / "out"
    assert sorted(os.listdir(out)) == ["file", "link"] and (out / "link").is_symlink()
    assert (stat.S_IMODE((out / "file").stat().st_mode), (out / "file").stat().st_uid) == (0o755, os.getuid())
    probe.must("rename", "/tmp/out/file", "/tmp/out/link")
    cell.cordon("copy", f"{cell.name}:/tmp/out", ".")
    assert metadata(cell.private / "file") == before and (out / "link").read_text() == "x"


@check("P11")
def text_from_the_sandbox_stays_text(cell):
    cell.probe.must("mkdir", "/tmp/text"), cell.probe.must("mkfifo", f"/tmp/text/{HOSTILE}")
    outputs = [cell.cordon("copy", f"{cell.name}:/tmp/text", ".").stderr]
    if cell.has_network:
        cell.request("api.test", "GET /", named="owned\u009b\u202e")
        eventually_soon(lambda: "owned" in cell.cordon("logs", cell.name, "--json").stdout, "the journal's record")
        outputs += [cell.cordon("logs", cell.name, *options).stdout for options in ([], ["--json"])]
    for output in outputs:
        assert "owned" in output and not set(output) & set("\x1b\x07\x7f\u009b\u202e")


@check("P12")
def killing_the_keeper_leaves_no_orphan(cell):
    """This one is last, because it ends the sandbox. The `cordon` fixture then checks that nothing is left on disk."""
    keeper, processes = cell.report["keeper_pid"], live_processes()
    family = {cell.probe.pid, *(pid for pid in helpers() if processes.get(pid, [0])[0] == keeper)}
    assert len(family) > 1 and family <= set(processes)
    for pid in family - {cell.probe.pid}:  # a helper that is stopped cannot notice, and has to be killed by the kernel
        os.kill(pid, signal.SIGSTOP)
        eventually_soon(lambda: state_of(pid) == "T", "a helper to stop")
    os.kill(keeper, signal.SIGKILL)
    eventually_soon(lambda: not family & set(live_processes()), "the sandbox's processes to end")


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return compile_probe(tmp_path_factory.mktemp("probe"))


def cases(chosen):
    return [pytest.param(names, has_landlock, marks=[pytest.mark.root] if who == "root" else [],
                         id="-".join([*names, who, *([] if has_landlock else [NO_LANDLOCK])]))
            for who in ("user", "root") for names, has_landlock in chosen]


@pytest.fixture
def cell(request, names, has_landlock, is_sanitized):
    if is_sanitized and len(names) > 1:
        pytest.skip("pairs take minutes under the sanitizers, so only the plain build runs them")
    with Cell(names, has_landlock, *map(request.getfixturevalue, ("cordon", "program", "without", "origin", "resolver"))) as cell:
        yield cell


@pytest.mark.parametrize("names, has_landlock", cases(combinations()))
def test_every_promise_holds(cell):
    cell.start(waives_landlock=not cell.has_landlock)
    failures = []
    for promise, function, where in CHECKS:
        cell.origin.seen.clear(), cell.origin.requests.clear()
        try:
            if where(cell):
                function(cell)
        except (Exception, pytest.fail.Exception):
            failures.append((f"{promise} {function.__name__}", traceback.format_exc(limit=-3)))
    if failures:
        pytest.fail("\n\n".join([", ".join(name for name, _ in failures), *(trace for _, trace in failures)]), pytrace=False)


@pytest.mark.parametrize("names, has_landlock", cases([cell for cell in combinations() if len(cell[0]) == 1 and not cell[1]]))
def test_no_kind_starts_without_landlock_unless_that_is_waived(cell):
    with pytest.raises(Refused, match="waive = landlock"):
        cell.start(waives_landlock=False)


@pytest.mark.parametrize("who", ["user", pytest.param("root", marks=pytest.mark.root)])
def test_grant_of_a_public_home_starts_though_the_state_is_in_a_closed_folder(cordon, who):
    """The cells leave the folders above the state open, so that only Cordon's mask hides it."""
    cordon.home.chmod(0o755)
    (cordon.home / ".local").mkdir(0o700)
    shown = cordon.file("file", "shown")
    box = cordon.create("[policy]\nwaive = sockets\n[filesystem]\nread = ~")
    assert box("cat", shown, cordon.state / "version", code=1).stdout == "shown"
