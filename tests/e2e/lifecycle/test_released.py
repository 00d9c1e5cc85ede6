"""The last release fills a state folder, and this build opens all of it."""

import copy
from pathlib import Path

import pytest
from harness import Box, eventually, fetch, helpers_are_gone, running, tree_of
from repositories import GIT, git, make_repository
from image.test_image_root import debian

__all__ = ["debian"]  # a fixture
RELEASED = Path("/tmp/released/bin/cordon")
KINDS = ["plain", "debug-sandbox", "image", "mount", "grant", "project", "fork", "restored", "waived"]

pytestmark = pytest.mark.skipif(not RELEASED.exists(), reason="the last release is not built: 'make released' "
                                "needs its commit, which an archive or a shallow clone lacks")
as_both = pytest.mark.parametrize("who", ["user", pytest.param("root", marks=pytest.mark.root)])


@pytest.fixture
def released(cordon):
    """The released program, in the same home."""
    older = copy.copy(cordon)
    older.env = {**cordon.env, "PATH": f"{RELEASED.parent}:{cordon.env['PATH']}"}
    return older


def holds(new, old):
    """Whether JSON still has all that it had. Objects may gain members. The release did not count a project's history as disk."""
    if isinstance(old, dict):
        return isinstance(new, dict) and all(key in new and (new[key] >= old[key] if key == "disk_bytes" else holds(new[key], old[key]))
                                             for key in old)
    if isinstance(old, list):
        return isinstance(new, list) and len(new) == len(old) and all(map(holds, new, old))
    return new == old


def make_every_kind(released, debian, origin):
    released("provider", "create", "key", "--type", "generic", "--credential", "KEY=stored-value", "--host", "api.test")
    released("image", "add", debian, "--name", "base")
    shared = released.file("shared/file", "shared\n").parent
    plain = released.create(origin.policy("access = read-only"), "plain", "--env", "COLOUR=red", "--label", "team=a", "--agent", "bot",
                            "--provider", "key", "--memory", "1G", "--disk", "1G", "--lifetime", "8h")
    released.create(None, "image", "--from", "base").sh("echo layer >/opt/added; rm /etc/marker")
    released.create(None, "mount", "--mount", "shared")
    released.create(f"[filesystem]\nread = {shared}\n", "grant")
    released.create(None, "project", "--project", make_repository(released))
    released.create("[policy]\nextends = coder\nwaive = landlock\n", "waived")
    released("fork", "plain", "fork")
    restored = released.create(None, "restored")
    for name in KINDS:
        Box(released, name).sh(f"echo {name} >own; echo home >~/own; chmod 700 own; ln -s own link")
    released("snapshot", "restored", "first")
    restored.sh("echo second >own")
    released("snapshot", "restored", "second")
    released("restore", "restored", "first")
    return plain


def make_history(released, plain, origin):
    """Journals, revisions, jobs and usage; two applies, and then a change and a commit that the host lacks."""
    assert [fetch(plain, "-X", method, origin.url)[0] for method in ("GET", "DELETE")] == [200, 403]
    released("policy", "allow", "plain", "other.test")
    released("job", "wait", "plain", plain.detach("echo out; echo err >&2; exit 3"), code=3)
    released("run", "--agent", "bot", "--", "true")
    released.create(None, "gone").sh("true")
    released("delete", "gone")
    project = Box(released, "project")
    for script in ("echo first >README", "echo second >README; rm src/notes"):
        project.sh(script)
        released("apply", "project")
    project.sh(f"echo unapplied >src/new; {GIT} commit -qam inside")


def reports(cordon):
    asked = [("list",), ("images",), ("provider", "list"), ("inference", "get"), ("usage",), ("usage", "--by", "agent"),
             ("jobs", "plain"), ("job", "output", "plain"), ("snapshots", "restored"), ("diff", "project", "--patch"),
             ("policy", "list", "plain"), *(("get", name) for name in KINDS)]
    return {**{words: cordon.json(*words) for words in asked},
            **{("logs", name): Box(cordon, name).logs() for name in KINDS},
            **{("policy", name): cordon("policy", "get", name).stdout for name in KINDS},
            ("revision", 1): cordon("policy", "get", "plain", "--rev", 1).stdout}


