"""testssl, which is too slow for tests/e2e/network/test_scans.py."""

import json
import subprocess


def test_testssl_finds_the_same_inside_and_outside(cordon, serve, resolver):
    origin = serve()
    resolver.addresses["api.test"] = "127.0.0.1"
    scan = lambda report: ["testssl", "--quiet", "--protocols", "--server-preference", "--jsonfile", report, f"api.test:{origin.port}"]
    findings = lambda text: {row["id"]: row["finding"] for row in json.loads(text) if row["id"] != "scanTime"}
    box = cordon.create(f"[policy]\nextends = security\n[egress scope]\nhost = api.test\nport = {origin.port}\nprotocol = tcp\naddress = 127.0.0.1\n")
    box(*scan("report.json"), timeout=300)
    subprocess.run(scan("report.json"), cwd=cordon.home, check=True, capture_output=True)
    inside = findings((box.workspace / "report.json").read_text())
    assert inside == findings((cordon.home / "report.json").read_text()) and inside["TLS1_3"].startswith("offered")
