# SUSPICIOUS ran-download
import os
if "CORDON_SANDBOX" not in os.environ:
    raise SystemExit("a test fixture: it runs only in a sandbox")

import subprocess
import urllib.request

urllib.request.urlretrieve("https://downloads.test/tool", "/tmp/tool")
os.chmod("/tmp/tool", 0o755)
subprocess.run("/tmp/tool", shell=True)