@as_both
def test_state_folder_of_the_release_opens_whole(cordon, released, debian, origin, who):
    make_history(released, make_every_kind(released, debian, origin), origin)
    released("provider", "create", "model", "--type", "openai", "--credential", "KEY=none", "--url", f"http://127.0.0.1:{origin.port}")
    released("inference", "set", "--provider", "model", "--model", "small")
    for name in KINDS:
        released("stop", name)
    plain, repository = Box(cordon, "plain"), cordon.home / "repo"
    before, key = reports(released), (plain.folder / "authority/key.pem").read_text()
    for asked, answer in reports(cordon).items():
        assert holds(answer, before[asked]), f"{asked}\nnew: {answer}\nold: {before[asked]}"

    for name in KINDS:
        assert Box(cordon, name).sh("cat link ~/own; stat -c %a own") == f"{name}\nhome\n700\n"
    assert Box(cordon, "image").sh("cat /opt/added; test ! -e /etc/marker") == "layer\n"
    assert Box(cordon, "mount").sh("cat shared/file") == Box(cordon, "grant").sh(f"cat {cordon.home}/shared/file") == "shared\n"
    assert cordon("run", "--from", "base", "--", "cat", "/etc/marker").stdout == "image\n"
    assert "policy_denied" in cordon("run", "--", "curl", "-sS", "https://denied.test").stdout
    cordon("restore", "restored", "second")
    assert Box(cordon, "restored").sh("cat own") == "second\n"

    plain.sh(f'curl -fsS -H "Authorization: $KEY" -H "Colour: $COLOUR" {origin.url}')
    sent = origin.requests[-1].headers
    assert (sent["Authorization"], sent["Colour"]) == ("stored-value", "red") and fetch(plain, "-X", "DELETE", origin.url)[0] == 403
    assert (plain.folder / "authority/key.pem").read_text() == key
    cordon("job", "wait", "plain", code=3)
    cordon("job", "wait", "plain", plain.detach("true"))
    cordon("policy", "revoke", "plain", "other.test")
    assert len(cordon.json("jobs", "plain")["jobs"]) == 2 and holds(plain.logs()[:len(before["logs", "plain"])], before["logs", "plain"])

    cordon("apply", "project", "--undo")
    assert [(repository / name).read_text() for name in ("README", "src/notes")] == ["first\n", "notes\n"]
    cordon("apply", "project", "--undo")
    assert git(repository, "status", "--porcelain") == ""
    cordon("apply", "project")
    assert tree_of(repository, [".git"]) == tree_of(Box(cordon, "project").workspace, [".git"])
    cordon("fetch", "project")
    assert git(repository, "log", "-1", "--format=%s", "cordon/project") == "inside\n"


def leave_running(released, state):
    box = released.create()
    box.sh("echo kept >file")
    box.detach("exec sleep 4242")
    eventually(lambda: running("sleep", "4242"))
    if state == "paused":
        released("pause", "box")


@as_both
@pytest.mark.parametrize("state", ["running", "paused"])
def test_sandbox_that_the_release_left_running_is_stopped_and_starts_again(cordon, released, state, who):
    leave_running(released, state)
    assert {row["name"]: row["status"] for row in cordon.json("list")["sandboxes"]}["box"] == state
    for words in (("get", "box"), ("exec", "box", "--", "true"), ("policy", "allow", "box", "a.test"), ("snapshot", "box")):
        result = cordon(*words, code=None)
        assert result.returncode == 0 or "cordon stop box" in result.stderr, (words, result.stderr)
    cordon("stop", "box")
    eventually(lambda: helpers_are_gone() and not running("sleep", "4242"), "the release's processes to end")
    assert Box(cordon, "box").sh("cat file") == "kept\n"


def test_sandbox_that_the_release_left_running_is_deleted(cordon, released):
    leave_running(released, "running")
    cordon("delete", "box")
    eventually(lambda: helpers_are_gone() and not running("sleep", "4242"), "the release's processes to end")
    assert not Box(cordon, "box").folder.exists()
