"""Work that a deletion, a restore, an expiry or a forced apply would lose is saved, and can be brought back."""

import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import eventually, helpers, helpers_are_gone, running, tree_of
from mcp_client import Client
from repositories import GIT, git, make_repository

WORK = f"""
    git checkout -qb feature; echo committed >src/notes; {GIT} commit -qam second
    echo edited >README; mkdir -p new/empty; echo '#!/bin/sh' >new/tool; chmod 755 new/tool; ln -s README link
    rm Makefile; echo built >app; echo 'touch ran' >.envrc
"""
HOUR = 3600


@pytest.fixture
def repo(cordon):
    return make_repository(cordon)


def saved(cordon):
    return sorted(cordon.state.glob("rescued/*"))


def commands_of(folder):
    return "\n".join(line[4:] for line in (folder / "README").read_text().splitlines() if line.startswith("    "))


def follow_readme(cordon, folder):
    result = cordon.shell("set -e\n" + commands_of(folder))
    assert result.returncode == 0, result.stderr


def worked_in(cordon, *options):
    box = cordon.create(None, "box", "--project", "repo", *options)
    cordon("snapshot", "box", "clean")
    box.sh(WORK)
    return box


def saved_from(cordon, script, project="repo"):
    cordon.create(None, "box", "--project", project).sh(script)
    (folder,) = cordon.json("delete", "box")["saved"]
    return Path(folder)


def fetched(repo, folder):
    """The subject of each ref that the README's fetch made."""
    lines = git(repo, "for-each-ref", "--format=%(refname:lstrip=4) %(subject)", f"refs/remotes/saved/{folder.name}")
    return dict(line.split(" ", 1) for line in lines.splitlines())


def by_delete(cordon, *options):
    worked_in(cordon)
    return cordon("delete", "box", *options).stderr


def by_restore(cordon, *options):
    worked_in(cordon)
    return cordon("restore", "box", "clean", *options).stderr


def by_run(cordon, *options):
    return cordon("run", "--project", "repo", *options, "--", "sh", "-ec", WORK + "exit 7", code=7).stderr


def by_expiry(cordon):
    box = worked_in(cordon)
    cordon("policy", "set", "box", "--lifetime", "100ms", "--on-timeout", "delete", code=None)
    eventually(lambda: not box.folder.exists() and helpers_are_gone())
    return cordon("diff", "box", code=1).stderr


def by_killing_run(cordon, *options, with_keeper=False):
    process = cordon.spawn("run", "--project", "repo", *options, "--", "sh", "-ec", WORK + "exec sleep 7201")
    eventually(lambda: running("sleep", "7201"))
    for pid in helpers("keeper") if with_keeper else []:
        process.send_signal(signal.SIGSTOP)
        os.kill(pid, signal.SIGKILL)
    process.kill()
    process.wait()
    eventually(helpers_are_gone)
    return cordon("list").stderr


def by_killing_everything(cordon, *options):
    return by_killing_run(cordon, *options, with_keeper=True)


def by_agent(cordon):
    client = Client(cordon, "--folder", "repo")
    name = client("create", project=".")["name"]
    assert client("exec", sandbox=name, command=WORK)["exit_code"] == 0
    (path,) = client("delete", sandbox=name)["saved"]
    assert client.close() == 0
    return f"'{path}'"


@pytest.mark.parametrize("who", ["user", pytest.param("root", marks=pytest.mark.root)])
@pytest.mark.parametrize("end", [by_delete, by_restore, by_run, by_expiry, by_killing_run, by_killing_everything, by_agent])
def test_unapplied_changes_and_commits_come_back_by_the_readme(cordon, repo, end, who):
    said = end(cordon)
    (folder,) = saved(cordon)
    assert f"'{folder}'" in said
    assert sorted(tree_of(folder / "files")) == ["README", "link", "new", "new/empty", "new/tool", "src", "src/notes"]
    assert (folder / "deleted").read_text() == "Makefile\n" and list(tree_of(folder / "held")) == [".envrc"]
    follow_readme(cordon, folder)
    assert (repo / "link").read_text() == "edited\n" and os.access(repo / "new/tool", os.X_OK) and not (repo / ".envrc").exists()
    assert git(repo, "show", f"saved/{folder.name}/heads/feature:src/notes") == "committed\n"


@pytest.mark.parametrize("end", [by_delete, by_restore, by_run, by_killing_run, by_killing_everything])
def test_discard_saves_nothing(cordon, repo, end):
    assert end(cordon, "--discard") == "" and saved(cordon) == []


