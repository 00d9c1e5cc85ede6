"""Real clients work through the door with no flags or proxy settings."""

import base64
import hashlib
import io
import json
import os
import subprocess
import tarfile
import threading
import zipfile
from pathlib import Path

import pytest
from harness import PATIENCE

JAVA = """
import java.net.URI;
import java.net.http.*;
class Get {
    public static void main(String[] a) throws Exception {
        var request = HttpRequest.newBuilder(URI.create(a[0])).build();
        System.out.println(HttpClient.newHttpClient().send(request, HttpResponse.BodyHandlers.ofString()).body());
    }
}
"""


@pytest.mark.parametrize("secure", [True, False])
@pytest.mark.parametrize("argv", [
    ["curl", "-sf"],
    ["wget", "-qO-"],
    ["python3", "-c", "import sys, urllib.request as u; print(u.urlopen(sys.argv[1]).read().decode())"],
    ["node", "-e", "fetch(process.argv[1]).then(r => r.text()).then(console.log)"],
    ["java", "Get.java"],
], ids=lambda argv: argv[0])
def test_client_fetches(cordon, serve, argv, secure):
    origin = serve(secure=secure)
    box = cordon.create(origin.policy("access = read-only"))
    box.write("Get.java", JAVA)
    assert json.loads(box(*argv, origin.url + "/a?b=c").stdout)["path"] == "/a?b=c"
    assert box.logs(kind="http", decision="allow", host="api.test", port=origin.port, method="GET", path="/a")


def test_strict_verifiers_accept_the_certificate_and_each_sandbox_has_its_own_ca(cordon, origin):
    box = cordon.create(origin.policy())
    box.sh(f"openssl s_client -x509_strict -verify_return_error -verify_hostname api.test -connect api.test:{origin.port}")
    read_ca = "cat /etc/ssl/certs/cordon-ca.pem; ! grep -r PRIVATE /etc/ssl/certs"
    assert box.sh(read_ca) != cordon.create(origin.policy(), "other").sh(read_ca)


def git_backend(root):
    def route(handler):
        path, _, query = handler.path.partition("?")
        env = {**os.environ, "GIT_PROJECT_ROOT": root, "GIT_HTTP_EXPORT_ALL": "1", "REMOTE_USER": "tester",
               "REQUEST_METHOD": handler.command, "PATH_INFO": path, "QUERY_STRING": query,
               "CONTENT_TYPE": handler.headers["Content-Type"] or ""}
        output = subprocess.run(["git", "http-backend"], env=env, input=b"".join(handler.pieces()), capture_output=True).stdout
        head, _, body = output.partition(b"\r\n\r\n")
        handler.reply(body, **dict(line.split(": ", 1) for line in head.decode().split("\r\n")))
    return route


def test_git_clones_under_read_only_rules_and_pushes_only_under_wider_ones(cordon, origin):
    commit = "git -c user.name=T -c user.email=t@example.test commit -q --allow-empty -m"
    cordon.shell(f"git init -q work && cd work && {commit} first && git clone -q --bare . ../repo.git")
    origin.routes["/repo.git"] = git_backend(cordon.home)
    script = f"git clone -q {origin.url}/repo.git && cd repo && git log --format=%s && {commit} second && git push -q"
    reader = cordon.create(origin.policy("allow = GET /*/info/refs?service=git-upload-pack", "allow = POST /*/git-upload-pack"))
    refused = reader("sh", "-c", script, code=128)
    assert refused.stdout == "first\n" and "403" in refused.stderr
    assert not [request for request in origin.seen if "receive-pack" in request]
    cordon.create(origin.policy("access = read-write"), "writer").sh(script)
    assert cordon.shell("git -C repo.git log -1 --format=%s").stdout == "second\n"


