"""`hide`: a hidden folder is out of sight by every way in which a sandbox is shown the host's files."""

import shutil
from pathlib import Path

import pytest
from harness import Box, eventually
from mcp_client import Client

HIDING = "[filesystem]\nhide = app/keys\n"


@pytest.fixture
def app(cordon):
    cordon.file("app/keys/deeper/id", "secret")
    return cordon.file("app/open", "open").parent


def visible(box, folder):
    return box.sh(f"find {folder} -type f -exec cat {{}} +")


@pytest.mark.parametrize("option", ["--project", "--upload", "--mount"])
def test_folder_is_hidden_however_its_parent_comes_in(cordon, app, option):
    assert visible(cordon.create(HIDING, "box", option, "app"), "/workspace") == "open"
    assert "secret" in visible(cordon.create(None, "control", option, "app"), "/workspace")


def test_project_neither_copies_nor_deletes_a_hidden_folder(cordon, app):
    box = cordon.create(HIDING, "box", "--project", "app")
    assert not list(box.folder.rglob("id")) and b"secret" not in (box.folder / "project/pack").read_bytes()
    assert cordon.json("apply", "box")["applied"] == [] and (app / "keys/deeper/id").exists()
    assert "box.ini:2 hides" in cordon("run", "--policy", "box.ini", "--project", "app/keys/deeper", "--", "true", code=125).stderr


def test_folder_that_is_hidden_after_the_project_was_copied_is_masked(cordon, app):
    box = cordon.create(None, "box", "--project", "app")
    cordon("policy", "set", "box", "--policy", cordon.file("p.ini", HIDING))
    cordon("stop", "box")
    assert visible(box, "/workspace") == "open" and cordon.json("diff", "box")["changes"] == []


def test_folder_that_the_sandbox_makes_under_a_hidden_name_stays_its_own(cordon, app):
    box = cordon.create(HIDING, "box", "--project", "app")
    box.sh("mkdir keys; printf own >keys/id")
    cordon("stop", "box")
    cordon("fork", "box", "twin")
    for one in box, Box(cordon, "twin"):
        assert one.sh("touch keys/more; cat keys/*") == "own"


def test_fork_masks_a_folder_that_was_hidden_after_the_project_was_copied(cordon, app):
    cordon.create(None, "box", "--project", "app")
    cordon("policy", "set", "box", "--policy", cordon.file("p.ini", HIDING))
    cordon("fork", "box", "twin")
    assert visible(Box(cordon, "twin"), "/workspace") == "open"


def test_agent_gets_no_copy_of_a_hidden_folder(cordon, app):
    client = Client(cordon, "--policy", cordon.file("p.ini", HIDING), "--folder", "app")
    for tool, key in ("create", "project"), ("inspect", "path"):
        assert "not on offer" in client.refusal(tool, **{key: "keys/deeper"})
    assert client("inspect", path=".", command="test -f open && ! test -e keys || cat ~/.ssh/*").startswith("SAFE")
    assert client("exec", sandbox=client("create", project=".")["name"], command="ls")["stdout"] == "open\n"
    assert client.close() == 0


@pytest.mark.parametrize("shared", ["keys/deeper", "keys/deeper/id"])
def test_mount_from_within_a_hidden_folder_shows_nothing_and_says_why(cordon, app, shared):
    said = cordon("create", "box", "--policy", cordon.file("p.ini", HIDING), "--mount", f"app/{shared}", "--mount", "app/open").stderr
    assert "sees nothing of" in said and "p.ini:2 hides" in said
    assert cordon("exec", "box", "cat id deeper/id open", code=1).stdout == "open"


def test_folder_in_the_shown_part_of_etc_is_hidden(cordon, box):
    folder = next(path for path in map(Path, ("/etc/fonts/conf.d", "/etc/ld.so.conf.d")) if any(path.glob("*")))
    assert box.sh(f"ls {folder}") != ""
    assert cordon.create(f"[filesystem]\nhide = {folder}", "hiding").sh(f"ls {folder}") == ""
    assert "Permission denied" in cordon.create("[filesystem]\nhide = /etc", "all")("cat", "/etc/ld.so.conf", code=1).stderr


@pytest.mark.parametrize("remove", [shutil.rmtree, lambda path: path.rename(path.parents[1] / "elsewhere")], ids=["removed", "moved"])
@pytest.mark.parametrize("grant", ["read = app", "mount = app"])
def test_sandbox_stops_when_the_host_remakes_a_hidden_folder(cordon, app, grant, remove):
    box = cordon.create(HIDING + grant)
    keeper = box.keeper()
    cordon.file("app/keys/more", "secret")
    cordon.file("app/beside/keys/x", "")
    shutil.rmtree(app / "beside")
    assert box.keeper() == keeper
    remove(app / "keys")
    cordon.file("app/keys/id", "secret")
    eventually(lambda: [record for record in box.logs(event="stopped") if "app/keys', which is hidden" in record["detail"]])
    assert visible(box, app if grant.startswith("read") else "app") == "open"


def test_unreadable_folder_above_a_hidden_one_is_named(cordon, app):
    cordon.file("p.ini", "[filesystem]\nread = app\nhide = app/keys/deeper")
    (app / "keys").chmod(0o311)
    said = cordon("run", "--policy", "p.ini", "--", "true", code=125).stderr
    (app / "keys").chmod(0o755)
    assert f"cannot watch '{app}/keys': Permission denied; make that folder readable" in said and "sysctl" not in said
