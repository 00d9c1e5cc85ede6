"""Three servers as one, each with a state folder of its own."""

import base64
import hashlib
import resource
import socket
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import quote

import pytest
from e2b_server import Sandbox, Server, events
from harness import Cordon, eventually, free_port

USER = 54321
in_namespaces = lambda test: pytest.mark.root(pytest.mark.parametrize("fleet", ["in namespaces"], indirect=True)(test))


def run(command):
    subprocess.run(command.split(), check=True)


def start_machine(stack, index):
    """A network namespace at 198.51.100.1INDEX, routed by this one over linkINDEX. Returns the words that run a user's command there."""
    holder = stack.enter_context(subprocess.Popen(["unshare", "--net", "sh", "-c", "echo; cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE))
    holder.stdout.readline()
    there = f"nsenter --target {holder.pid} --net"
    run(f"ip link add link{index} up type veth peer name eth0 netns {holder.pid}")
    stack.callback(run, f"ip link delete link{index}")
    run(f"ip address add 198.51.100.1 peer 198.51.100.1{index} dev link{index}")
    Path(f"/proc/sys/net/ipv4/conf/link{index}/forwarding").write_text("1")
    for command in (f"address add 198.51.100.1{index} peer 198.51.100.1 dev eth0", "link set eth0 up", "link set lo up", "route add default via 198.51.100.1"):
        run(f"{there} ip {command}")
    return f"{there} setpriv --reuid={USER} --regid={USER} --clear-groups".split()


@pytest.fixture
def fleet(cordon, request):
    """Each has room for two sandboxes. Only root can give each a network namespace, in which it runs as a user."""
    is_apart = hasattr(request, "param")
    hosts = [f"198.51.100.1{index}" if is_apart else "127.0.0.1" for index in range(3)]
    keys, secret = cordon.home / "keys", cordon.file("secret", "a made-up secret that is long enough")
    key = cordon("serve", "key", "create", "ada", "--keys", keys).stdout.strip()
    peers = cordon.file("peers", "".join(f"{host if is_apart else 'localhost'}:{free_port()}\n" for host in hosts))
    with ExitStack() as stack:
        servers = []
        for index, host in enumerate(hosts):
            member = Cordon(cordon.home / str(index))
            member.home.mkdir()
            if is_apart:
                member.launcher = start_machine(stack, index)
                run(f"chown {USER}:{USER} {cordon.home} {member.home} {keys}")
            stack.callback(member, "delete", "--all")
            options = "--keys", keys, "--budget", "2G", "--peers", peers, "--peer-index", index, "--peer-secret", secret, "--behind-proxy"
            servers.append(stack.enter_context(Server(member, *options, key=key, host=host)))
        yield servers


def through(server, box):
    return Sandbox(server, server("POST", box.path + "/connect", {}))


def homes(boxes):
    return [int(box.id[1]) for box in boxes]


@in_namespaces
def test_any_server_forwards_to_the_owner_and_lists_all(fleet):
    boxes = [server.create() for server in fleet]
    far = through(fleet[0], boxes[2])
    assert far.open("POST", "/files?path=note", b"x" * 3_000_000).status == 200 and far.sh("wc -c <note") == "3000000\n"
    assert far.open("GET", "/health", X_Access_Token="wrong").status == 401
    signature = "v1_" + base64.b64encode(hashlib.sha256(f"note:read::{far.token}".encode()).digest()).decode().rstrip("=")
    assert len(fleet[1].open("GET", "/files?path=note&signature=" + quote(signature)).read()) == 3_000_000
    fleet[0]("POST", far.path + "/snapshots", {"name": "saved"})
    assert homes([fleet[1].create("saved")]) == [2] and len(fleet[1]("GET", "/snapshots")) == 1
    assert fleet[1].node("""
import { Sandbox } from 'e2b'
for (const pages = Sandbox.list({ limit: 3 }); pages.hasNext; ) console.log((await pages.nextItems()).map((one) => one.sandboxId[1]).join(''))""") == "221\n0\n"
    fleet[0]("DELETE", far.path), fleet[1]("GET", far.path, status=404)


@in_namespaces
def test_full_or_draining_server_passes_creates_on(cordon, fleet):
    assert homes(fleet[0].create() for _ in range(3)) == [0, 0, 1]
    lines = (cordon.home / "peers").read_text().splitlines()
    cordon.file("peers", f"{lines[0]}\n{lines[1]} draining\n{lines[2]}\n")
    eventually(lambda: homes([box := fleet[1].create()]) == [2] or fleet[1]("DELETE", box.path))
    assert homes([fleet[0].create()]) == [2] and "full" in fleet[0]("POST", "/sandboxes", {}, status=503)["message"]


@in_namespaces
def test_lost_server_costs_only_its_own_and_their_files_return_with_it(fleet):
    boxes = [through(fleet[0], server.create()) for server in fleet]
    boxes[1].sh("echo kept >note")
    fleet[1].process.kill(), fleet[1].process.wait(), fleet[1].cordon("stop", boxes[1].id)
    assert "cannot reach the server" in fleet[0]("GET", boxes[1].path, status=503)["message"]
    assert fleet[0].ids() == [boxes[2].id, boxes[0].id] and fleet[0].open("GET", "/v2/sandboxes", X_API_Key=fleet[0].key).getheader("X-Cordon-Partial")
    assert boxes[2].sh("echo fine") == "fine\n" and homes(fleet[0].create() for _ in range(2)) == [0, 2]
    fleet[1].start()
    assert boxes[1].sh("cat note") == "kept\n"


@in_namespaces
def test_server_that_is_cut_off_is_lost_until_its_link_is_back(fleet):
    box = through(fleet[0], fleet[1].create())
    box.sh("sleep 973 >/dev/null 2>&1 &")
    run("ip link set link1 down")
    assert "cannot reach the server" in fleet[0]("GET", box.path, status=503)["message"] and homes([fleet[0].create()]) == [0]
    run("ip link set link1 up")
    eventually(lambda: fleet[0].open("GET", box.path, X_API_Key=fleet[0].key).status == 200)
    assert box.sh("pgrep -cx sleep") == "1\n"


def test_servers_without_the_secret_are_strangers_both_ways(cordon, fleet, serve):
    boxes = [server.create() for server in fleet]
    fleet[1].process.kill(), fleet[1].process.wait()
    cordon.file("secret", "another secret, that is long enough too")
    fleet[1].start()
    fleet[0]("GET", boxes[1].path, status=502), fleet[1]("GET", boxes[0].path, status=502), fleet[0]("GET", boxes[2].path)
    fleet[1].process.kill(), fleet[1].process.wait()
    impostor = serve(port=int((cordon.home / "peers").read_text().split()[1].split(":")[1]))
    assert fleet[0]("GET", boxes[1].path, status=502) and impostor.seen == []
    peer = (cordon.home / "peers").read_text().split()[0]
    assert all(subprocess.run(["curl", "-sk", f"{scheme}://{peer}/health"], capture_output=True).stdout == b"" for scheme in ("http", "https"))


def test_strangers_push_out_no_forwarded_stream(fleet):
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    box = through(fleet[0], fleet[1].create())
    stream = events(box.start("until test -e go; do sleep 0.05; done"))
    next(stream)
    silent = [socket.create_connection(("127.0.0.1", fleet[0].port), timeout=30) for _ in range(4200)]
    box.sh("touch go")
    assert silent[0].recv(1) == b"" and list(stream)[-1] == {}


def test_clients_that_left_do_not_queue_for_a_lost_server(cordon, fleet):
    box = through(fleet[0], fleet[1].create())
    fleet[1].process.kill(), fleet[1].process.wait()
    with socket.create_server(("127.0.0.1", int((cordon.home / "peers").read_text().split()[1].split(":")[1])), backlog=0):
        for _ in range(400):
            with socket.create_connection(("127.0.0.1", fleet[0].port)) as client:
                client.sendall(b"GET / HTTP/1.1\r\nHost: a\r\nE2b-Sandbox-Id: s1x0\r\n\r\n")
        assert fleet[0].open("GET", "/health").status == 200
        began = time.monotonic()
        fleet[0]("GET", box.path, status=503)
        assert time.monotonic() - began < 15


def test_peers_file_that_is_gone_for_a_while_loses_no_server(cordon, fleet):
    box, text = fleet[1].create(), (cordon.home / "peers").read_text()
    (cordon.home / "peers").unlink()
    eventually(lambda: "lists no server" in fleet[0].log.read_text())
    assert fleet[0]("GET", box.path)["sandboxID"] == box.id
    (cordon.home / "peers").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", " draining\r\n", 1).encode())
    eventually(lambda: homes([made := fleet[0].create()]) == [1] or fleet[0]("DELETE", made.path))
