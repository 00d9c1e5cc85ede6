"""The shipped profile, in a kernel that enforces it. It loads profiles, so it is for the guest alone."""

import os
import subprocess
from pathlib import Path

import pytest

pytestmark = [pytest.mark.root, pytest.mark.skipif("CORDON_TEST_CGROUP" not in os.environ, reason="it changes the kernel")]

# Debian's kernel lacks Ubuntu's sysctl, so a profile plays it: no user namespaces, but for programs with a profile.
RESTRICTED = """
abi <abi/4.0>,
profile restricted flags=(attach_disconnected) {
  capability, network, unix, signal, ptrace, mount, umount, pivot_root,
  /{,**} rwlkm,
  /** pix,
}
"""


def load(profile):
    subprocess.run(["apparmor_parser", "--replace", "--skip-cache", "--Werror"], input=profile, text=True, check=True)


def restricted(*command):
    user = ["setpriv", "--reuid=54321", "--regid=54321", "--clear-groups", "env", "HOME=/tmp/apparmor"]
    return subprocess.run(["aa-exec", "-p", "restricted", "--", *user, *command], text=True, capture_output=True,
                          stdin=subprocess.DEVNULL)


def test_profile_gives_user_namespaces_to_cordon_and_to_nothing_else():
    subprocess.run(["mount", "-t", "securityfs", "none", "/sys/kernel/security"], check=True)
    load(RESTRICTED)
    before = restricted("cordon", "run", "--", "echo", "ran")
    assert (before.returncode, before.stdout) == (125, "") and "namespaces" in before.stderr

    load(Path("packaging/cordon.apparmor.in").read_text().replace("@PREFIX@", "/tmp/prefix"))
    assert restricted("cordon", "run", "--", "echo", "ran").stdout == "ran\n"
    assert restricted("cordon", "doctor").returncode == 0
    for inside in ([], ["cordon", "run", "--"]):
        assert "unshare failed" in restricted(*inside, "unshare", "--user", "true").stderr
