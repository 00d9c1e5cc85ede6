"""--on-timeout delete: the timer follows the policy, waits for work and review, and leaves word."""

import subprocess
import time

import pytest
from harness import eventually
from repositories import make_repository

LIFETIME = 2


def expiring(cordon, *options):
    return cordon.create(None, "box", "--lifetime", LIFETIME, "--on-timeout", "delete", *options)


def outlast_lifetime(cordon):
    """A sandbox made now with the same lifetime shows when that has passed."""
    clock = cordon.create(None, "clock", "--lifetime", LIFETIME, "--on-timeout", "delete")
    eventually(lambda: not clock.folder.exists())


@pytest.mark.parametrize("change, status", [
    (["--lifetime", "8h", "--on-timeout", "pause"], "running"), (["--lifetime", "0"], "running"), (["--on-timeout", "pause"], "paused")])
def test_policy_set_changes_the_running_timer(cordon, change, status):
    box = expiring(cordon)
    assert not cordon.json("policy", "set", "box", *change)["needs_restart"]
    outlast_lifetime(cordon)
    assert box.status() == status


def test_fork_pauses_where_its_parent_is_deleted(cordon):
    box = expiring(cordon)
    assert "--on-timeout delete" in cordon("fork", "box", "copy").stderr
    outlast_lifetime(cordon)
    assert not box.folder.exists() and cordon.json("get", "copy")["status"] == "paused"


def test_review_renews_the_lifetime_and_a_pager_holds_it(cordon):
    make_repository(cordon)
    box = expiring(cordon, "--project", "repo")
    box.sh("seq 100000 >long")
    deadline = time.monotonic() + 1.5 * LIFETIME
    while time.monotonic() < deadline:
        cordon("diff", "box")
    pager = cordon.spawn("diff", "box", "--patch", stderr=subprocess.DEVNULL)
    pager.stdout.read(1)
    outlast_lifetime(cordon)
    assert box.folder.exists()
    pager.communicate()
    eventually(lambda: not box.folder.exists())


def test_running_job_puts_off_the_deletion_and_the_end_is_told(cordon):
    box = expiring(cordon)
    box.detach("until test -e done; do sleep 0.05; done")
    outlast_lifetime(cordon)
    assert cordon.json("jobs", "box")["jobs"][0]["status"] == "running"
    (box.workspace / "done").touch()
    eventually(lambda: not box.folder.exists())
    assert "it expired at" in box("true", code=125).stderr and cordon.json("usage", "box")["usage"][0]["expired"]
    cordon.create()
    cordon("delete", "box")
    assert "expired" not in box("true", code=125).stderr
