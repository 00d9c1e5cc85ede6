"""A sandbox whose stored policy or record is damaged still gives up its files, and doctor names it."""

import pytest
from harness import eventually, helpers_are_gone
from repositories import make_repository

DAMAGE = {
    "torn": lambda path: path.write_text(path.read_text()[:40]),
    "empty": lambda path: path.write_text(""),
    "missing": lambda path: path.unlink(),
    "no policy": lambda path: path.write_text("{}"),
    "unknown key": lambda path: path.write_text(path.read_text().replace('"processes"', '"proXesses"')),
}


@pytest.fixture
def box(cordon):
    make_repository(cordon)
    box = cordon.create(None, "box", "--project", "repo")
    box.sh("echo work >README; echo note >~/note")
    cordon("policy", "allow", "box", "a.test")
    cordon("stop", "box")
    return box


def stored_check(cordon):
    return next(check for check in cordon.json("doctor", code=None)["checks"] if check["name"] == "stored")


@pytest.mark.parametrize("damage", DAMAGE)
def test_files_come_out_and_a_new_policy_repairs_it(cordon, box, damage):
    DAMAGE[damage](box.folder / "policy.json")
    assert "'cordon policy set box --profile coder'" in box("true", code=125).stderr
    assert cordon("read", "box", "/home/sandbox/note").stdout == "note\n"
    assert "is damaged" in cordon("download", "box", "/workspace", "out").stderr
    assert (cordon.home / "out/README").read_text() == "work\n"
    eventually(helpers_are_gone)
    cordon("snapshot", "box")
    report = cordon.json("apply", "box")
    assert report["applied"] == [] and "policy is damaged" in report["held"][0]["reason"]
    assert [change["path"] for change in cordon.json("apply", "box", ".")["applied"]] == ["README"]
    assert "is replaced" in cordon("policy", "set", "box", "--profile", "coder").stderr
    assert box.sh("cat README") == "work\n"
    cordon("policy", "list", "box")


@pytest.mark.parametrize("file", ["policy.json", "sandbox.json"])
def test_doctor_names_the_damage_and_nothing_but_a_copy_runs(cordon, box, file):
    assert stored_check(cordon)["status"] == "ok"
    cordon("exec", "box", "head -c 5M /dev/zero >large")
    cordon("stop", "box")
    DAMAGE["torn"](box.folder / file)
    check = stored_check(cordon)
    assert check["status"] == "warning" and f"sandbox 'box': {file} is damaged" in check["detail"]
    reading = cordon.spawn("read", "box", "large")
    assert reading.stdout.read(1) == b"\0"
    assert "is damaged" in box("true", code=125).stderr
    assert len(reading.stdout.read()) == (5 << 20) - 1 and reading.wait() == 0
    assert "saved" in cordon.json("delete", "box")


def test_policy_of_a_newer_version_is_not_taken_for_damage(cordon, box):
    policy = box.folder / "policy.json"
    policy.write_text(newer := policy.read_text().replace('"version":1', '"version":2', 1))
    assert "upgrade Cordon" in cordon("policy", "set", "box", "--profile", "coder", code=1).stderr
    assert policy.read_text() == newer


def test_fetch_blames_the_damage_and_not_git(cordon, box):
    cordon("fetch", "box"), cordon("stop", "box")
    DAMAGE["torn"](box.folder / "policy.json")
    said = cordon("fetch", "box", code=1).stderr
    assert "policy.json is damaged" in said and "needs git" not in said


@pytest.mark.parametrize("file", ["policy.json", "sandbox.json"])
def test_restore_that_cannot_start_it_again_says_that_it_restored(cordon, box, file):
    cordon("snapshot", "box", "tag")
    box.sh("echo later >README")
    DAMAGE["torn"](box.folder / file)
    assert "'box' is restored, but stopped" in cordon("restore", "box", "tag", code=1).stderr
    assert (box.workspace / "README").read_text() == "work\n"
    assert "'box' is restored" in cordon("restore", "box", "tag", "--json", code=1).stderr


def test_delete_advises_no_download_of_what_it_has_removed(cordon, box):
    DAMAGE["torn"](box.folder / "sandbox.json")
    assert "cordon download" in cordon("diff", "box", code=1).stderr
    said = cordon("delete", "box").stderr
    assert "sandbox.json is damaged" in said and "cordon download" not in said
