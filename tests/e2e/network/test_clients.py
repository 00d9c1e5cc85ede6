"""Real clients work through egress with no flags or proxy settings."""

import json
import threading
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
