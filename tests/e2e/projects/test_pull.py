"""Files that both sides have changed, and pull's files."""

import os

import pytest
from harness import eventually, running, tree_of
from repositories import GIT, git, make_repository

TEXT = "".join(f"line {number}\n" for number in range(1, 10))
FILES = {".gitignore": ".env\n*.o\n", "text": TEXT, "gone": "old\n", "folder/file": "old\n", "binary": "\0" + TEXT}


def edited(*marks):
    """TEXT after `edit` with each of the pairs."""
    text = TEXT
    for number, word in marks:
        text = text.replace(f"line {number}\n", word + "\n")
    return text


def edit(number, word, path="text"):
    return f"sed -i '{number}s/.*/{word}/' {path}"


@pytest.fixture
def repo(cordon):
    return make_repository(cordon, files=FILES)


@pytest.fixture
def box(cordon, repo):
    return cordon.create(None, "box", "--project", repo)


@pytest.fixture
def host(cordon, repo):
    def run(script):
        result = cordon.shell(f"set -e; cd {repo}; {script}")
        assert result.returncode == 0, result.stderr
    return run


def paths(report, key):
    return [item["path"] for item in report[key]]


def changed(cordon):
    return paths(cordon.json("diff", "box"), "changes")


def files(folder):
    return tree_of(folder, [".git"])


def test_apply_merges_different_lines_and_pull_brings_the_hosts(cordon, repo, box, host):
    both = edited((1, "host"), (9, "box"))
    box.sh(edit(9, "box") + "; chmod +x text"), host(edit(1, "host"))
    assert cordon.json("apply", "box")["applied"] == [{"path": "text", "change": "modified", "merged": True}]
    assert files(repo)["text"] == (both.encode(), "0o755") and changed(cordon) == []
    assert "nothing to apply" in cordon("apply", "box").stderr
    cordon("apply", "box", "--undo")
    assert files(repo)["text"] == (edited((1, "host")).encode(), "0o644") and changed(cordon) == ["text"]
    again = cordon("apply", "box")
    assert again.stdout == "modified  text  (merged)\n" and "cordon pull box" in again.stderr
    assert cordon("pull", "box").stdout == "modified  text\n"
    assert box.sh("cat text") == both and changed(cordon) == []
    assert cordon.json("delete", "box").get("saved", []) == []


def test_merge_survives_the_trimming_of_the_history_and_can_be_merged_again(cordon, repo, box, host):
    padding = "padding\n" * 2000  # versions of several blocks, which trimming would turn into holes
    host("yes padding | head -2000 >>text"), cordon("pull", "box")
    host(edit(1, "host"))
    for word in ("first", "second"):
        box.sh(edit(9, word))
        assert cordon.json("apply", "box")["applied"][0]["merged"]
    for marks in ([(9, "second")], [(9, "first")], []):
        assert (repo / "text").read_text() == edited((1, "host"), *marks) + padding
        cordon("apply", "box", "--undo", code=0 if marks else 1)


@pytest.mark.parametrize("command", ["apply", "pull"])
def test_same_lines_binary_files_and_a_host_without_git_are_refused(cordon, repo, box, host, command):
    target = repo if command == "apply" else box.workspace
    box.sh(f"{edit(9, 'box', 'text binary')}; echo box >gone"), host(f"{edit(2, 'host', 'text binary')}; echo host >gone")
    before = files(target)
    (cordon.home / "bin").mkdir()
    (cordon.home / "bin/cordon").symlink_to(cordon.shell("command -v cordon").stdout.strip())
    without_git = cordon.json(command, "box", code=1, env={"PATH": str(cordon.home / "bin")})
    assert paths(without_git, "refused") == ["binary", "gone", "text"] and files(target) == before
    cordon.file(".gitconfig", "[merge]\nconflictStyle = nonsense\n")  # git merge-file would die of this
    assert paths(cordon.json(command, "box", code=1), "refused") == ["binary", "gone"]
    assert files(target) == {**before, "text": (edited((2, "host"), (9, "box")).encode(), "0o644")}


def test_pull_brings_every_kind_of_change_and_diff_lists_only_the_sandboxs(cordon, repo, box, host):
    box.sh(edit(9, "box") + "; echo mine >mine")
    host(f"{edit(1, 'host')}; rm -r gone folder; echo file >folder; mkdir -p new/empty; echo new >new/file; chmod +x binary;"
         "ln -s text link; touch main.o; mkdir .vscode; touch .vscode/tasks.json; git config user.token secret")
    hosts = files(repo)
    report = cordon.json("pull", "box")
    assert [item["path"] for item in report["pulled"] if item.get("merged")] == ["text"] and report["first_ignored"] == "main.o"
    expected = {**hosts, "mine": (b"mine\n", "0o644"), "text": (edited((1, "host"), (9, "box")).encode(), "0o644")}
    del expected["main.o"]
    assert files(box.workspace) == expected and files(repo) == hosts and "secret" not in box.sh("cat .git/config")
    assert changed(cordon) == ["mine", "text"] and box.logs(event="pulled")
    assert "nothing to pull" in cordon("pull", "box").stderr
    assert paths(cordon.json("pull", "box", "--ignored"), "pulled") == ["main.o"]
    cordon("apply", "box")
    assert files(repo) == files(box.workspace)


