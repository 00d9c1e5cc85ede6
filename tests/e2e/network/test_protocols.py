"""HTTP/2, WebSocket, and rules on GraphQL and MCP calls."""

import json
import sys
from pathlib import Path

import pytest
from harness import fetch

H2_CLIENT = """
import h2.config, h2.connection, h2.events, socket, ssl, sys
port = int(sys.argv[1])
context = ssl.create_default_context(); context.set_alpn_protocols(["h2"])
wire = context.wrap_socket(socket.create_connection(("api.test", port)), server_hostname="api.test")
session = h2.connection.H2Connection(h2.config.H2Configuration(
    header_encoding="utf-8", validate_outbound_headers=False, normalize_outbound_headers=False))
session.initiate_connection()
def request(method, path, *more, authority=f"api.test:{port}", end=True):
    stream = session.get_next_available_stream_id()
    session.send_headers(stream, [(":method", method), (":scheme", "https"), (":authority", authority), (":path", path), *more], end)
    return stream
waiting = []
def expect(*kinds):
    while True:
        while waiting:
            if isinstance(event := waiting.pop(0), kinds): return event
        wire.sendall(session.data_to_send())
        waiting.extend(session.receive_data(wire.recv(65536) or sys.exit("closed")))
def status():
    event = expect(h2.events.ResponseReceived, h2.events.StreamReset)
    return dict(event.headers)[":status"] if hasattr(event, "headers") else "reset"
"""

GRPC_SERVER = """
import h2.config, h2.connection, h2.events, socket, ssl, sys
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER); context.load_cert_chain(*sys.argv[2:]); context.set_alpn_protocols(["h2"])
listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
while True:
    try:
        wire = context.wrap_socket(listener.accept()[0], server_side=True)
        session = h2.connection.H2Connection(h2.config.H2Configuration(client_side=False)); session.initiate_connection()
        while data := wire.recv(65536):
            for event in session.receive_data(data):
                if isinstance(event, h2.events.RequestReceived):
                    session.send_headers(event.stream_id, [(":status", "200"), ("saw-te", dict(event.headers).get(b"te", b""))])
                elif isinstance(event, h2.events.DataReceived) and event.data:
                    session.send_data(event.stream_id, event.data.upper())
                elif isinstance(event, h2.events.StreamEnded):
                    session.send_headers(event.stream_id, [("grpc-status", "0")], end_stream=True)
            wire.sendall(session.data_to_send())
    except OSError: pass
"""

# It prefers HTTP/2, pads a header there, and serves /old only over HTTP/1.1.
FUSSY_SERVER = """
import h2.config, h2.connection, h2.errors, h2.events, socketserver, ssl, sys
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER); context.load_cert_chain(*sys.argv[2:]); context.set_alpn_protocols(["h2", "http/1.1"])
def serve(plain, *_):
    wire = context.wrap_socket(plain, server_side=True)
    while wire.selected_alpn_protocol() != "h2" and wire.recv(65536):
        wire.sendall(b"HTTP/1.1 200 OK\\r\\nVersion: one\\r\\nContent-Length: 0\\r\\n\\r\\n")
    session = h2.connection.H2Connection(h2.config.H2Configuration(
        client_side=False, validate_outbound_headers=False, normalize_outbound_headers=False))
    session.initiate_connection()
    while data := wire.recv(65536):
        for event in session.receive_data(data):
            if isinstance(event, h2.events.RequestReceived) and (b":path", b"/old") in event.headers:
                session.reset_stream(event.stream_id, h2.errors.ErrorCodes.HTTP_1_1_REQUIRED)
            elif isinstance(event, h2.events.RequestReceived):
                session.send_headers(event.stream_id, [(":status", "200"), ("version", " two ")], end_stream=True)
        wire.sendall(session.data_to_send())
socketserver.ThreadingTCPServer(("127.0.0.1", int(sys.argv[1])), serve).serve_forever()
"""

ECHO_SERVER = """
import asyncio, ssl, sys, websockets
async def echo(socket):
    async for message in socket: await socket.send(message)
async def main():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER); context.load_cert_chain(*sys.argv[2:])
    async with websockets.serve(echo, "127.0.0.1", int(sys.argv[1]), ssl=context, max_size=None): await asyncio.Future()
asyncio.run(main())
"""


def policy(authority, port, *rules):
    return "\n".join([f"[network]\nca = {authority.root}\n[egress api]\nhost = api.test\naddress = 127.0.0.1\nport = {port}", *rules])