def test_nothing_is_left_where_nothing_would_be_lost(cordon, repo):
    cordon.create(None, "plain").sh("echo work >file")
    cordon.create(None, "untouched", "--project", "repo").sh("echo ignored >app")
    worked_in(cordon)
    cordon("snapshot", "box", "now")
    assert cordon("restore", "box", "now").stderr == ""
    cordon("fetch", "box")
    cordon("apply", "box", ".", ".envrc")
    assert cordon.json("delete", "--all") == {"deleted": ["box", "plain", "untouched"]} and saved(cordon) == []


def test_diff_mentions_commits_until_they_are_fetched(cordon, repo):
    box = cordon.create(None, "box", "--project", "repo")
    assert cordon.json("diff", "box")["unfetched"] == []
    box.sh(f"git checkout -qb side; {GIT} commit -q --allow-empty -m side; git checkout -q main; git pack-refs --all")
    assert "on side; 'cordon fetch box'" in cordon("diff", "box").stderr
    cordon("fetch", "box")
    assert cordon("diff", "box").stderr == ""


def test_small_saved_repository_outlives_the_hosts(cordon, repo):
    cordon.create(None, "box", "--project", repo).sh(f"{GIT} commit -q --allow-empty -m inside")
    (folder,) = map(Path, cordon.json("delete", "box")["saved"])
    shutil.rmtree(repo)
    assert "borrows" not in (folder / "README").read_text()
    assert "README" in git(folder / "commits.git", "rev-list", "--objects", "--all")





@pytest.mark.parametrize("object_format", ["sha1", "sha256"])
def test_saved_repository_has_nothing_that_runs_or_leads_elsewhere(cordon, object_format):
    cordon.file("folder/file", "")
    cordon.create(None, "box", "--project", "folder").sh(f"""
        git init -q --object-format={object_format}; git add .; {GIT} commit -qm only
        git config core.fsmonitor ./run; echo /etc >.git/objects/info/alternates; ln -s /etc/passwd .git/refs/heads/link
        echo secret >closed; mkdir shut; mv closed shut; chmod 0 shut/closed shut""")
    (folder,) = map(Path, cordon.json("delete", "box")["saved"])
    assert git(folder / "commits.git", "log", "--format=%s") == "only\n"
    assert sorted(path.name for path in (folder / "commits.git").iterdir()) == ["HEAD", "config", "objects", "packed-refs", "refs"]
    assert not [path for path in folder.rglob("*") if path.is_symlink() or path.name == "alternates"]
    assert "fsmonitor" not in (folder / "commits.git/config").read_text()
    assert (folder / "files/shut/closed").read_text() == "secret\n"


@pytest.mark.parametrize("words", ["delete box", "restore box clean"])
def test_whole_workspace_is_kept_when_its_changes_cannot_be_told(cordon, repo, words):
    box = worked_in(cordon)
    box.sh("echo secret >~/token")
    (box.folder / "project/manifest").write_text("rubbish")
    path = re.search("saved the whole workspace of 'box' as '(.*?)'", cordon(*words.split()).stderr)[1]
    assert Path(path, "README").read_text() == "edited\n" and not list(cordon.state.glob("rescued/**/token"))


def test_work_is_saved_when_the_projects_folder_has_gone(cordon, repo):
    worked_in(cordon)
    shutil.rmtree(repo)
    (folder,) = map(Path, cordon.json("delete", "box")["saved"])
    assert (folder / "files/README").exists() and git(folder / "commits.git", "log", "--format=%s") == "second\nfirst\n"


def test_readme_never_writes_to_the_current_folder(cordon):
    make_repository(cordon, "it's here/repo")
    other = make_repository(cordon, "other")
    folder = saved_from(cordon, WORK, "it's here/repo")
    before = tree_of(other)
    (cordon.home / "it's here").rename(cordon.home / "moved")
    cordon.shell("cd other\n" + commands_of(folder))
    assert tree_of(other) == before
    (cordon.home / "moved").rename(cordon.home / "it's here")
    follow_readme(cordon, folder)
    assert (cordon.home / "it's here/repo/README").read_text() == "edited\n"


def test_readme_brings_back_a_file_that_became_a_folder_and_the_reverse(cordon, repo):
    folder = saved_from(cordon, "rm -r README src; mkdir README; echo inner >README/file; echo flat >src; echo new >Makefile")
    follow_readme(cordon, folder)
    assert [(repo / name).read_text() for name in ("README/file", "src", "Makefile")] == ["inner\n", "flat\n", "new\n"]
    assert sorted(path.name for path in repo.glob("*.old")) == ["README.old", "src.old"] and (repo / "src.old/notes").exists()


