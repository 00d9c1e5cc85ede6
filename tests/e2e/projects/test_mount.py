"""--mount: a live host folder, with what the host would run from it protected. Devices too."""

import contextlib
import os
import shutil
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import eventually, tree_of
from repositories import FILES, GIT, git, make_repository


def refused(box, script):
    return box("sh", "-ec", script, code=None).returncode != 0


def test_mount_is_live_both_ways_and_leaves_no_placeholder(cordon):
    repo = make_repository(cordon)
    before = tree_of(repo)
    box = cordon.create(None, "box", "--mount", "repo")
    assert tree_of(repo) == before and git(repo, "status", "--porcelain", "--ignored") == ""
    (repo / "README").write_text("from the host\n")
    assert box.sh(f"cd repo; cat README; make -s; git mv src lib; {GIT} commit -qam moved; git checkout -qb next") == "from the host\n"
    assert git(repo, "log", "-1", "--format=%s%d") == "moved (HEAD -> next, main)\n" and (repo / "app").exists()
    assert cordon.json("get", "box")["mounts"] == [f"{repo}:/workspace/repo"]
    cordon("delete", "box")
    assert (repo / "lib/main.c").exists()


@pytest.mark.parametrize("given, inside", [
    ("data:/mnt/d", "/mnt/d"), ("data:/workspace", "/workspace"), ("data:a/b:rw", "/workspace/a/b"), ("./data/../data/", "/workspace/data"),
])
def test_mount_appears_at_its_destination_alone(cordon, given, inside):
    cordon.file("data/file", "seen")
    assert cordon("run", "--mount", given, "--", "sh", "-c", f"touch {inside}/new; cat {inside}/file; ! ls {cordon.home}").stdout == "seen"
    assert (cordon.home / "data/new").exists()


def test_read_only_mount_and_one_from_a_policy(cordon):
    cordon.file("data/file", "seen")
    box = cordon.create("[filesystem]\nmount = data:ro")
    assert box.sh("cat data/file") == "seen" and refused(box, "touch data/new")
    assert f"mount = {cordon.home}/data:ro" in cordon("policy", "get", "box").stdout


def test_what_the_host_would_run_cannot_be_changed_moved_or_replaced(cordon):
    repo = make_repository(cordon, files={**FILES, ".vscode/tasks.json": "{}", ".envrc": "", "tools/hooks/pre-push": "", "scripts/check": "", "shared.cfg": ""})
    make_repository(cordon, "repo/vendor/inner")
    git(repo, "config", "core.hooksPath", "tools/hooks")
    git(repo, "config", "include.path", "../shared.cfg")
    (repo / ".git/hooks/pre-commit").symlink_to("../../scripts/check")
    box = cordon.create(None, "box", "--mount", "repo:/workspace")
    before = tree_of(repo)
    for path in (".git/config", ".git/hooks/post-merge", ".vscode/tasks.json", ".envrc", "tools/hooks/pre-push", "scripts/check",
                 "shared.cfg", "vendor/inner/.git/config", "vendor/inner/.git/hooks/post-merge"):
        assert refused(box, f"echo evil >>{path}") and refused(box, f"ln {path} alias"), path
    for path in (".git", ".git/config", ".git/hooks", ".envrc", "tools", "scripts", "vendor", "vendor/inner/.git"):
        assert refused(box, f"python3 -c 'import os; os.rename(\"{path}\", \"aside\")'"), path
    assert tree_of(repo) == before
    box.sh("echo fine >scripts/other; echo fine >tools/other; echo fine >vendor/inner/README")


def test_protection_comes_back_when_the_host_replaces_the_file(cordon):
    repo = make_repository(cordon)
    box = cordon.create(None, "box", "--mount", "repo")
    for value in ("one", "two"):
        git(repo, "config", "test.value", value)
        eventually(lambda: refused(box, "test -w repo/.git/config"))
        assert box.sh("git -C repo config test.value") == value + "\n"


