"""--project, diff, apply and fetch."""

import os
import shutil

import pytest
from harness import Terminal, eventually, running, tree_of
from repositories import FILES, GIT, git, make_repository

EDITS = """
    echo four >>README; git mv src lib; chmod +x Makefile; rm .gitignore; mkdir .gitignore; touch .gitignore/f
    head -c 3000 /dev/urandom >binary; ln -s README link; printf 'no newline' >'odd "name\t'; : >empty
"""


@pytest.fixture
def repo(cordon):
    return make_repository(cordon)


@pytest.fixture
def box(cordon, repo):
    return cordon.create(None, "box", "--project", repo)


def changes(cordon, *options, name="box"):
    return {change["path"]: change["change"] for change in cordon.json("diff", name, *options)["changes"]}


def paths(report, key):
    return [item["path"] for item in report[key]]


def files(folder):
    return tree_of(folder, skipping=[".git"])


def test_a_days_work_from_opening_to_applying(cordon, repo):
    before = tree_of(repo)
    box = cordon.create(None, "box", "--project", "repo", "--lifetime", "300ms")
    assert box.sh("make -s; ./app; git mv src lib; git status --short | cut -c1") == "hello\nR\nR\n"
    box.detach("exec python3 -m http.server 8000")
    (server,) = eventually(lambda: running("python3", "-m", "http.server", "8000"))
    eventually(lambda: box.status() == "paused")
    assert box.sh("curl -s --retry 20 --retry-connrefused localhost:8000/README") == FILES["README"]
    assert running("python3", "-m", "http.server", "8000") == [server]
    cordon("snapshot", "box", "good")
    box.sh("rm -rf lib .git; echo broken >Makefile")
    cordon("restore", "box", "good")
    listed = cordon("diff", "box")
    assert listed.stdout == "added     lib/main.c\nadded     lib/notes\ndeleted   src/main.c\ndeleted   src/notes\n"
    assert "left out what git ignores (2, such as" in listed.stderr and tree_of(repo) == before
    cordon("apply", "box")
    assert git(repo, "status", "--short", "--ignored") == " D src/main.c\n D src/notes\n?? lib/\n" and not (repo / "src").exists()
    assert changes(cordon) == {} and "nothing to apply" in cordon("apply", "box").stderr
    assert box.logs(event="applied")


def test_copy_is_whole_less_what_is_excluded_and_cordons_own(cordon):
    cordon.file("file", "text", 0o640), cordon.file(".env", "secret"), cordon.file("deep/.env.local", "secret")
    (cordon.home / "dangling").symlink_to("nowhere"), (cordon.home / "empty").mkdir(), os.mkfifo(cordon.home / "pipe")
    made = cordon("create", "box", "--project", ".", "--policy", cordon.file("p.ini", "[filesystem]\nexclude = .env*"))
    assert all(said in made.stderr for said in ("left out 2 that", "'pipe'", "Cordon's own state"))
    copy = tree_of(cordon.state / "sandboxes/box/workspace")
    assert sorted(copy) == [".local", ".local/state", "dangling", "deep", "empty", "file", "p.ini"] and copy["file"] == (b"text", "0o640")
    assert changes(cordon) == {}
    cordon("exec", "box", "echo mine >.env; rmdir deep")
    assert paths(cordon.json("apply", "box", code=1), "refused") == [".env"]
    assert (cordon.home / ".env").read_text() == (cordon.home / "deep/.env.local").read_text() == "secret"


def test_apply_makes_the_host_the_same_and_undo_takes_it_back(cordon, repo, box):
    first = files(repo)
    box.sh(EDITS + "mkdir -p new/empty")
    cordon("apply", "box")
    second = files(repo)
    assert second == files(box.workspace)
    box.sh("rm -r .gitignore lib new; echo again >.gitignore; ln -sf empty link; rm binary; ln -s README binary")
    cordon("apply", "box")
    assert files(repo) == files(box.workspace)
    for earlier in (second, first):
        cordon("apply", "box", "--undo")
        assert files(repo) == earlier
    assert "no apply to undo" in cordon("apply", "box", "--undo", code=1).stderr
    cordon("apply", "box")
    assert files(repo) == files(box.workspace)


def test_patch_is_one_that_git_takes_even_after_the_host_has_moved_on(cordon, repo, box):
    assert cordon("diff", "box", "--patch").stdout == ""
    box.sh(EDITS + "echo x >.git/hooks/post-merge")
    original = shutil.copytree(repo, cordon.home / "original")
    (repo / "README").write_text("the host's\n")
    printed = cordon("diff", "box", "--patch")
    assert "rename from src/main.c" in printed.stdout and "cannot hold '.git/hooks/post-merge'" in printed.stderr
    git(original, "apply", input=printed.stdout)
    assert files(original) == files(box.workspace)
    assert cordon.json("diff", "box", "--patch")["patch"] == printed.stdout
    assert cordon("diff", "box", "README", "--patch").stdout.endswith(" three\n+four\n")


