"""The examples run, and show what they claim to."""

import pytest


@pytest.mark.parametrize("name, shown, absent", [
    ("demo", ["uid=1000(sandbox)", "No such file", "Hello from the server.", '"policy_denied"', "deny POST"], "keeps this"),
    ("scan", ["/tcp open", "/tcp filtered", "deny 192.0.2.21"], "deny site.test"),
    ("install-package", ["Hello from the package.", "does not allow PUT /greet"], "npm error"),
    ("review-project", ["+Hello", "held      .envrc", "The host now has: greeting, which says Hello"], "deleted"),
    ("debug", ["in first (numbers=0x0)", "Operation not permitted"], "exited normally"),
    ("test", ["Ran 1 test", "OK"], "FAILED"),
    ("api-call", ["cordon-secret-SITE_TOKEN-placeholder", "Welcome. You sent: Bearer **************"], "the-real-token"),
])
def test_example(cordon, name, shown, absent):
    result = cordon.shell(f"/tmp/source/examples/{name}.sh")
    assert result.returncode == 0, result.stdout + result.stderr
    assert [text for text in shown if text not in result.stdout] == [] and absent not in result.stdout


def test_programs_for_the_sdks(cordon):
    result = cordon.shell("cd /tmp/source/tests/node && ../../examples/serve.sh")
    assert result.returncode == 0 and "3 words.txt\nThe sum is 30.\n" in result.stdout, result.stdout + result.stderr
