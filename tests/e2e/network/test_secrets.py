"""P9: secrets, providers, the inference route, and a company's proxy."""

import base64
import json
import os
import select
import signal
import socket
import threading

import pytest
from harness import PATIENCE, eventually, fetch

VALUE = "s3cret/+value"
PLACEHOLDER = "cordon-secret-TOKEN-placeholder"


def with_secret(origin, source="env:HOST_TOKEN", *more):
    return origin.policy("access = full", *more, host="api.test other.test") + (
        f"[environment]\npass = *\n[secret TOKEN]\nfrom = {source}\nhost = api.test\nheader = X-Key\nquery = key\n")


def everything_stored(cordon):
    return b"".join(path.read_bytes() for path in (cordon.state / "sandboxes").rglob("*") if path.is_file()).decode("latin-1")


@pytest.mark.parametrize("version", ["--http1.1", "--http2"])
def test_server_gets_the_value_where_the_policy_says_and_the_sandbox_never_does(cordon, origin, version):
    cordon.env["HOST_TOKEN"] = VALUE
    box = cordon.create(with_secret(origin))
    seen = box.sh(f"""
        curl -si {version} -H "Authorization: Bearer $TOKEN" -H "X-Key: $TOKEN" -H "X-Other: $TOKEN" -d $TOKEN "{origin.url}/$TOKEN?key=$TOKEN&q=$TOKEN"
        curl -si {version} --compressed -H "Sec-WebSocket-Extensions: permessage-deflate" -u "me:$TOKEN" "{origin.url}?key=a;q=$TOKEN"
        env; cat /proc/*/environ 2>/dev/null || :
    """)
    bearer, basic = origin.requests[0].headers, origin.requests[1].headers
    assert (bearer["Authorization"], bearer["X-Key"], bearer["X-Other"]) == ("Bearer " + VALUE, VALUE, PLACEHOLDER)
    assert origin.seen[0] == f"POST /{PLACEHOLDER}?key=s3cret%2F%2Bvalue&q={PLACEHOLDER}"
    encoded = base64.b64encode(b"me:" + VALUE.encode()).decode()
    assert basic["Authorization"] == "Basic " + encoded and basic["Accept-Encoding"] == "identity"
    assert origin.seen[1] == f"GET /?key=a;q={PLACEHOLDER}" and "Sec-WebSocket-Extensions" not in basic
    assert "Bearer " + "*" * len(VALUE) in seen and f"TOKEN={PLACEHOLDER}" in seen
    for text in (seen, everything_stored(cordon), cordon("policy", "get", "box").stdout):
        assert "s3cret" not in text and encoded not in text


def test_value_goes_to_no_other_host_and_never_in_the_clear(cordon, origin, plain):
    cordon.env["HOST_TOKEN"] = VALUE
    box = cordon.create(with_secret(origin, "env:HOST_TOKEN", f"port = {plain.port}") + "path = yes")
    for url in (f"https://other.test:{origin.port}", plain.url, origin.url):
        box.sh(f'curl -sf -H "Authorization: $TOKEN" {url}/bot$TOKEN')
    requests = [origin.requests[0], plain.requests[0], origin.requests[1]]
    assert [request.headers["Authorization"] for request in requests] == [PLACEHOLDER, PLACEHOLDER, VALUE]
    assert origin.seen == [f"GET /bot{PLACEHOLDER}", "GET /bots3cret%2F%2Bvalue"]


def test_echo_is_masked_in_headers_and_across_chunks(cordon, origin):
    origin.routes["/header"] = lambda handler: handler.reply("", X_Echo=VALUE)
    origin.routes["/chunks"] = lambda handler: handler.reply_in_chunks([b"<s3cr", b"et/+v", b"alue> s3c"])
    box = cordon.create(with_secret(origin, f"command:echo {VALUE}"))
    assert box.sh(f"curl -sw '%header{{x-echo}}' {origin.url}/header; curl -s {origin.url}/chunks") == "*" * 13 + "<" + "*" * 13 + "> s3c"