def test_forced_pull_saves_what_it_replaces(cordon, repo, box, host):
    box.sh("echo box | tee text gone >folder/file"), host("echo host | tee text folder/file >other; rm gone")
    refused = cordon("pull", "box", code=1)
    assert "changed in the sandbox too" in refused.stdout and "cordon apply box --force" in refused.stderr
    assert box.sh("cat text gone other") == "box\nbox\nhost\n"
    (saved,) = cordon.json("pull", "box", "--force", "text", "gone")["saved"]
    assert tree_of(saved + "/overwritten") == {name: (b"box\n", "0o644") for name in ("text", "gone")}
    assert box.sh("cat text folder/file; ! test -e gone") == "host\nbox\n" and changed(cordon) == ["folder/file"]
    assert "has no 'nothing'" in cordon("pull", "box", "nothing", code=1).stderr


def test_large_file_is_pulled_unless_the_sandbox_has_changed_it(cordon, repo, host):
    host("truncate -s 9M one two")
    box = cordon.create(None, "box", "--project", repo)
    box.sh("echo box | dd of=two conv=notrunc status=none"), host("echo host | tee -a one >>two")
    report = cordon.json("pull", "box", code=1)
    assert (paths(report, "pulled"), paths(report, "refused")) == (["one"], ["two"])
    assert box.sh("tail -c5 one; head -c4 two") == "host\nbox\n" and changed(cordon) == ["two"]


def test_pull_follows_no_link_of_the_workspaces(cordon, repo, box, host):
    victim = cordon.file("victim/file", "old\n").parent
    box.sh(f"rm -r folder; ln -s {victim} folder; ln -sf {victim}/file gone")
    host("echo new | tee folder/file folder/new gone >other")
    report = cordon.json("pull", "box", "--force", code=1)
    assert (paths(report, "pulled"), paths(report, "refused")) == (["gone", "other"], ["folder/file", "folder/new"])
    assert tree_of(victim) == {"file": (b"old\n", "0o644")}


def test_sandbox_stands_still_while_pull_writes(cordon, repo, box, host):
    box.detach("exec sleep 973")
    (sleeper,) = eventually(lambda: running("sleep", "973"))
    box.sh(edit(9, "box")), host(edit(1, "host"))
    cordon.file("bin/git", f"""\
        #!/bin/sh
        case "$*" in *merge-file*) grep State /proc/{sleeper}/status >{cordon.home}/seen ;; esac
        PATH={os.environ["PATH"]} exec git "$@"
        """, 0o755)
    cordon("pull", "box", env={"PATH": f"{cordon.home}/bin:{os.environ['PATH']}"})
    assert "stopped" in (cordon.home / "seen").read_text() and box.sh("head -1 text") == "host\n"


def test_pull_leaves_out_what_the_policy_keeps_from_the_sandbox(cordon):
    cordon.file("private/key", "old"), cordon.file("shared/file", "old"), cordon.file("data/old", "")
    box = cordon.create("[filesystem]\nexclude = *.secret\nhide = private\nmount = data:/workspace/shared", "box", "--project", ".")
    for name in ("a.secret", "private/new", "shared/file", "shared/new", "plain"):
        cordon.file(name, "new")
    assert paths(cordon.json("pull", "box", "--ignored", "--force"), "pulled") == ["plain"]
    assert not (box.workspace / ".local/state/cordon").exists()
    for name in ("a.secret", "private/new"):
        assert "kept out of the sandbox" in cordon("pull", "box", name, code=1).stderr


def test_workspaces_index_cannot_ask_for_an_ignored_file_of_the_hosts(cordon, repo, box, host):
    box.sh("touch key.o; git add -f key.o; rm key.o")
    host("echo secret >key.o; echo shared >tracked.o; git add -f tracked.o")
    assert paths(cordon.json("pull", "box"), "pulled") == ["tracked.o"]