@pytest.mark.parametrize("packed", [False, True])
def test_large_repository_borrows_the_objects_that_the_host_has(cordon, repo, packed):
    git(repo, "config", "core.compression", "0")
    (repo / "large").write_bytes(os.urandom(65 << 20))
    git(repo, "add", "."), git(repo, "commit", "-qm", "large")
    if packed:
        git(repo, "gc", "-q")
    folder = saved_from(cordon, f"echo x >README; {GIT} commit -qam small; {'git repack -qd;' * packed} {GIT} commit -q --allow-empty -m loose")
    assert disk_use(folder) < 1 << 20 and "borrows" in (folder / "README").read_text()
    follow_readme(cordon, folder)
    assert fetched(repo, folder) == {"heads/main": "loose"} and git(repo, "fsck", "--no-dangling") == ""


@pytest.mark.parametrize("host", ["unborn HEAD", "no .git", "sha256", "subfolder", "shared clone", "worktree", "gone"])
def test_readme_fetches_the_commits_whatever_the_host_has(cordon, repo, host):
    project, script = cordon.home / "project", f"echo x >new; git add new; {GIT} commit -qm inside"
    if host in ("no .git", "sha256", "subfolder"):
        project = repo / "src" if host == "subfolder" else cordon.file("project/file", "").parent
        script = f"git init -q -b main --object-format={'sha256' if host == 'sha256' else 'sha1'}; {script}"
    elif host == "worktree":
        git(repo, "worktree", "add", "-q", project)
    else:
        git(repo, "clone", "-q", "--shared" if host == "shared clone" else "--no-local", repo, project)
    options = ["--mount", f"{repo}:{repo}:ro"] if host == "shared clone" else []
    cordon.create(None, "box", "--project", project, *options).sh(script + ("; git checkout -q --orphan unborn" if host == "unborn HEAD" else ""))
    if host == "gone":
        shutil.rmtree(project)
    (folder,) = map(Path, cordon.json("delete", "box")["saved"])
    follow_readme(cordon, folder)
    assert list(fetched(project, folder).values()) == ["inside"] and fetched(repo, folder).keys() <= ({"heads/project"} if host == "worktree" else set())


def test_stashes_tags_notes_and_detached_commits_are_mentioned_and_saved(cordon, repo):
    box = cordon.create(None, "box", "--project", "repo")
    box.sh(f"""
        for name in older newer; do echo $name >README; {GIT} stash -q -m $name; done
        {GIT} tag -m tagged v1; {GIT} notes add -m note; git pack-refs --all
        git worktree add -q --detach /tmp/tree; {GIT} -C /tmp/tree commit -q --allow-empty -m aside
        git checkout -q --detach; {GIT} commit -q --allow-empty -m detached""")
    others = ["detached/worktrees/tree/HEAD", "notes/commits", "stash", "stash-1", "tags/v1"]
    report = cordon.json("diff", "box")
    assert (report["unfetched"], report["unfetchable"]) == (["HEAD"], others) and " ".join(others) in cordon("diff", "box").stderr
    (folder,) = map(Path, cordon.json("delete", "box")["saved"])
    follow_readme(cordon, folder)
    subjects = ["aside", "Notes added by 'git notes add'", "On main: newer", "On main: older", "tagged"]
    assert fetched(repo, folder) == {"detached/HEAD": "detached", **dict(zip(others, subjects))}
    assert re.search("Not saved: .*staged.*submodules", (folder / "README").read_text(), re.S)


def test_two_saves_are_fetched_side_by_side(cordon, repo):
    folders = [saved_from(cordon, f"{GIT} commit -q --allow-empty -m {subject}") for subject in ("one", "two")]
    for folder in folders:
        follow_readme(cordon, folder)
    assert [fetched(repo, folder) for folder in folders] == [{"heads/main": "one"}, {"heads/main": "two"}]


def test_host_files_that_force_replaced_are_saved(cordon, repo):
    box = cordon.create(None, "box", "--project", "repo")
    box.sh("echo theirs >README; echo theirs >src/notes")
    (repo / "README").write_text("mine\n")
    assert "saved" not in cordon.json("apply", "box", "--force")
    (repo / "src/notes").write_text("edited since\n")
    (undone,) = map(Path, cordon.json("apply", "box", "--undo", "--force")["saved"])
    assert (undone / "replaced/1/src/notes").read_text() == "edited since\n" and (repo / "README").read_text() == "mine\n"
    cordon("apply", "box", "--force")
    (deleted,) = map(Path, cordon.json("delete", "box")["saved"])
    assert {name: contents[0] for name, contents in tree_of(deleted / "replaced/1").items()} == {"README": b"mine\n"}