@contextlib.contextmanager
def rewritten_again_and_again(path):
    """Replaces the file as git does its settings, and as often as a script that calls git in a loop."""
    done, text = threading.Event(), path.read_text()

    def rewrite():
        while not done.wait(0.001):
            path.with_suffix(".lock").write_text(text)
            path.with_suffix(".lock").rename(path)

    with ThreadPoolExecutor() as pool:
        rewriting = pool.submit(rewrite)
        try:
            yield
        finally:
            done.set()
        rewriting.result()


def test_sandbox_runs_on_while_the_host_keeps_replacing_a_protected_file(cordon):
    repo = make_repository(cordon)
    box = cordon.create(None, "box", "--mount", "repo")
    with rewritten_again_and_again(repo / ".git/config"):
        time.sleep(3)
    eventually(lambda: refused(box, "test -w repo/.git/config"))
    assert box.logs(event="stopped") == []


def test_sandbox_starts_while_the_host_keeps_replacing_a_protected_file(cordon):
    repo = make_repository(cordon)
    with rewritten_again_and_again(repo / ".git/config"):
        for _ in range(15):
            cordon("run", "--mount", "repo", "--", "true")
        box = cordon.create(None, "box", "--mount", "repo")
    eventually(lambda: refused(box, "test -w repo/.git/config"))


def test_nested_settings_cost_no_rename_and_stay_protected_through_a_checkout(cordon):
    repo = make_repository(cordon, files={**FILES, "packages/a/.npmrc": ""})
    box = cordon.create(None, "box", "--mount", "repo:/workspace")
    box.sh("git mv README packages/a; git mv packages/a/README src")
    shutil.rmtree(repo / "packages")
    git(repo, "checkout", "packages")
    eventually(lambda: refused(box, "test -w packages/a/.npmrc"))
    assert (repo / "packages/a/.npmrc").exists()


def test_file_that_would_redirect_git_is_removed(cordon):
    repo = make_repository(cordon)
    box = cordon.create(None, "box", "--mount", "repo")
    box.sh("echo ../evil >repo/.git/commondir; echo fine >repo/.git/other")
    eventually(lambda: box.logs(event="protected"))
    assert not (repo / ".git/commondir").exists() and (repo / ".git/other").exists()


def test_folder_that_is_mounted_by_its_own_name_can_be_written(cordon):
    cordon.file("repo/.vscode/tasks.json", "{}")
    cordon("run", "--mount", "repo", "--", "touch", "repo/.vscode/new", code=1)
    cordon("run", "--mount", "repo", "--mount", "repo/.vscode:repo/.vscode", "--", "touch", "repo/.vscode/new")


@pytest.mark.parametrize("target", ["../hooks", "../../outside"])
def test_repository_whose_hooks_are_a_link_works(cordon, target):
    repo = make_repository(cordon, files={**FILES, "hooks/keep": ""})
    cordon.file("outside/keep", "")
    shutil.rmtree(repo / ".git/hooks")
    (repo / ".git/hooks").symlink_to(target)
    box = cordon.create(None, "box", "--mount", "repo:/workspace")
    box.sh(f"{GIT} commit -q --allow-empty -m works")
    assert refused(box, "rm .git/hooks") and refused(box, "touch .git/hooks/pre-commit")


def test_worktree_names_the_grant_that_it_needs_and_then_works(cordon):
    repo = make_repository(cordon)
    git(repo, "worktree", "add", "-q", "../tree")
    grant = f"{repo}/.git:{repo}/.git"
    assert f"add --mount {grant}" in cordon("create", "box", "--mount", "tree", code=1).stderr
    box = cordon.create(None, "box", "--mount", "tree", "--mount", grant)
    box.sh(f"cd tree; {GIT} commit -q --allow-empty -m inside")
    assert git(repo, "log", "-1", "--format=%s", "tree") == "inside\n"
    for path in ("tree/.git", f"{repo}/.git/config", f"{repo}/.git/hooks/x", f"{repo}/.git/worktrees/tree/commondir"):
        assert refused(box, f"echo evil >{path}"), path


