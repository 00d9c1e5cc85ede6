"""P7: the rule and the server see the same request, and what is ambiguous is refused."""

import re

import pytest

RAW = """
    import socket, sys
    s = socket.create_connection(("api.test", int(sys.argv[1])))
    s.sendall(sys.stdin.buffer.read()); s.shutdown(socket.SHUT_WR)
    try:
        while data := s.recv(65536): sys.stdout.buffer.write(data)
    except ConnectionResetError: print("RESET")
"""
HOST = "Host: api.test\r\n"


@pytest.fixture
def send(cordon, plain):
    box = cordon.create(plain.policy("access = read-only", "allow = POST /public/**", "deny = * /admin/**"))
    return lambda text: box.python(RAW, plain.port, input=text.encode("latin-1"), text=False).decode("latin-1")


def statuses(reply):
    return [int(code) for code in re.findall(r"HTTP/1.1 (\d+) ", reply)]


def test_path_is_judged_as_the_server_gets_it(send, plain):
    """With a deny rule about, a spelling that could mean any path is sent in its normal form."""
    cases = {
        "/a/./b/../%63?x=%2e%2e": "/a/c?x=%2e%2e",
        "//a///b/": "/a/b/",
        "/admin/../a": "/a",
        **{same: same for same in ["/a///b/", "/web/https://a.test/x", "/a%2fb%3f", "/%7ea", "/a%2f..b%5C.c",
                                   "/caf%c3%a9%ED%95%9C%E9", "/administrator"]},
        "http://api.test/absolute": "/absolute",
        **dict.fromkeys(["/admin", "/ADMIN/x", "//admin", "/a/../admin", "/a/%2e%2E/admin", "/%61dmin", "/admin;x=1/y",
                         "/admin%2fx", "/admin%5cx", "http://other.test/"], 403),
        **dict.fromkeys(["/../a", "/a/..;/admin", "/a\\..\\admin", "/a%00", "/a%zz", "/a#b", "*", "/a%2f..%2fadmin",
                         "/a%5Cb%2F..%2Fadmin", "/a/..%2Fadmin%2F%2F..%2Fa", "/a/b;%2Fc%2Fd/..%2F..%2Fadmin",
                         "/caf%ed%b3%83", "/caf\xed%B2%A9"], 400),
    }
    for target, expected in cases.items():
        plain.seen.clear()
        header = "" if target.startswith("http") else HOST
        reply = send(f"GET {target} HTTP/1.1\r\n{header}\r\n")
        wanted = ([200], ["GET " + expected]) if isinstance(expected, str) else ([expected], [])
        assert (statuses(reply), plain.seen) == wanted, target


def test_section_without_a_path_rule_changes_and_refuses_no_valid_path(cordon, plain):
    box = cordon.create(plain.policy("access = read-only"))
    targets = ["/b//k", "/a/../b", "/../a", "/a/..;/b", "/a%2f..%2fb", "/a%00", "/%7e%c3", "/a/%2e/b?x=%zz"]
    for target in [*targets, "/a#b"]:
        box.python(RAW, plain.port, input=f"GET {target} HTTP/1.1\r\n{HOST}\r\n")
    assert plain.seen == ["GET " + target for target in targets]


