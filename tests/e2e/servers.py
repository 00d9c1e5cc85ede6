"""The servers that stand for the outside world. All listen on the tests' own loopback."""

import copy
import hashlib
import json
import socket
import socketserver
import ssl
import struct
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

NAMES = ["api.test", "other.test", "*.wild.test", "github.com", "api.github.com", "pypi.org", "files.pythonhosted.org",
         "registry.npmjs.org"]


class Authority:
    """A private CA, and one certificate from it for the hosts and 127.0.0.1."""

    def __init__(self, folder, hosts=NAMES):
        self.root, self.key, self.certificate = folder / "ca.pem", folder / "key.pem", folder / "leaf.pem"
        new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2".split()
        names = ",".join(["DNS:" + name for name in hosts] + ["IP:127.0.0.1"])
        for arguments in (
            ["-subj", "/CN=Test CA", "-keyout", folder / "ca.key", "-out", self.root],
            ["-subj", "/CN=api.test", "-keyout", self.key, "-out", self.certificate, "-CA", self.root,
             "-CAkey", folder / "ca.key", "-addext", "subjectAltName=" + names,
             "-addext", "basicConstraints=CA:FALSE"],
        ):
            subprocess.run(new + arguments, check=True, capture_output=True)

    def context(self):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.certificate, self.key)
        return context


def serve_in_background(server):
    server.daemon_threads = True
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __getattr__(self, name):
        if name.startswith("do_"):
            return self.serve
        raise AttributeError(name)

    def log_message(self, *arguments):
        pass

    def pieces(self):
        if self.headers["Transfer-Encoding"] == "chunked":
            while size := int(self.rfile.readline(), 16):
                yield self.rfile.read(size)
                self.rfile.readline()
            while self.rfile.readline().strip():
                pass
        left = int(self.headers["Content-Length"] or 0)
        while left and (piece := self.rfile.read(min(left, 1 << 20))):
            left -= len(piece)
            yield piece

    def reply(self, body, status=200, **headers):
        body = body.encode() if isinstance(body, str) else body
        self.send_response(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def reply_in_chunks(self, chunks):
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for chunk in chunks:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")

    def describe(self):
        digest, size = hashlib.sha256(), 0
        for piece in self.pieces():
            digest.update(piece)
            size += len(piece)
        self.reply(json.dumps({"method": self.command, "path": self.path, "size": size,
                               "sha256": digest.hexdigest(), "headers": dict(self.headers)}))

    def serve(self):
        self.server.requests.append(copy.copy(self))  # the next on this connection overwrites it
        self.server.seen.append(f"{self.command} {self.path}")
        path = urlsplit(self.path).path
        routes = [route for prefix, route in self.server.routes.items() if path.startswith(prefix)]
        (routes[0] if routes else Handler.describe)(self)


class Origin(ThreadingHTTPServer):
    """Answers with a description of the request, or by `routes`, which maps prefixes to functions."""

    request_queue_size = 1024

    def __init__(self, authority, secure=True, port=0):
        super().__init__(("127.0.0.1", port), Handler)
        self.authority, self.port = authority, self.server_address[1]
        self.tls = authority.context() if secure else None
        self.requests, self.seen, self.routes, self.connections = [], [], {}, 0
        self.url = f"{'https' if secure else 'http'}://api.test:{self.port}"
        serve_in_background(self)

    def server_bind(self):
        socketserver.TCPServer.server_bind(self)  # HTTPServer's would look its own name up

    def finish_request(self, request, address):
        self.connections += 1
        with self.tls.wrap_socket(request, server_side=True) if self.tls else request as stream:
            super().finish_request(stream, address)

    def handle_error(self, request, address):
        pass  # the tests break connections on purpose

    def close(self):
        self.shutdown()
        self.socket.close()

    def policy(self, *rules, host="api.test", address="address = 127.0.0.1"):
        return "\n".join(["[network]", f"ca = {self.authority.root}", "[egress api]", f"host = {host}",
                          f"port = {self.port}", address, *(rules or ["access = full"]), ""])


class Resolver(socketserver.ThreadingUDPServer):
    """The host's DNS server, which keeps every name that it is `asked`.

    `addresses` maps a name to its addresses, with spaces between, and `records` a name and a type to bytes.
    """

    def __init__(self, address="127.0.0.1"):
        super().__init__((address, 53), None)
        self.addresses, self.records, self.asked = {}, {}, []
        serve_in_background(self)

    def finish_request(self, request, client):
        query, channel = request
        labels, at = [], 12
        while query[at]:
            labels.append(query[at + 1:at + 1 + query[at]].decode())
            at += 1 + query[at]
        name, (kind,) = ".".join(labels), struct.unpack_from("!H", query, at + 1)
        self.asked.append(name)
        found = [socket.inet_pton(socket.AF_INET6 if kind == 28 else socket.AF_INET, address)
                 for address in self.addresses.get(name, "").split() if kind == (28 if ":" in address else 1)]
        found += [self.records[name, kind]] if (name, kind) in self.records else []
        exists = name in self.addresses or name in dict(self.records.keys())
        answers = b"".join(struct.pack("!HHHIH", 0xC00C, kind, 1, 0, len(data)) + data for data in found)
        header = struct.pack("!5H", 0x8180 if exists else 0x8183, 1, len(found), 0, 0)
        channel.sendto(query[:2] + header + query[12:at + 5] + answers, client)
