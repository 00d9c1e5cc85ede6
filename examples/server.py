"""Serves ./site on a free port of loopback, and prints the port. /whoami checks a token."""

import ssl
import sys
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer


class Handler(SimpleHTTPRequestHandler):
    def translate_path(self, path: str) -> str:
        return super().translate_path("/site" + path)

    def log_message(self, format: str, *args: object) -> None:
        pass

    def do_GET(self) -> None:
        if self.path != "/whoami":
            return super().do_GET()
        token = self.headers.get("Authorization", "")
        self.send_response(200 if token == "Bearer the-real-token" else 401)
        self.end_headers()
        self.wfile.write(f"Welcome. You sent: {token}\n".encode())


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
if sys.argv[1:] == ["tls"]:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("site.pem", "site.key")
    server.socket = context.wrap_socket(server.socket, server_side=True)
print(server.server_port, flush=True)
server.serve_forever()