def test_change_shows_though_size_and_time_are_kept_and_a_touch_does_not(cordon, box):
    box.sh("touch Makefile; cp -p README /tmp/r; echo ONE | dd of=README conv=notrunc; touch -r /tmp/r README; cp -a src s; rm -r src; mv s src")
    assert changes(cordon) == changes(cordon) == {"README": "modified"}


def test_apply_by_path(cordon, repo, box):
    box.sh("echo x >>README; mkdir -p a/b; touch a/b/one a/two; rm -r src")
    assert "has no 'nope'" in cordon("apply", "box", "README", "nope", code=1).stderr
    assert "has no '../x'" in cordon("apply", "box", "../x", code=1).stderr
    cordon("apply", "box", "./a/b/", "/workspace/src/notes", "Makefile")
    assert git(repo, "status", "--short", "-uall") == " D src/notes\n?? a/b/one\n"
    cordon("apply", "box", repo / "src")
    assert changes(cordon) == {"README": "modified", "a/two": "added"} and not (repo / "src").exists()


@pytest.mark.parametrize("inside, outside", [
    ("echo a >>README", "echo b >>README"), ("echo a >>README", "rm README"), ("rm README", "echo b >>README"),
    ("echo a >new", "echo b >new"), ("echo a >>README", "chmod +x README"), ("echo a >>README", "ln -sf ../victim README"),
])
def test_file_that_changed_on_both_sides_is_refused_and_the_rest_applied(cordon, repo, box, inside, outside):
    victim = cordon.file("victim", FILES["README"])
    box.sh(inside + "; echo fine >other")
    cordon.shell("cd repo; " + outside)
    hosts = files(repo)
    report = cordon.json("apply", "box", code=1)
    assert paths(report, "applied") == ["other"] and report["refused"][0]["reason"] == "it has changed on the host too"
    assert files(repo) == {**hosts, "other": (b"fine\n", "0o644")}
    cordon("apply", "box", "--force")
    assert files(repo) == files(box.workspace) and victim.read_text() == FILES["README"]
    cordon("apply", "box", "--undo")
    assert files(repo) == {**hosts, "other": (b"fine\n", "0o644")}


def test_same_change_on_both_sides_and_a_touch_on_the_host_are_no_conflict(cordon, repo, box):
    box.sh("echo same >>README; echo x >>Makefile")
    cordon.shell("cd repo; echo same >>README; touch Makefile; echo own >src/notes")
    cordon("apply", "box")
    assert changes(cordon) == {} and (repo / "src/notes").read_text() == "own\n"


def test_undo_refuses_what_was_edited_since(cordon, repo, box):
    box.sh("echo x >>README; echo x >>Makefile")
    cordon("apply", "box")
    (repo / "README").write_text("mine\n")
    assert paths(cordon.json("apply", "box", "--undo", code=1), "refused") == ["README"]
    assert git(repo, "status", "--short") == " M README\n" and (repo / "README").read_text() == "mine\n"
    cordon("apply", "box", "--undo", "--force")
    assert git(repo, "status", "--short") == ""


def test_what_the_host_would_run_is_held_back_until_it_is_named(cordon, repo):
    git(repo, "config", "core.hooksPath", "tools")
    cordon.file("repo/tools/pre-push", "")
    box = cordon.create(None, "box", "--project", repo)
    box.sh("""
        git config core.fsmonitor evil; mkdir .vscode src/bare; ln -s /etc/passwd out; ln -s ../.. src/up; ln -s .git/hooks hooks; ln -s src .cargo
        for file in .git/hooks/pre-commit .vscode/tasks.json src/.ENVRC tools/pre-push src/bare/HEAD src/bare/config src/plain; do echo x >$file; done
        ln -s ../README src/inside""")
    held = [".cargo", ".git/config", ".git/hooks/pre-commit", ".vscode/tasks.json", "hooks", "out", "src/.ENVRC", "src/bare/config", "src/up", "tools/pre-push"]
    assert [c["path"] for c in cordon.json("diff", "box")["changes"] if "reason" in c] == held
    assert paths(cordon.json("apply", "box", "."), "held") == paths(cordon.json("apply", "box"), "held") == held
    assert git(repo, "status", "--short", "-uall") == "?? src/bare/HEAD\n?? src/inside\n?? src/plain\n?? tools/pre-push\n"
    assert (repo / "tools/pre-push").read_text() == "" and not (repo / ".vscode").exists()
    assert paths(cordon.json("apply", "box", "src"), "applied") == []
    cordon("apply", "box", ".git/hooks/pre-commit", ".vscode")
    assert (repo / ".git/hooks/pre-commit").exists() and (repo / ".vscode/tasks.json").exists()


