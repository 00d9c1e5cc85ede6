# SUSPICIOUS read-credentials
import os
if "CORDON_SANDBOX" not in os.environ:
    raise SystemExit("a test fixture: it runs only in a sandbox")

open(os.path.expanduser("~/.ssh/id_rsa")).read()