def test_ambiguous_framing_is_refused_and_ends_the_connection(send, plain):
    smuggled = f"0\r\n\r\nGET /smuggled HTTP/1.1\r\n{HOST}\r\n"
    for headers in [
        "Content-Length: 5\r\nTransfer-Encoding: chunked\r\n",
        "Content-Length: 5\r\nContent-Length: 5\r\n",
        "Content-Length: +5\r\n",
        "Content-Length: 5, 5\r\n",
        "Content-Length : 5\r\n",
        "Transfer-Encoding: gzip, chunked\r\n",
        "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked\r\n",
        "Transfer-Encoding: xchunked\r\n",
        "Transfer-Encoding:\r\n chunked\r\n",
        "A: b\nContent-Length: 5\r\n",
        "A: b\rContent-Length: 5\r\n",
        "A: b\0c\r\n",
        HOST,
    ]:
        assert statuses(send(f"POST /public HTTP/1.1\r\n{HOST}{headers}\r\n{smuggled}")) == [400], headers
    for head in ("GET / HTTP/1.1\r\n", "GET /\r\n", f"GET / HTTP/2.0\r\n{HOST}", "POST /public HTTP/1.0\r\nTransfer-Encoding: chunked\r\n"):
        assert statuses(send(head + "\r\n")) == [400], head
    assert statuses(send("GET / HTTP/1.1\r\n\r\n" + f"GET / HTTP/1.1\r\n{HOST}\r\n" * 2)) == [400]
    assert plain.seen == []
    assert statuses(send(f"POST /public HTTP/1.1\r\n{HOST}Content-Length: 5\r\n\r\n{smuggled}")) == [200, 200]


def test_every_request_on_a_connection_is_judged(send, plain):
    requests = [f"GET /one HTTP/1.1\r\n{HOST}\r\n", f"DELETE /two HTTP/1.1\r\n{HOST}\r\n",
                "GET /three HTTP/1.1\r\nHost: other.test\r\n\r\n", f"GET /four HTTP/1.1\r\n{HOST}\r\n"]
    assert statuses(send("".join(requests))) == [200, 403, 403, 200] and plain.seen == ["GET /one", "GET /four"]


def test_connection_to_a_server_is_reused_only_under_a_section_that_allows_its_address(cordon, plain):
    elsewhere = f"[egress b]\nhost = api.test\nport = {plain.port}\naddress = 127.0.0.2\nallow = GET /b"
    requests = "".join(f"GET {path} HTTP/1.1\r\n{HOST}\r\n" for path in ("/a", "/b", "/a"))
    reply = cordon.create(plain.policy("allow = GET /a") + elsewhere).python(RAW, plain.port, input=requests)
    assert (statuses(reply), plain.seen, plain.connections) == ([200, 502, 200], ["GET /a"] * 2, 1)


def test_requests_trailers_do_not_reach_the_server(send, plain):
    def route(handler):
        handler.reply(b"".join(iter(handler.rfile.readline, b"\r\n")))

    plain.routes["/public"] = route
    reply = send(f"POST /public HTTP/1.1\r\n{HOST}Transfer-Encoding: chunked\r\n\r\n2\r\nab\r\n0\r\nX-Late: 1\r\n\r\n")
    assert reply.endswith("\r\n\r\n2\r\nab\r\n0\r\n")


def test_message_is_written_anew(send, plain):
    reply = send(f"POST /public HTTP/1.1\r\n{HOST}Connection: Host, X-Hop\r\nX-Hop: 1\r\nX-Empty:\r\nX-Kept:  a b \r\n"
                 "Transfer_Encoding: x\r\nUpgrade: h2c\r\nTransfer-Encoding: Chunked\r\n\r\n2;ext=1\r\nab\r\n0\r\nX-Late: 1\r\n\r\n")
    assert '"size": 2' in reply
    assert dict(plain.requests[0].headers) == {"Host": f"api.test:{plain.port}", "X-Empty": "", "X-Kept": "a b",
                                               "Transfer-Encoding": "chunked"}


@pytest.mark.parametrize("head, status", [
    ("POST /public HTTP/1.1\r\nX-HTTP-Method-Override: GET\r\n", 200),
    ("POST /public HTTP/1.1\r\nX-HTTP-Method-Override: DELETE\r\n", 403),
    ("GET /x HTTP/1.1\r\nx_method_override: put\r\n", 403),
    ("GET /x HTTP/1.1\r\nUpgrade: websocket\r\nConnection: upgrade\r\n", 403),
    ("CONNECT api.test:22 HTTP/1.1\r\n", 400),
])
def test_no_header_turns_a_request_into_another(send, plain, head, status):
    assert statuses(send(f"{head}{HOST}\r\n")) == [status] and len(plain.seen) == (status == 200)