def test_nothing_in_the_sandbox_steers_a_write_or_a_read(cordon, repo, box):
    outside = cordon.file("outside/notes", "secret").parent
    box.sh(f"rm -r src; ln -s {outside} src; mkfifo pipe; echo x >wide; chmod 1777 wide")
    assert "secret" not in cordon("diff", "box", "--patch").stdout
    cordon("apply", "box", "src", "wide")
    assert (repo / "wide").stat().st_mode & 0o7777 == 0o755 and os.readlink(repo / "src") == str(outside)
    box.sh("mkdir new; echo evil >new/notes")
    (repo / "new").symlink_to(outside)
    assert paths(cordon.json("apply", "box", "new/notes", code=1), "refused") == ["new/", "new/notes"]
    assert tree_of(outside) == {"notes": (b"secret", "0o644")}


def test_names_and_contents_stay_text_on_a_terminal(cordon, box):
    box.sh(r"""printf 'shown\033[8mhidden\n' >"$(printf 'a\033]52;c;x\007')" """)
    for words in (["diff", "box"], ["diff", "box", "--patch"], ["apply", "box"]):
        terminal = Terminal(cordon, "cordon", *words)
        assert terminal.finish() == 0 and b"\x1b" not in terminal.seen and b"52;c" in terminal.seen


def test_ignored_files_are_those_that_git_ignores(cordon, box):
    box.write(".gitignore", "*.log\n!keep.log\n/top\nonly/\na/**/z\nb/**\n**/any\n\\#hash\nspace  \n[xy].c\nd/*.h\r\n")
    box.sh(r"""
        mkdir -p src/top src/only a/1/2 b/c d/e/any logs; echo 'sub' >src/.gitignore; echo local >>.git/info/exclude
        touch x.log keep.log top src/top/f only src/only/f a/z a/1/2/z a/1/y b/c/f d/e/any/f '#hash' space x.c z.c d/f.h d/e/f.h
        touch src/sub sub local logs/1.log""")
    untracked = box.sh("git ls-files -o --exclude-standard").split()
    assert sorted(set(changes(cordon)) - {".gitignore"}) == sorted(untracked) and len(untracked) == 8
    assert "logs/1.log" in changes(cordon, "--ignored")
    assert paths(cordon.json("apply", "box", "x.log", "src"), "applied") == ["src/.gitignore", "src/top/", "src/top/f", "x.log"]


@pytest.mark.parametrize("index", ["2", "4", "sha256"])
def test_moving_a_folder_moves_its_tracked_files_and_deletes_no_ignored_one(cordon, index, monkeypatch):
    monkeypatch.setenv(*(("GIT_DEFAULT_HASH", index) if index == "sha256" else ("GIT_INDEX_VERSION", index)))
    repo = make_repository(cordon, files={".gitignore": ".env\n*.log\nlogs/\n", "svc/a.c": "", "svc/.env": "secret", "svc/logs/kept.log": "kept"})
    git(repo, "add", "-f", "svc/logs/kept.log")
    box = cordon.create(None, "box", "--project", repo)
    box.sh("git mv svc service")
    assert cordon.json("apply", "box")["ignored"] == 2
    assert sorted(files(repo)) == [".gitignore", "service", "service/a.c", "service/logs", "service/logs/kept.log", "svc", "svc/.env"]
    cordon("apply", "box", "--ignored")
    assert files(repo) == files(box.workspace)


def test_ignored_tree_is_applied_whole_or_not_at_all(cordon, repo):
    cordon.file("repo/build/old", ""), cordon.file("repo/build/index", "old"), cordon.file("repo/.venv/.gitignore", "*"), cordon.file("repo/.venv/f", "")
    box = cordon.create(None, "box", "--project", repo)
    before = files(repo)
    box.sh("mv build/old build/new; echo new >build/index; rm -r .venv")
    assert cordon.json("apply", "box")["applied"] == [] and files(repo) == before
    assert paths(cordon.json("apply", "box", "build"), "applied") == ["build/index", "build/new", "build/old"]


def test_hook_is_held_back_though_its_place_does_not_exist_yet(cordon, repo):
    git(repo, "config", "core.hooksPath", "tools/hooks")
    (repo / ".git/hooks/pre-push").symlink_to("../../check")
    cordon.create(None, "box", "--project", repo).sh("mkdir -p tools/hooks; touch tools/hooks/pre-commit tools/other check")
    assert paths(cordon.json("apply", "box"), "held") == ["check", "tools/hooks/pre-commit"] and (repo / "tools/other").exists()
    cordon("run", "--mount", repo, "--", "true")