def test_mount_shows_nothing_of_cordons_own_or_of_what_is_hidden(cordon):
    cordon.file("keys/key", "secret"), cordon.file("open", "open")
    box = cordon.create("[policy]\nwaive = sockets\n[filesystem]\nhide = keys", "box", "--mount", ".:/mnt")
    assert box.sh("cat /mnt/open; find /mnt/keys /mnt/.local/state/cordon /mnt/.config/cordon -mindepth 1") == "open"
    assert refused(box, "mv /mnt/.local /mnt/aside")
    assert "Cordon's own state" in cordon("run", "--mount", cordon.state / "sandboxes", "--", "true", code=125).stderr


@pytest.mark.parametrize("options, said", [
    (["--mount", "missing"], "cannot use"),
    (["--mount", "/:/host"], "the host's processes"),
    (["--mount", "a:/proc/x"], "would cover"),
    (["--mount", "a:x", "--mount", "b:x"], "give one another DEST"),
    (["--mount", "a:/workspace", "--mount", "b"], "make it yourself"),
    (["--mount", "a:/workspace", "--project", "b"], "would hide the project"),
])
def test_bad_mount_says_why_and_makes_nothing(cordon, options, said):
    cordon.file("a/f", ""), cordon.file("b/f", "")
    assert said in cordon("create", "box", *options, code=None).stderr
    assert os.listdir(cordon.home / "a") == ["f"]
    cordon("create", "box", "--mount", "a", "--mount", "b")


def test_mount_outlasts_a_new_policy_until_reset(cordon):
    cordon.file("data/file", "")
    box = cordon.create(None, "box", "--mount", "data")
    assert not cordon.json("policy", "set", "box", "--profile", "coder")["needs_restart"]
    cordon("policy", "set", "box", "--profile", "coder", "--reset")
    cordon("stop", "box")
    assert refused(box, "cat data/file")


@pytest.mark.root
def test_gpu_grants_the_compute_nodes_and_not_the_screen(cordon):
    def with_devices(nodes):
        made = "; ".join(f"mknod -m 666 /dev/{node} c 1 5" for node in ["null", "zero", "full", "random", "urandom", "tty", *nodes])
        script = f"mount -t tmpfs none /dev; mkdir /dev/dri; {made}; rm /dev/null; mknod -m 666 /dev/null c 1 3; "
        script += "cordon run --gpu -- sh -c 'for node in /dev/nvidia* /dev/dri/*; do head -c1 $node >$node && echo $node; done'"
        return subprocess.run(["unshare", "--mount", "sh", "-ec", script], env=cordon.env, text=True, capture_output=True, stdin=subprocess.DEVNULL)

    assert "this host has no /dev/nvidia0" in with_devices(["dri/card0"]).stderr
    shown = ["nvidia-uvm", "nvidia0", "nvidiactl", "dri/renderD128"]
    assert with_devices([*shown, "dri/card0", "nvidia-modeset"]).stdout.split() == ["/dev/" + node for node in shown]


@pytest.mark.root
def test_root_shares_a_repository_with_the_same_protection(cordon):
    repo = make_repository(cordon)
    box = cordon.create(None, "box", "--mount", "repo:/workspace")
    box.sh(f"{GIT} commit -q --allow-empty -m works")
    git(repo, "config", "test.value", "1")
    eventually(lambda: refused(box, "test -w .git/config"))
    assert refused(box, "touch .git/hooks/x") and box.status() == "running"


def test_sandbox_stops_when_its_mount_has_moved_and_cannot_be_protected_again(cordon):
    cordon.file("app/.envrc", "")
    box = cordon.create(None, "box", "--mount", "app:/tmp/outer/app")
    cordon.file("app/new", "").rename(cordon.home / "app/.envrc")
    eventually(lambda: refused(box, "test -w /tmp/outer/app/.envrc"))
    assert box.logs(event="stopped") == []
    box.sh("mv /tmp/outer /tmp/moved; mkdir -p /tmp/outer/app")
    cordon.file("app/new", "").rename(cordon.home / "app/.envrc")
    assert "could not be protected" in eventually(lambda: box.logs(event="stopped"))[0]["detail"]