@pytest.mark.parametrize("choice", ["copy", "exclude"])
def test_ignored_secrets_are_named_and_can_be_left_out(cordon, choice):
    repo = make_repository(cordon, files={"tracked/.env": "tracked"})
    secrets = [".env", ".npmrc", "api/.env.local", "api/id_rsa"]
    others = [".env.example", "api/id_rsa.pub", "node_modules/a/.env", "plain.key"]
    for name in secrets + others:
        cordon.file(f"repo/{name}", "secret")
    cordon.file("repo/.gitignore", ".env*\n.npmrc\nid_rsa*\nnode_modules\n")
    policy = cordon.file("box.ini", f"[filesystem]\nignored_secrets = {choice}\n" if choice == "exclude" else "")
    (said,) = [line for line in cordon("create", "box", "--project", repo, "--policy", policy).stderr.splitlines() if "secrets" in line]
    other = "copy" if choice == "exclude" else "exclude"
    assert "(.env, .npmrc, api/.env.local and 1 more)" in said and f"ignored_secrets = {other}" in said
    workspace = cordon.state / "sandboxes/box/workspace"
    assert [name for name in secrets + others + ["tracked/.env"] if not (workspace / name).exists()] == (secrets if choice == "exclude" else [])
    cordon.file("repo/.env.prod", "secret"), cordon.file("repo/.env.sample", "")
    assert ".env.prod" in cordon("pull", "box", "--ignored").stderr and (workspace / ".env.sample").exists()
    assert (workspace / ".env.prod").exists() == (choice == "copy") and changed(cordon) == []


def test_secrets_that_cannot_be_told_stop_only_a_copy_that_excludes_them(cordon, repo, host):
    host("echo secret >.env; echo damaged >.git/index")
    policy = cordon.file("box.ini", "[filesystem]\nignored_secrets = exclude\n")
    assert "ignored_secrets = copy" in cordon("create", "box", "--project", repo, "--policy", policy, code=1).stderr
    cordon("create", "box", "--project", repo)


# Commits

def result_of(cordon, *options, **checks):
    return cordon.json("pull", "box", *options, **checks)["commits"]["result"]


def head(repo):
    return git(repo, "rev-parse", "HEAD")


@pytest.mark.parametrize("who", ["user", pytest.param("root", marks=pytest.mark.root)])
def test_branch_is_fast_forwarded_and_keeps_what_is_staged(cordon, repo, box, host, who):
    box.sh(f"{edit(9, 'staged')}; echo new >staged; git add .; echo unstaged >gone")
    host(f"{edit(1, 'host')}; echo new >new; git add .; {GIT} commit -qm second; git branch topic")
    assert cordon.json("pull", "box")["commits"] == {"result": "fast-forwarded", "branch": "main"}
    assert box.sh("git rev-parse HEAD host/HEAD host/main host/topic") == head(repo) * 4
    assert box.sh("git status --short") == " M gone\nA  staged\nM  text\n"
    assert box.sh("git show :text") == edited((1, "host"), (9, "staged"))
    box.sh("echo writable | tee -a text >>new")
    host("git branch -qm topic topic/one")
    assert result_of(cordon) == "current"
    assert box.sh("git for-each-ref --format='%(refname:lstrip=3)' refs/remotes/host") == "HEAD\nmain\ntopic/one\n"


def test_daily_loop_by_apply_leaves_a_clean_status(cordon, repo, box, host):
    """Each round edits the lines of the last again, on the host before its commit or inside after the apply."""
    for number, (outside, inside) in enumerate([("true", "true"), (edit(5, "tweaked"), "true"),
                                                ("true", f"{edit(5, 'later')}; {GIT} commit -qam later")]):
        box.sh(f"{edit(5, f'round {number}')}; {GIT} commit -qam inside")
        cordon("apply", "box")
        host(f"{outside}; {GIT} commit -qam outside"), box.sh(inside)
        assert result_of(cordon) == "merged"
        assert box.sh("git status --short; git rev-parse HEAD^2") == head(repo)
    assert box.sh("cat text") == edited((5, "later")) and changed(cordon) == ["text"]


def test_daily_loop_by_fetch_leaves_nothing_to_apply(cordon, repo, box, host):
    box.sh(f"{edit(9, 'box')}; {GIT} commit -qam inside")
    cordon("fetch", "box")
    host(f"{edit(1, 'host')}; {GIT} commit -qam outside; {GIT} merge -q --no-edit cordon/box")
    assert result_of(cordon) == "fast-forwarded"
    assert box.sh("git status --short; git rev-parse HEAD") == head(repo) and changed(cordon) == []
    box.sh(f"{edit(9, 'again')}; echo box | tee gone >new; git add .; {GIT} commit -qm inside; {edit(5, 'uncommitted')}")
    cordon("fetch", "box")
    host(f"git merge -q cordon/box; {edit(9, 'tweaked')}; echo tweaked >new; rm gone; {GIT} commit -qam outside")
    assert result_of(cordon) == "fast-forwarded"
    assert box.sh("git status --short; tail -1 text; cat new") == " M text\ntweaked\ntweaked\n" and changed(cordon) == ["text"]
    box.sh(edit(9, "again")), host(edit(9, "later"))  # what was fetched is now older than what was pulled
    assert paths(cordon.json("pull", "box", code=1), "refused") == ["text"]