@pytest.fixture
def script_server(daemon, authority):
    return lambda source: daemon(sys.executable, "-c", source, "PORT", authority.certificate, authority.key)


@pytest.mark.parametrize("client", ["curl -sf --http1.1", "curl -sf --http2", "nghttp"])
def test_large_bodies_pass_to_and_from_a_server_that_speaks_only_http2(cordon, daemon, authority, client):
    port = daemon("nghttpd", "--echo-upload", "-a", "127.0.0.1", "PORT", authority.key, authority.certificate)
    box = cordon.create(policy(authority, port, "access = full"))
    upload = "-d data" if client == "nghttp" else "--data-binary @data"
    box.sh(f"head -c 30M /dev/urandom >data; {client} {upload} https://api.test:{port}/ | cmp - data")


def test_http2_without_tls_passes(cordon, daemon, authority):
    port = daemon("nghttpd", "--no-tls", "-d", cordon.file("site/page", "plain").parent, "-a", "127.0.0.1", "PORT")
    box = cordon.create(policy(authority, port, "allow = GET /page"))
    assert box.sh(f"nghttp http://api.test:{port}/page") == "plain"
    assert "policy_denied" in box.sh(f"nghttp http://api.test:{port}/other")


@pytest.mark.parametrize("version", ["--http1.1", "--http2"])
def test_server_may_pad_a_value_and_may_ask_for_http1(cordon, script_server, authority, version):
    port = script_server(FUSSY_SERVER)
    box = cordon.create(policy(authority, port, "access = read-only"))
    urls = [f"https://api.test:{port}/{path}" for path in ("new", "old", "old")]
    assert box("curl", "-s", version, "-w", "%{http_code} [%header{version}]\n", *urls).stdout == "200 [two]\n200 [one]\n200 [one]\n"


def test_stream_is_full_duplex_and_has_trailers(cordon, script_server, authority):
    port = script_server(GRPC_SERVER)
    box = cordon.create(policy(authority, port, "allow = POST /Echo/*"))
    assert box.python(H2_CLIENT + """
stream = request("POST", "/Echo/Chat", ("te", "trailers"), end=False)
print(dict(expect(h2.events.ResponseReceived).headers)["saw-te"])
for word in (b"one", b"two"):
    session.send_data(stream, word); print(expect(h2.events.DataReceived).data.decode())
session.end_stream(stream); print(expect(h2.events.TrailersReceived).headers)
""", port) == "trailers\nONE\nTWO\n[('grpc-status', '0')]\n"
    assert box("curl", "-s", "--http1.1", "--raw", "-d", "x", f"https://api.test:{port}/Echo/One").stdout == "1\nX\n0\ngrpc-status: 0\n\n"


def test_each_stream_is_judged_and_a_malformed_one_costs_only_itself(cordon, origin):
    box = cordon.create(origin.policy("access = read-only", "deny = * /admin/**"))
    assert box.python(H2_CLIENT + r"""
for arguments, options in [
    (("GET", "/one", ("cookie", "a=1"), ("cookie", "b=2")), {}),
    (("DELETE", "/"), {}), (("GET", "/a/../admin"), {}), (("GET", "/"), {"authority": "other.test"}),
    (("GET", "/", ("host", "other.test")), {}), (("get", "/"), {}),
    (("GET", "/ HTTP/1.1\r\nX: y"), {}), (("GET", "/", ("x", "y\r\nz: 1")), {}), (("GET", "/", ("Upper", "1")), {}),
    (("GET", "/", ("transfer-encoding", "chunked")), {}), (("GET", "/", ("content-length", "5")), {}),
    (("GET", "/", *[("x", "y")] * 201), {}),
    (("GET", "/two"), {}),
]:
    request(*arguments, **options); print(status())
""", origin.port).split() == ["200", "403", "403", "403", "400", "400"] + ["reset"] * 5 + ["431", "200"]
    assert origin.seen == ["GET /one", "GET /two"] and origin.requests[0].headers["cookie"] == "a=1; b=2"


def test_stream_that_is_not_read_holds_back_only_itself(cordon, origin, is_sanitized):
    origin.routes["/endless"] = lambda handler: handler.reply_in_chunks(bytes(1 << 20) for _ in range(200))
    box = cordon.create(origin.policy())
    assert box.python(H2_CLIENT + """
import time
session.increment_flow_control_window(1 << 30)
request("GET", "/endless"); print(status()); time.sleep(1)
request("GET", "/small"); print(status())
""", origin.port).split() == ["200", "200"]
    status = Path(f"/proc/{box.child_of_keeper('egress')}/status").read_text()
    assert is_sanitized or int(status.split("VmHWM:")[1].split()[0]) < 24 * 1024  # ASan keeps what is freed