def plant(cordon, name, hours, size):
    folder = cordon.file(f"{cordon.state}/rescued/{name}/size", str(size)).parent
    os.utime(folder, (time.time() - hours * HOUR,) * 2)


def test_saved_work_is_bounded_by_age_and_size(cordon, repo):
    cordon("list")
    plant(cordon, "a.ancient", 30 * 24 + 1, 1)
    plant(cordon, "b.old", 30 * 24 - 1, 1)
    cordon("list")
    assert [path.name for path in saved(cordon)] == ["b.old"]
    plant(cordon, "c.large", 3, 1 << 30)
    plant(cordon, "d.large", 2, 1 << 30)
    cordon("list")
    assert [path.name for path in saved(cordon)] == ["c.large", "d.large"]
    plant(cordon, "e.huge", 0.5, 3 << 30)
    by_run(cordon)
    assert [path.name[:3] for path in saved(cordon)] == ["d.l", "e.h", "run"]


def test_save_over_the_limit_evicts_no_other_and_stays_while_it_is_the_newest(cordon):
    cordon("list")
    plant(cordon, "a.small", 5, 1)
    plant(cordon, "b.huge", 4, 3 << 30)
    cordon("list")
    assert [path.name for path in saved(cordon)] == ["a.small", "b.huge"]
    plant(cordon, "c.small", 3, 1)
    cordon("list")
    assert [path.name for path in saved(cordon)] == ["a.small", "c.small"]


def disk_use(path):
    return int(subprocess.run(["du", "-sB1", path], check=True, capture_output=True).stdout.split()[0])


def test_history_of_applies_stays_within_the_disk_limit_and_is_counted(cordon, repo):
    box = cordon.create(None, "box", "--project", "repo", "--disk", "20M")
    box.sh("echo theirs >README")
    (repo / "README").write_text("mine\n")
    cordon("apply", "box", "--force")
    versions = []
    for _ in range(10):
        box.sh("head -c 2M /dev/urandom >data")
        cordon("apply", "box")
        versions.append((repo / "data").read_bytes())
    used = disk_use(box.folder / "project") + disk_use(box.workspace)
    assert 10 << 20 < used < 20 << 20 and abs(cordon.json("usage", "box")["usage"][0]["disk_bytes"] - used) < 1 << 20
    undone = 0
    while cordon("apply", "box", "--undo", code=None).returncode == 0:
        undone += 1
        assert (repo / "data").read_bytes() == versions[-1 - undone]
    assert 1 < undone < 9 and (saved(cordon)[0] / "replaced/1/README").read_text() == "mine\n"


def test_last_hundred_applies_can_be_undone(cordon, repo):
    box = cordon.create(None, "box", "--project", "repo")
    for number in range(102):
        (box.workspace / "README").write_text("x" * number)
        cordon("apply", "box")
    assert len(list(box.folder.glob("project/undo.*"))) == 100
    cordon("apply", "box", "--undo")
    assert (repo / "README").read_text() == "x" * 100


def test_applies_at_once_on_nested_projects_keep_each_files_own_contents(cordon):
    names = [f"{side}{number}" for side in "ab" for number in range(300)]
    for name in names:
        cordon.file(f"p/sub/{name}", "old\n")
    outer, inner = cordon.create(None, "outer", "--project", "p"), cordon.create(None, "inner", "--project", "p/sub")
    for mark in range(3):
        outer.sh(f"cd sub; for f in a*; do echo $f {mark} >$f; done")
        inner.sh(f"for f in b*; do echo $f {mark} >$f; done")
        applies = [cordon.spawn("apply", name, stdout=subprocess.DEVNULL) for name in ("outer", "inner")]
        assert [process.wait() for process in applies] == [0, 0]
        assert {path.name: path.read_text() for path in (cordon.home / "p/sub").iterdir()} == {name: f"{name} {mark}\n" for name in names}


def test_nested_applies_at_once_refuse_what_both_have_changed(cordon):
    for number in range(300):
        cordon.file(f"p/sub/{number}", "old\n")
    for name, folder, inside in ("outer", "p", "sub"), ("inner", "p/sub", "."):
        cordon.create(None, name, "--project", folder).sh(f"for f in {inside}/*; do echo {name} >$f; done")
    applies = [cordon.spawn("apply", name, stdout=subprocess.DEVNULL) for name in ("outer", "inner")]
    assert sorted(process.wait() for process in applies) == [0, 1]
    assert len({path.read_text() for path in (cordon.home / "p/sub").iterdir()}) == 1
