"""A connection to a server outlives its client for a moment, and goes only to a request that may have it (P8)."""

import subprocess
import threading

import pytest
from harness import eventually

# Each argument is METHOD PATH, sent on a connection of its own; or "curl"; or "wait", for a line of input.
CLIENT = """
import http.client, ssl, subprocess, sys
port, context = int(sys.argv[1]), ssl.create_default_context()
for step in sys.argv[2:]:
    if step == "wait":
        input()
    elif step == "curl":
        subprocess.run(["curl", "-so/dev/null", "-w%{http_code}\\n", "--http1.1", f"https://api.test:{port}/"])
    else:
        connection = http.client.HTTPSConnection("api.test", port, context=context)
        connection.request(*step.split(), headers={"Connection": "close"})
        reply = connection.getresponse()
        reply.read()
        print(reply.status, flush=True)
"""


def ask(box, origin, *steps):
    return [int(status) for status in box.python(CLIENT, origin.port, *steps).split()]


def test_same_program_in_the_same_command_reuses_a_server_and_no_other_does(cordon, origin):
    box = cordon.create(origin.policy())
    assert (ask(box, origin, "GET /", "GET /", "HEAD /"), origin.connections) == ([200] * 3, 1)
    assert (ask(box, origin, "GET /"), origin.connections) == ([200], 2)
    assert (ask(box, origin, "GET /", "curl"), origin.connections) == ([200] * 2, 4)
    assert [(record["status"], record["address"]) for record in box.logs(kind="http")] == [(200, "127.0.0.1")] * 6


def test_request_that_cannot_be_sent_twice_gets_a_new_connection(cordon, origin):
    box = cordon.create(origin.policy())
    assert (ask(box, origin, "GET /", "POST /", "GET /"), origin.connections) == ([200] * 3, 2)


def test_request_is_sent_again_if_the_server_drops_a_kept_connection(cordon, origin):
    def drop_the_second(handler):
        handler.close_connection = len(origin.seen) == 2
        if not handler.close_connection:
            handler.reply("fine")

    origin.routes["/"] = drop_the_second
    assert (ask(cordon.create(origin.policy()), origin, "GET /", "GET /"), len(origin.seen)) == ([200] * 2, 3)


def test_kept_connection_goes_only_to_its_own_host_and_an_allowed_address(cordon, origin, serve):
    other = serve()
    more = (f"[egress b]\nhost = api.test\nport = {origin.port}\naddress = 127.0.0.2\nallow = GET /b\n"
            f"[egress c]\nhost = api.test\nport = {other.port}\naddress = 127.0.0.1\nallow = GET /c\n")
    box = cordon.create(origin.policy("allow = GET /a") + more)
    assert ask(box, origin, "GET /a", "GET /b", "GET /denied", "GET /a") == [200, 502, 403, 200]
    box("curl", "-sf", "--http1.1", "-H", "Connection: close", origin.url + "/a", other.url + "/c")
    assert (origin.seen, other.seen) == (["GET /a"] * 3, ["GET /c"])


def test_new_policy_drops_kept_connections(cordon, origin):
    box = cordon.create(origin.policy())
    client = box.spawn("python3", "-c", CLIENT, origin.port, "GET /", "wait", "GET /", stdin=subprocess.PIPE)
    assert int(client.stdout.readline()) == 200
    cordon("policy", "allow", "box", "other.test")
    assert (int(client.communicate(b"\n")[0]), origin.connections) == (200, 2)


@pytest.mark.parametrize("header", ["Connection: close", "Connection: keep-alive"])
@pytest.mark.parametrize("still_trusts", [True, False])
def test_connection_that_is_busy_when_the_policy_changes_gets_no_new_request(cordon, origin, header, still_trusts):
    changed = threading.Event()
    origin.routes["/slow"] = lambda handler: (changed.wait(), handler.reply(""))
    box = cordon.create(origin.policy())
    client = box.spawn("curl", "-s", "--http1.1", "-H", header, "-w%{stderr}%{http_code} ", origin.url + "/slow", origin.url + "/next", stderr=subprocess.PIPE)
    eventually(lambda: origin.seen)
    cordon("policy", "set", "box", "--policy", cordon.file("new.ini", origin.policy().split("\n", 0 if still_trusts else 2)[-1]))
    changed.set()
    assert (client.communicate()[1].split(), origin.connections) == ([b"200", b"200" if still_trusts else b"502"], 2)


def test_kept_connection_is_closed_when_nobody_wants_it(cordon, origin):
    assert ask(cordon.create(origin.policy()), origin, "GET /") == [200]
    eventually(lambda: origin.requests[0].connection.fileno() == -1)