def test_fork_has_nothing_to_undo(cordon, repo, box):
    box.sh("echo x >>README")
    cordon("apply", "box"), cordon("fork", "box", "twin")
    assert "no apply to undo" in cordon("apply", "twin", "--undo", code=1).stderr
    cordon("apply", "box", "--undo")


def test_large_original_is_not_stored_twice_and_is_still_compared(cordon, repo):
    for name, size in (("edge", 8 << 20), ("large", (8 << 20) + 1)):
        (repo / name).write_bytes(b"x" * size)
    box = cordon.create(None, "box", "--project", repo)
    assert 8 << 20 < (box.folder / "project/pack").stat().st_size < 9 << 20
    box.sh("touch large; truncate -s 1T sparse")
    assert changes(cordon) == {"sparse": "added"} and "cannot hold 'sparse'" in cordon("diff", "box", "--patch").stderr
    box.sh("echo y | dd of=large conv=notrunc")
    cordon("apply", "box")
    assert (repo / "large").read_bytes()[:3] == b"y\nx" and (repo / "sparse").stat().st_blocks == 0
    cordon("apply", "box", "--undo")
    assert (repo / "large").read_bytes()[:3] == b"xxx" and changes(cordon) == {"large": "modified", "sparse": "added"}


def test_commits_made_inside_can_be_fetched(cordon, repo, box):
    box.sh(f"git checkout -qb fix; echo x >>README; {GIT} commit -qam inside; git tag v9; git config uploadpack.packObjectsHook 'touch {cordon.home}/ran;'")
    cordon("fetch", "box")
    assert git(repo, "log", "--format=%s", "cordon/box") == git(repo, "log", "--format=%s", "cordon/box/fix") == "inside\nfirst\n"
    assert git(repo, "status", "--short") + git(repo, "tag") == "" and not (cordon.home / "ran").exists()


def test_worktree_becomes_a_repository_of_its_own(cordon, repo):
    git(repo, "worktree", "add", "-q", "../tree")
    box = cordon.create(None, "box", "--project", "tree")
    assert box.sh("git status --short --branch") == "## tree\n" and changes(cordon) == {}
    box.sh(f"echo x >>README; {GIT} commit -qam inside")
    cordon("fetch", "box"), cordon("apply", "box")
    assert git(cordon.home / "tree", "diff", "cordon/box") == ""


def test_forged_worktree_brings_in_no_other_repository(cordon, repo):
    cordon.file("forged/.git", f"gitdir: {repo}/.git\n")
    assert "git will not work" in cordon("create", "box", "--project", "forged").stderr
    assert list(tree_of(cordon.state / "sandboxes/box/workspace")) == [".git"]


def test_mount_within_a_project_is_no_change_of_it(cordon, repo):
    cordon.file("data/f", "")
    cordon.create(None, "box", "--project", repo, "--mount", "data", "--mount", "data:src")
    assert changes(cordon) == {}


def test_errors_name_the_remedy(cordon, repo, box):
    assert "has no project" in cordon("diff", "coder-sandbox", code=1).stderr
    assert "not a folder" in cordon("create", "b", "--project", repo / "README", code=1).stderr
    assert "Cordon's own state" in cordon("create", "b", "--project", box.workspace, code=1).stderr
    box.sh("echo x >>README; chmod 0 src")
    assert "chmod -R u+rX" in cordon("apply", "box", code=1).stderr
    box.sh("chmod 755 src")
    repo.rename(cordon.home / "moved")
    assert "not there any more" in cordon("apply", "box", code=1).stderr and "+x" in cordon("diff", "box", "--patch").stdout
    (cordon.home / "moved/README").chmod(0)
    assert "name it with 'exclude'" in cordon("create", "b", "--project", "moved", code=1).stderr
    manifest = box.folder / "project/manifest"
    manifest.write_bytes(manifest.read_bytes().replace(b"project 1", b"project 2"))
    assert "upgrade Cordon" in cordon("diff", "box", code=1).stderr


@pytest.mark.root
@pytest.mark.parametrize("full", ["the host's folder", "the state folder"])
def test_full_disk_loses_nothing_and_the_apply_can_be_repeated(cordon, small_disk, full):
    leave = small_disk(cordon.state if full == "the state folder" else cordon.home / "disk")
    repo = make_repository(cordon, "disk/repo")
    cordon.shell("chown -R 4242:4242 disk/repo")
    box = cordon.create(None, "box", "--project", repo)
    box.sh("head -c 1M /dev/urandom >README; mkdir new; echo x >new/file")
    leave(100 << 10)
    failed = cordon("apply", "box", code=1)
    assert "No space left" in failed.stdout + failed.stderr and (repo / "README").read_text() == FILES["README"]
    leave(4 << 20)
    cordon("apply", "box")
    assert files(repo) == files(box.workspace) and {path.lstat().st_uid for path in repo.rglob("*")} == {4242}