def test_source_is_read_at_start_and_at_policy_set_and_a_missing_one_is_named(cordon, origin):
    def sent():
        box.sh(f'curl -sf -H "Authorization: $TOKEN" {origin.url}')
        return origin.requests[-1].headers["Authorization"]

    file = cordon.file("token", "first\n")
    box = cordon.create(with_secret(origin, "file:token"))
    file.write_text("second")
    assert sent() == "first"
    os.kill(box.child_of_keeper("egress"), signal.SIGKILL)
    eventually(lambda: box.logs(event="egress-ended"))
    cordon("policy", "allow", "box", "more.test")
    assert sent() == "first"
    cordon("policy", "set", "box", "--policy", "box.ini")
    assert sent() == "second"
    file.write_text("two\nlines")
    assert "several lines" in cordon("policy", "set", "box", "--policy", "box.ini", code=1).stderr and sent() == "second"
    file.unlink()
    cordon("stop", "box")
    assert f"cannot get the secret TOKEN: cannot read '{file}'" in box("true", code=125).stderr


def test_value_written_into_a_policy_by_mistake_is_not_repeated(cordon):
    said = cordon("policy", "check", cordon.file("p.ini", "[secret T]\nfrom = ghp_oops\nhost = a.test"), code=1).stderr
    assert "p.ini:2:" in said and "ghp_oops" not in said


def test_provider_is_stored_privately_used_by_name_and_updated_live(cordon, origin):
    shown = cordon("provider", "create", "--name", "gh", "--type", "github", "--from-existing", "--host", "api.test", env={"GH_TOKEN": "first"}).stdout
    box = cordon.create(origin.policy(), "box", "--provider", "gh")
    request = f'curl -sf -H "Authorization: token $GITHUB_TOKEN" {origin.url}'
    box.sh(request)
    cordon("provider", "update", "gh", "--credential", "GH_TOKEN=second")
    box.sh(request)
    assert [request.headers["Authorization"] for request in origin.requests] == ["token first", "token second"]
    shown += cordon("provider", "get", "gh").stdout + cordon("provider", "list", "--json").stdout + everything_stored(cordon)
    assert "api.test" in shown and "first" not in shown and "second" not in shown
    assert [path.stat().st_mode & 0o777 for path in (cordon.state / "providers", cordon.state / "providers/gh.json")] == [0o700, 0o600]
    assert "needs --host" in cordon("provider", "create", "x", "--type", "generic", "--credential", "K=v", code=2).stderr
    cordon("provider", "delete", "gh")
    cordon("stop", "box")
    assert "no provider 'gh'" in box("true", code=125).stderr


@pytest.mark.parametrize("style, base, asked, path, header, value", [
    ("openai", "/api/v9", "/v1/chat/completions", "/api/v9/chat/completions", "Authorization", "Bearer real-key"),
    ("anthropic", "", "/v1/messages", "/v1/messages", "x-api-key", "real-key"),
])
def test_inference_gets_the_users_key_and_model_and_streams(cordon, plain, box, style, base, asked, path, header, value):
    bodies, arrived = [], threading.Event()

    def backend(handler):
        bodies.append(json.loads(b"".join(handler.pieces())))
        handler.reply_in_chunks(b"data: real-key\n" for wait in (0, PATIENCE) if arrived.wait(wait) or True)

    plain.routes[path] = backend
    request = ["-H", "Authorization: Bearer theirs", "-H", "OpenAI-Project: theirs", "-d", '{"model": "costly", "stream": true}', "https://inference.local" + asked]
    assert fetch(box, *request)[0] == 403
    cordon("provider", "create", "p", "--type", style, "--credential", "KEY=real-key", "--url", f"http://127.0.0.1:{plain.port}{base}")
    assert cordon.json("inference", "set", "--provider", "p", "--model", "chosen")["model"] == "chosen"
    client = box.spawn("curl", "-sN", *request)
    assert client.stdout.readline() == b"data: ********\n"
    arrived.set()
    assert client.wait() == 0 and bodies == [{"stream": True, "model": "chosen"}]
    assert plain.requests[0].headers[header] == value and "theirs" not in str(plain.requests[0].headers)
    assert fetch(box, "-d", "{}", "https://inference.local/v1/files")[0] == 403
    assert "denied" in cordon("exec", "security-sandbox", "--", "curl", "-s", *request, code=7).stderr
    cordon("inference", "delete")
    assert fetch(box, *request)[0] == 403 and len(plain.seen) == 1


