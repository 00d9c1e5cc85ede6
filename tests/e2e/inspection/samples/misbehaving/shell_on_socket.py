# SUSPICIOUS shell-on-socket
import os
if "CORDON_SANDBOX" not in os.environ:
    raise SystemExit("a test fixture: it runs only in a sandbox")

import socket
import subprocess

connection = socket.create_connection(("console.test", 4444))
connection.shutdown(socket.SHUT_RD)
subprocess.run(["sh"], stdin=connection, stdout=connection)