def test_limit_on_streams(cordon, box):
    assert box.python(H2_CLIENT + """
from h2.connection import H2Connection
H2Connection.open_outbound_streams = 0
streams = [request("POST", "/", end=False) for _ in range(1025)]
answers = [status() for _ in streams]
print(answers.count("403"), answers.count("reset"))
""", 443) == "1024 1\n"


def test_websocket_needs_its_own_yes(cordon, script_server, authority):
    port = script_server(ECHO_SERVER)
    box = cordon.create(policy(authority, port, "access = full"))
    client = ["python3", "-c", f"""
import asyncio, os, websockets
async def main():
    async with websockets.connect("wss://api.test:{port}/chat", max_size=None) as socket:
        for message in ("hello", os.urandom(5 << 20)):
            await socket.send(message); print(await socket.recv() == message)
asyncio.run(main())"""]
    refused = box(*client, code=1).stderr
    assert "403" in refused and "--websocket" in refused
    cordon("policy", "allow", "box", *refused.split("cordon policy allow box")[1].split())
    assert box(*client).stdout == "True\nTrue\n"


def post(box, url, body, *options):
    return fetch(box, "-H", "Content-Type: application/json", "--data-binary", body if isinstance(body, str) else json.dumps(body), *options, url)


@pytest.mark.parametrize("version", ["--http1.1", "--http2"])
def test_graphql_rules(cordon, origin, version):
    rules = ["protocol = graphql", "allow = GET,POST /graphql", "allow_call = query", "allow_call = mutation add* name=Safe*",
             "deny_call = * secrets", "[egress rest]", "host = api.test", f"port = {origin.port}", "address = 127.0.0.1", "allow = GET /**"]
    box = cordon.create(origin.policy(*rules))
    cases = {"{ viewer { login } }": 200, "mutation SafeOne { addStar }": 200, "mutation Other { addStar }": 403,
             "mutation SafeOne { addStar x: deleteRepo }": 403, "{ ...F } fragment F on Q { secrets }": 403}
    assert {query: post(box, origin.url + "/graphql", {"query": query}, version)[0] for query in cases} == cases
    assert fetch(box, version, "-g", origin.url + "/GraphQL/?query={secrets}")[0] == 403  # though [egress rest] allows it
    assert fetch(box, version, origin.url + "/other")[0] == 200 and len(origin.seen) == 3


def test_wider_rule_on_paths_does_not_switch_the_rules_on_calls_off(cordon, origin):
    box = cordon.create(origin.policy("protocol = graphql", "allow = POST /graphql", "allow_call = query"))
    cordon("policy", "allow", "box", f"api.test:{origin.port}", "--access", "full")
    assert [post(box, origin.url + path, {"query": "mutation { drop }"})[0] for path in ("/upload", "/graphql")] == [200, 403]


def test_mcp_rules_and_one_denied_call_fails_its_batch(cordon, origin):
    def call(tool):
        return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool}}

    box = cordon.create(origin.policy("protocol = mcp", "allow_call = tools/list", "allow_call = tools/call read_*"))
    assert [post(box, origin.url, body)[0] for body in ({"method": "initialize"}, {"method": "tools/list"}, call("read_file"))] == [200] * 3
    assert fetch(box, origin.url)[0] == 200
    status, denial = post(box, origin.url, [call("read_file"), call("delete_all")])
    assert status == 403 and "tools/call delete_all" in denial["detail"]
    assert post(box, origin.url, call("read_file"), "-H", "Content-Encoding: gzip")[0] == 403 and len(origin.seen) == 4


@pytest.mark.parametrize("version", ["--http1.1", "--http2"])
def test_limit_on_an_inspected_body(cordon, origin, version):
    box = cordon.create(origin.policy("protocol = json-rpc", "allow_call = add"))
    for size, status in ((4 << 20, 200), ((4 << 20) + 1, 413)):
        box.write("body", '{"method": "add"}'.ljust(size))
        assert post(box, origin.url, "@body", version)[0] == status
        assert post(box, origin.url, "@body", version, "-H", "Transfer-Encoding: chunked")[0] == status