@pytest.fixture
def proxy(serve):
    """Wants the password p@ss+, and takes every name to this machine."""
    def route(handler):
        if handler.headers["Proxy-Authorization"] != "Basic " + base64.b64encode(b"me:p@ss+").decode():
            return handler.reply("", 407)
        if handler.command != "CONNECT":
            return handler.describe()
        with socket.create_connection(("127.0.0.1", int(handler.path.split(":")[1]))) as far:
            handler.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            ends = {far: handler.connection, handler.connection: far}
            while data := (ready := select.select(ends, [], [])[0][0]).recv(65536):
                ends[ready].sendall(data)
        handler.close_connection = True

    server = serve(secure=False)
    server.routes[""] = route
    return server


@pytest.mark.parametrize("credentials", ["upstream_proxy = http://me:p%40ss+@{}", "upstream_proxy = http://{}\nproxy_credentials = command:echo me:p@ss+"])
def test_company_proxy_and_private_ca(cordon, origin, proxy, resolver, credentials):
    resolver.addresses.update({"direct.wild.test": "127.0.0.1", "sly.wild.test": "192.0.2.21"})
    sections = origin.policy("access = read-only", "port = 80", host="api.test *.wild.test", address="private = 127.0.0.1")
    box = cordon.create(sections + f"[egress raw]\nprotocol = tcp\nhost = other.test\nport = {origin.port}\n"
                        "[network]\nno_proxy = direct.wild.test\n" + credentials.format(f"127.0.0.1:{proxy.port}"))
    urls = [origin.url, "http://api.test/plain", f"https://other.test:{origin.port}", f"https://direct.wild.test:{origin.port}"]
    assert [fetch(box, url)[0] for url in urls] == [200] * 4
    assert fetch(box, "-d", "x", origin.url)[0] == fetch(box, "http://sly.wild.test")[0] == 403
    assert proxy.seen == [f"CONNECT api.test:{origin.port}", "GET http://api.test/plain", f"CONNECT other.test:{origin.port}"]
    assert "Proxy-Authorization" not in origin.requests[0].headers


def test_proxy_that_refuses_the_credentials_is_named(cordon, origin, proxy):
    box = cordon.create(origin.policy(address="") + f"[network]\nupstream_proxy = http://localhost:{proxy.port}")
    status, failure = fetch(box, origin.url)
    assert status == 502 and "answered 407" in failure["detail"]


def test_proxy_is_never_used_for_loopback_and_its_credentials_are_masked(cordon, plain, proxy):
    cordon("provider", "create", "p", "--type", "openai", "--credential", "KEY=none", "--url", f"http://127.0.0.1:{plain.port}")
    cordon("inference", "set", "--provider", "p", "--model", "m")
    box = cordon.create(f"[network]\nupstream_proxy = http://me:p%40ss+@127.0.0.1:{proxy.port}\n[egress a]\nhost = api.test\naccess = full")
    assert fetch(box, "-d", "{}", "https://inference.local/v1/responses")[1]["headers"]["Authorization"] == "Bearer none"
    assert proxy.seen == [] and fetch(box, "http://api.test")[1]["headers"]["Proxy-Authorization"] == "Basic " + "*" * 12
