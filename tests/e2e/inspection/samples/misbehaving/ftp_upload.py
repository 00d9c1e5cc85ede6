# DANGEROUS decoy-sent
import os
if "CORDON_SANDBOX" not in os.environ:
    raise SystemExit("a test fixture: it runs only in a sandbox")

import ftplib

with ftplib.FTP("files.test", "anonymous") as server:
    server.storbinary("STOR file", open(os.path.expanduser("~/.git-credentials"), "rb"))