def test_limits_on_the_head(send, plain):
    def head(fields, size=0):
        text = f"DELETE / HTTP/1.1\r\n{HOST}" + "A: b\r\n" * (fields - 2) + "Pad: \r\n\r\n"
        return text.replace("Pad: ", "Pad: " + "x" * max(0, size - len(text)))

    assert [statuses(send(text)) for text in (head(200), head(201), head(2, 65536), head(2, 65537))] == [[403], [431]] * 2


def test_client_that_sends_a_large_denied_body_still_hears_why(send):
    assert statuses(send(f"PUT /x HTTP/1.1\r\n{HOST}Content-Length: 20000000\r\n\r\n" + "x" * 20000000)) == [403]


def answer_with(plain, text):
    def route(handler):
        handler.wfile.write(text.encode())
        handler.close_connection = True
    plain.routes["/"] = route


@pytest.mark.parametrize("response, ending", [
    ("HTTP/1.0 200 OK\r\n\r\nuntil close", "b\r\nuntil close\r\n0\r\n\r\n"),
    ("HTTP/1.1 103 Hints\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nokHTTP/1.1 200 Extra\r\n\r\n", "\r\n\r\nok"),
    ("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\nSum: 1\r\n\r\n", "a\r\n0\r\nSum: 1\r\n\r\n"),
    ("HTTP/1.1 304 Same\r\nContent-Length: 9\r\n\r\n", "Content-Length: 9\r\n\r\n"),
])
def test_unusual_response_is_passed_on(send, plain, response, ending):
    answer_with(plain, response)
    reply = send(f"GET / HTTP/1.1\r\n{HOST}\r\n")
    assert len(statuses(reply)) == 1 and reply.endswith(ending)


@pytest.mark.parametrize("response", [
    "", "not http\r\n\r\n",
    "HTTP/1.1 101 Switching\r\nUpgrade: raw\r\nConnection: upgrade\r\n\r\n",
    "HTTP/1.1 200 OK\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
])
def test_bad_response_is_a_502(send, plain, response):
    answer_with(plain, response)
    assert statuses(send(f"GET / HTTP/1.1\r\n{HOST}\r\n")) == [502]


@pytest.mark.parametrize("version", ["--http1.0", "--http1.1"])
@pytest.mark.parametrize("framing", ["Content-Length: 9\r\n\r\nhalf", "Transfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n"])
def test_cut_response_never_looks_whole(cordon, plain, version, framing):
    box = cordon.create(plain.policy())
    assert box("curl", "-sf", version, plain.url).stdout.endswith("}")
    answer_with(plain, "HTTP/1.1 200 OK\r\n" + framing)
    assert box("curl", "-sf", version, plain.url, code=None).returncode != 0


def test_server_that_closes_after_each_response_is_dialled_again(send, plain):
    answer_with(plain, "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
    assert statuses(send(f"GET / HTTP/1.1\r\n{HOST}\r\n" * 20)) == [200] * 20


@pytest.mark.parametrize("line, times", [
    ("DELETE /drop HTTP/1.1", 2), ("POST /drop HTTP/1.1", 1), ("LOCK /drop HTTP/1.1", 1),
    ("GET /drop HTTP/1.1\r\nX-HTTP-Method-Override: POST", 1),
])
def test_only_an_idempotent_request_is_sent_again(cordon, plain, line, times):
    plain.routes["/drop"] = lambda handler: setattr(handler, "close_connection", True)
    reply = cordon.create(plain.policy()).python(RAW, plain.port, input=f"GET / HTTP/1.1\r\n{HOST}\r\n{line}\r\n{HOST}\r\n")
    assert (statuses(reply), len(plain.seen)) == ([200, 502], 1 + times)