def test_branch_follows_an_amended_commit_but_keeps_its_own(cordon, repo, box, host):
    host(f"echo amended >gone; {GIT} commit -qa --amend -m amended")
    assert result_of(cordon) == "reset" and box.sh("git status --short; git rev-parse HEAD") == head(repo)
    own = box.sh(f"echo mine >mine; git add mine; {GIT} commit -qm mine; git rev-parse HEAD")
    cordon("fetch", "box"), host("git checkout -q cordon/box; git checkout -q main")
    assert result_of(cordon) == "current" and box.sh("git rev-parse HEAD") == own


def test_commits_of_a_branch_that_the_host_has_left_are_named_with_a_command_that_drops_them(cordon, repo, box, host):
    host(f"git checkout -qb feature; echo new >feature; git add feature; {GIT} commit -qm feature"), cordon("pull", "box")
    box.sh(f"echo mine >mine; git add mine; {GIT} commit -qm mine"), host("git checkout -q main")
    command = cordon.json("pull", "box")["commits"]["reason"].split("inside: ")[1]
    box.sh("git config user.name Test; git config user.email test@example.test; " + command)
    assert box.sh("git log --format=%s host/HEAD..; git status --short") == "mine\n" and result_of(cordon) == "current"


def test_restore_says_when_apply_would_take_back_a_pull(cordon, box, host):
    cordon("snapshot", "box", "before"), host("echo new >new"), cordon("pull", "box"), cordon("snapshot", "box", "after")
    assert ["take back" in cordon("restore", "box", tag).stderr for tag in ("after", "before")] == [False, True]


@pytest.mark.parametrize("where", ["default", "named", "folder"])
def test_secret_counts_wherever_git_ignores_it(cordon, repo, where):
    cordon.file("repo/local/prod.env", "secret"), cordon.file("repo/local/notes", "")
    cordon.file(*{"default": (".config/git/ignore", "*.env"), "named": ("rules", "*.env"), "folder": ("repo/.gitignore", "local/")}[where])
    cordon.file(".gitconfig", "[core]\nexcludesFile = ~/rules\n")
    assert cordon.create("[filesystem]\nignored_secrets = exclude\n", "box", "--project", repo).sh("ls local") == "notes\n"


def test_branch_is_left_until_the_files_of_the_hosts_commits_are_pulled(cordon, repo, box, host):
    first = head(repo)
    box.sh(edit(1, "box")), host(f"{edit(1, 'host')}; echo host >gone; {GIT} commit -qam second")
    assert result_of(cordon, "gone") == "left"
    assert "files that were not pulled" in cordon("pull", "box", code=1).stderr
    assert box.sh("git rev-parse HEAD host/HEAD") == first + head(repo)
    box.sh("git add text")
    assert "what is staged" in cordon("pull", "box", "--force").stderr and box.sh("git show :text") == edited((1, "box"))
    box.sh("git reset -q")
    assert result_of(cordon) == "fast-forwarded" and box.sh("git status --short") == ""


def test_commits_that_conflict_are_left_with_a_command_that_joins_them(cordon, repo, box, host):
    own = box.sh(f"{edit(1, 'box')}; {GIT} commit -qam inside; {edit(1, 'host')}; {edit(9, 'more')}; git rev-parse HEAD")
    host(f"{edit(1, 'host')}; {GIT} commit -qam outside")
    commits = cordon.json("pull", "box")["commits"]
    assert commits["result"] == "left" and box.sh("git rev-parse HEAD") == own
    box.sh("git config user.name Test; git config user.email test@example.test; export GIT_EDITOR=true; " + commits["reason"].split("inside: ")[1])
    assert result_of(cordon) == "current" and box.sh("git status --short") == ""


def test_commits_do_not_reach_a_sandbox_that_was_not_given_the_repository(cordon, repo, box, host):
    bare = cordon.create("[filesystem]\nexclude = .git", "bare", "--project", repo)
    bare.sh("git init -q"), host(f"echo new >gone; {GIT} commit -qam second")
    assert cordon.json("pull", "bare")["commits"] == {"result": "none"}
    assert bare.sh("cat gone; git cat-file --batch-all-objects --batch-check") == "new\n"
    assert result_of(cordon) == "fast-forwarded"


def test_failure_of_git_inside_is_reported_and_a_second_pull_finishes(cordon, repo, box, host):
    box.sh("touch .git/index.lock")
    host(f"echo new >gone; {GIT} commit -qam second")
    failed = cordon("pull", "box", code=1)
    assert failed.stdout == "modified  gone\n" and "index.lock" in failed.stderr
    box.sh("rm .git/index.lock")
    assert result_of(cordon) == "fast-forwarded"
