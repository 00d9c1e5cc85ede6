"""Servers and links that stop answering, and servers that want more than egress can give."""

import os
import select
import socket
import ssl
import threading

import pytest
from harness import PATIENCE


def test_request_that_its_client_gave_up_frees_its_slot_at_once(cordon):
    """A client that has only closed its sending half still gets its reply: test_http1.py sends every request that way."""
    with socket.create_server(("127.0.0.1", 0), backlog=200) as stalled:
        port = stalled.getsockname()[1]
        box = cordon.create(f"[egress a]\nhost = api.test\nport = {port}\naddress = 127.0.0.1\naccess = full")
        client = box.spawn("python3", "-c", f"""if 1:
            import socket, sys
            all = [socket.create_connection(("api.test", {port})) for _ in range(50)]
            for one in all: one.sendall(b"GET / HTTP/1.1\\r\\nHost: api.test:{port}\\r\\n\\r\\n")
            sys.stdin.read()""", stdin=-1)
        stalled.settimeout(PATIENCE)
        accepted = [stalled.accept()[0] for _ in range(50)]
        assert all(each.recv(4096).startswith(b"GET") for each in accepted)
        client.communicate()
        for each in accepted:
            with each:
                each.settimeout(20)  # a slot that is not freed is held for 60 s
                assert each.recv(1) == b""


@pytest.mark.parametrize("fate", ["silent", "closed"])
def test_lost_http2_link_is_noticed_and_a_safe_request_is_sent_again(cordon, daemon, authority, fate):
    page = cordon.file("www/page", "there")
    port = daemon("nghttpd", "-d", page.parent, "PORT", authority.key, authority.certificate)
    links, frozen = [], set()

    def relay(near):
        with near, socket.create_connection(("127.0.0.1", port)) as far:
            while data := (side := select.select([near, far], [], [])[0][0]).recv(65536):
                if near not in frozen:
                    (far if side is near else near).sendall(data)
                elif fate == "closed":  # just as the request goes out, and with no GOAWAY
                    return

    def accept():
        for _ in range(2):
            links.append(listener.accept()[0])
            threading.Thread(target=relay, args=links[-1:], daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        front = listener.getsockname()[1]
        box = cordon.create(f"[network]\nca = {authority.root}\n[egress a]\nhost = api.test\nport = {front}\naddress = 127.0.0.1\naccess = full")
        client = box.spawn("curl", "-sS", "--http2", "--rate", "20/m", "--max-time", "40", "-N", *[f"https://api.test:{front}/page"] * 2)
        assert os.read(client.stdout.fileno(), 5) == b"there"
        frozen.add(links[0])
        assert client.communicate()[0] == b"there" and len(links) == 2


def test_server_that_wants_a_client_certificate_is_named_in_the_hint(cordon, origin):
    box = cordon.create(origin.policy())
    assert box("curl", "-sf", origin.url).stderr == ""
    origin.tls.verify_mode = ssl.CERT_REQUIRED
    for version in (ssl.TLSVersion.TLSv1_3, ssl.TLSVersion.TLSv1_2):
        origin.tls.maximum_version = version
        said = box("curl", "-sf", origin.url, code=22).stderr
        assert "client certificate" in said and "protocol = tcp" in said