def test_pip_installs(cordon, origin):
    wheel, name = io.BytesIO(), "demo-1.0-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("demo.py", "print('installed')")
        archive.writestr("demo-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: demo\nVersion: 1.0\n")
        archive.writestr("demo-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr("demo-1.0.dist-info/RECORD", "")
    origin.routes["/simple/demo"] = lambda h: h.reply(f'<a href="/files/{name}">{name}</a>', Content_Type="text/html")
    origin.routes["/files/"] = lambda h: h.reply(wheel.getvalue())
    box = cordon.create(origin.policy("access = read-only"))
    assert box.sh(f"python3 -m pip install -q -t . -i {origin.url}/simple demo; python3 -m demo") == "installed\n"


def test_npm_installs_a_scoped_package(cordon, origin):
    package, packed = {"name": "@scope/pkg", "version": "1.0.0"}, io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        for name, text in (("package.json", json.dumps(package)), ("index.js", "console.log('installed')")):
            member = tarfile.TarInfo("package/" + name)
            member.size = len(text)
            tar.addfile(member, io.BytesIO(text.encode()))
    integrity = "sha512-" + base64.b64encode(hashlib.sha512(packed.getvalue()).digest()).decode()
    version = {**package, "dist": {"tarball": origin.url + "/pkg.tgz", "integrity": integrity}}
    index = {"name": package["name"], "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
    origin.routes["/@scope%2fpkg"] = lambda h: h.reply(json.dumps(index), Content_Type="application/json")
    origin.routes["/pkg.tgz"] = lambda h: h.reply(packed.getvalue())
    box = cordon.create(origin.policy("access = read-only"))
    assert box.sh(f"npm install -s --registry {origin.url} @scope/pkg; node -r @scope/pkg -e ''") == "installed\n"
    assert "GET /@scope%2fpkg" in origin.seen


def test_each_server_sent_event_arrives_before_the_next_is_sent(cordon, origin):
    arrived = threading.Semaphore(0)

    def events():
        for number in range(3):
            yield b"data: %d\n" % number
            assert arrived.acquire(timeout=PATIENCE)

    origin.routes["/events"] = lambda handler: handler.reply_in_chunks(events())
    client = cordon.create(origin.policy()).spawn("curl", "-sN", origin.url + "/events")
    for number in range(3):
        assert client.stdout.readline() == b"data: %d\n" % number
        arrived.release()
    assert client.wait() == 0


@pytest.mark.parametrize("version", ["--http1.1", "--http2"])
def test_chunked_sized_and_empty_replies_share_one_connection(cordon, origin, version):
    origin.routes["/chunked"] = lambda handler: handler.reply_in_chunks([b"a", b"b"])
    origin.routes["/sized"] = lambda handler: handler.reply("c")
    origin.routes["/empty"] = lambda handler: handler.reply("", 204)
    urls = [origin.url + path for path in ("/chunked", "/sized", "/empty", "/chunked")]
    box = cordon.create(origin.policy())
    assert box("curl", version, "-sw", "%{num_connects} ", *urls).stdout == "ab1 c0 0 ab0 " and origin.connections == 1
    assert "content-length: 1\n" in box("curl", version, "-sI", urls[1], urls[1]).stdout.lower()


def test_expect_continue_is_answered_by_the_server_or_by_the_denial(cordon, origin):
    box = cordon.create(origin.policy("allow = POST /yes"))
    curl = ["curl", "-si", "--http1.1", "-H", "Expect: 100-continue", "--expect100-timeout", "600", "-d", "body"]
    allowed = box(*curl, origin.url + "/yes").stdout
    assert allowed.startswith("HTTP/1.1 100 Continue") and '"size": 4' in allowed
    assert box(*curl, origin.url + "/no").stdout.startswith("HTTP/1.1 403")


def test_a_gibibyte_goes_up_and_a_slow_reader_holds_a_download_back_in_constant_memory(cordon, origin, is_sanitized):
    origin.routes["/down"] = lambda handler: handler.reply_in_chunks(bytes(1 << 20) for _ in range(256))
    box = cordon.create(origin.policy())
    assert json.loads(box.sh(f"head -c 1G /dev/zero | curl -sfT - {origin.url}/up"))["size"] == 1 << 30
    assert box.sh(f"curl -s {origin.url}/down | (sleep 1; wc -c)") == f"{256 << 20}\n"
    status = Path(f"/proc/{box.child_of_keeper('egress')}/status").read_text()
    assert is_sanitized or int(status.split("VmHWM:")[1].split()[0]) < 24 * 1024  # ASan keeps what is freed


@pytest.mark.parametrize("host", ["localhost", "127.0.0.2", "[::1]", "app.localhost", "box", "0.0.0.0"])
def test_server_and_client_on_the_sandboxs_localhost_need_no_rule(box, host):
    assert box.python("""
        import socket, sys
        server = socket.create_server(("::", 8080), family=socket.AF_INET6, dualstack_ipv6=True)
        socket.create_connection((sys.argv[1].strip("[]"), 8080)).send(b"hi")
        print(server.accept()[0].recv(2))
    """, host) == "b'hi'\n"
    assert box.logs(kind="connect") == []
