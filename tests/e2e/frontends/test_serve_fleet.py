"""Three servers as one, each with a state folder of its own."""

import base64
import hashlib
import subprocess
from contextlib import ExitStack
from urllib.parse import quote

import pytest
from e2b_server import Sandbox, Server
from harness import Cordon, eventually, free_port


@pytest.fixture
def fleet(cordon):
    """Each has room for two sandboxes."""
    keys, secret = cordon.home / "keys", cordon.file("secret", "a made-up secret that is long enough")
    key = cordon("serve", "key", "create", "ada", "--keys", keys).stdout.strip()
    peers = cordon.file("peers", "".join(f"localhost:{free_port()}\n" for _ in range(3)))
    with ExitStack() as stack:
        servers = []
        for index in range(3):
            member = Cordon(cordon.home / str(index))
            member.home.mkdir()
            stack.callback(member, "delete", "--all")
            servers.append(stack.enter_context(Server(member, "--keys", keys, "--budget", "2G", "--peers", peers, "--peer-index", index, "--peer-secret", secret, key=key)))
        yield servers


def through(server, box):
    return Sandbox(server, server("POST", box.path + "/connect", {}))


def homes(boxes):
    return [int(box.id[1]) for box in boxes]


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


def test_full_or_draining_server_passes_creates_on(cordon, fleet):
    assert homes(fleet[0].create() for _ in range(3)) == [0, 0, 1]
    lines = (cordon.home / "peers").read_text().splitlines()
    cordon.file("peers", f"{lines[0]}\n{lines[1]} draining\n{lines[2]}\n")
    eventually(lambda: homes([box := fleet[1].create()]) == [2] or fleet[1]("DELETE", box.path))
    assert homes([fleet[0].create()]) == [2] and "full" in fleet[0]("POST", "/sandboxes", {}, status=503)["message"]


def test_lost_server_costs_only_its_own_and_their_files_return_with_it(fleet):
    boxes = [through(fleet[0], server.create()) for server in fleet]
    boxes[1].sh("echo kept >note")
    fleet[1].process.kill(), fleet[1].process.wait(), fleet[1].cordon("stop", boxes[1].id)
    assert "cannot reach the server" in fleet[0]("GET", boxes[1].path, status=503)["message"]
    assert fleet[0].ids() == [boxes[2].id, boxes[0].id] and fleet[0].open("GET", "/v2/sandboxes", X_API_Key=fleet[0].key).getheader("X-Cordon-Partial")
    assert boxes[2].sh("echo fine") == "fine\n" and homes(fleet[0].create() for _ in range(2)) == [0, 2]
    fleet[1].start()
    assert boxes[1].sh("cat note") == "kept\n"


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
