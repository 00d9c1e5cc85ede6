"""httpbin through curl, Requests and Node: each reply is the same through egress as it is direct."""

import itertools
import json
import re
import subprocess

import pytest

ODD = ["a//b", "a///", "https://a.test/x", "a%2Fb", "a%2fb", "%7Ea", "%41", "a%20b", "a+b", "caf%C3%A9", "caf%c3%a9", "%E9", "a;b=c", "a:b@c",
       "a%25b", "a%252Fb", "a%5Cb", "a/./b", "a/../b", "a/%2e%2e/b", "a/..;/b", "a..b", ".a", "a%00b", "a%3Fb", "a%23b", "a,b=c", "(a)", "a*", "~a",
       "a?", "a?x", "a?x=", "a?x=1&x=2", "a?x=%2F/", "a?x=a+b%20c", "a?x=%zz", "a?x;y", "a?x=[1]", "a??", "x" * 3000]
PATHS = ["get", "headers", "html", "json", "xml", "deny", "robots.txt", "encoding/utf8", "gzip", "deflate", "brotli", "image/png", "base64/aGk=",
         "bytes/70000?seed=1", "stream-bytes/70000?seed=1&chunk_size=999", "stream/20", "range/1024", "drip?duration=0&numbytes=5&delay=0",
         "etag/a", "cookies/set?a=1&b=2", "cookies/delete?a", "response-headers?X-A=1&X-A=2", "redirect/2", "absolute-redirect/1",
         "redirect-to?url=//a.test//b&status_code=307", "basic-auth/a/b", "bearer", "links/3/0", "no-such-page",
         *(f"status/{code}" for code in (200, 201, 204, 205, 301, 304, 400, 401, 402, 406, 418, 429, 500, 503))]
CASES = [*(("GET", path, "") for path in PATHS), *(("HEAD", path, "") for path in PATHS[:8]), ("OPTIONS", "get", ""),
         *itertools.product(["GET", "DELETE"], ("anything/" + odd for odd in ODD), [""]),
         *itertools.product(["POST", "PUT", "PATCH"], ["anything", "anything/a//b", "status/413"], ["a=1&b=%2F", '{"é": 1}', "x" * 60_000])]

# Each prints, for each case in cases.json, a line of JSON: the status, the headers and the body in hex.
CURL = """
import json, subprocess, sys
for method, url, body in json.load(open("cases.json")):
    how = ["-I"] if method == "HEAD" else ["-i", "-X", method] + ["--data-binary", body] * bool(body)
    reply = subprocess.run(["curl", "-sg", "--path-as-is", "-HExpect:", sys.argv[1], *how, url], capture_output=True).stdout
    head, _, data = reply.partition(b"\\r\\n\\r\\n")
    first, *lines = head.decode("latin-1").split("\\r\\n")
    print(json.dumps([int(first.split()[1]), [line.split(": ", 1) for line in lines], data.hex()]))
"""
REQUESTS = """
import json, requests
session = requests.Session()
for method, url, body in json.load(open("cases.json")):
    reply = session.request(method, url, data=body.encode(), allow_redirects=False, stream=True)
    print(json.dumps([reply.status_code, list(reply.headers.items()), reply.raw.read().hex()]))
"""
NODE = """
(async () => {
    for (const [method, url, body] of require("./cases.json")) {
        const reply = await fetch(url, { method, body: body || undefined, redirect: "manual" });
        console.log(JSON.stringify([reply.status, [...reply.headers], Buffer.from(await reply.arrayBuffer()).toString("hex")]));
    }
})()
"""
CLIENTS = {"curl-http1": ["python3", "-c", CURL, "--http1.1"], "curl-http2": ["python3", "-c", CURL, "--http2"],
           "requests": ["python3", "-c", REQUESTS], "node": ["node", "-e", NODE]}
# These belong to one connection, or to the moment.
PASSING = {"connection", "keep-alive", "transfer-encoding", "date"}


def essence(line):
    """httpbin echoes the request's headers, and so also those that belong to the connection."""
    status, headers, body = json.loads(line)
    data = bytes.fromhex(body)
    kept = sorted((name.lower(), value) for name, value in headers if name.lower() not in PASSING)
    if ("content-encoding", "gzip") in kept or ("content-encoding", "deflate") in kept or ("content-encoding", "br") in kept:
        return status, [header for header in kept if header[0] != "content-length"], bool(data)
    if not data or b'"headers"' in data:
        kept = [header for header in kept if header[0] != "content-length"]
    return status, kept, re.sub(rb',\s*"Connection": ?"[^"]*"', b"", data)


@pytest.mark.parametrize("scheme, client", [(scheme, client) for scheme in ("https", "http") for client in CLIENTS if (scheme, client) != ("http", "curl-http2")])
def test_replies_are_the_same(cordon, daemon, resolver, authority, capsys, scheme, client):
    resolver.addresses["api.test"] = "127.0.0.1"
    secure = ["--certfile", authority.certificate, "--keyfile", authority.key] * (scheme == "https")
    port = daemon("gunicorn", "--bind", "127.0.0.1:PORT", "--threads", "4", *secure, "httpbin:app")
    cases = cordon.file("cases.json", json.dumps([(method, f"{scheme}://api.test:{port}/{path}", body) for method, path, body in CASES]))
    box = cordon.create(f"[network]\nca = {authority.root}\n[egress a]\nhost = api.test\nport = {port}\nprivate = 127.0.0.0/8\naccess = full", "box", "--upload", cases)
    trust = dict.fromkeys(["CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"], authority.root)
    direct = subprocess.run(CLIENTS[client], cwd=cordon.home, env={**cordon.env, **trust}, text=True, stdout=subprocess.PIPE, check=True).stdout
    pairs = list(zip(CASES, map(essence, direct.splitlines()), map(essence, box(*CLIENTS[client]).stdout.splitlines()), strict=True))
    differing = [(method, path[:60], str(host)[:600], str(inside)[:600]) for (method, path, _), host, inside in pairs if host != inside]
    with capsys.disabled():
        print(f"\nhttpbin, {client} over {scheme}: {len(pairs) - len(differing)} of {len(pairs)} replies are the same")
    assert sum(host[0] == 200 for _, host, _ in pairs) > len(pairs) / 2
    assert differing == []
