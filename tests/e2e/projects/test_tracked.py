"""A tracked file is copied and applied though a .gitignore names it, whatever form the index has."""

import shutil

import pytest
from harness import tree_of
from repositories import GIT, git, make_repository

NO_GIT = {"PATH": "/tmp/prefix/bin"}
FILES = {".gitignore": "*.log\n", "src/kept.log": "kept\n", "src/dropped.log": "", **{f"many/{n}": "" for n in range(200)}}
FORMS = {"split": {}, "split, version 4": {"GIT_INDEX_VERSION": "4"}, "split, SHA-256": {"GIT_DEFAULT_HASH": "sha256"}}


def repository(cordon, name="repo"):
    repo = make_repository(cordon, name, FILES)
    git(repo, "add", "-f", "src/kept.log")
    git(repo, "commit", "-qm", "kept")
    return repo


@pytest.fixture(params=FORMS)
def split(cordon, request, monkeypatch):
    """kept.log is only in the shared index. So is dropped.log, which the other half marks as deleted."""
    for name, value in FORMS[request.param].items():
        monkeypatch.setenv(name, value)
    repo = repository(cordon)
    git(repo, "add", "-f", "src/dropped.log")
    git(repo, "config", "splitIndex.maxPercentChange", "100")
    git(repo, "update-index", "--split-index")
    git(repo, "rm", "-qr", "--cached", "src/dropped.log", "many")
    return repo


def logs(folder):
    return sorted(path for path in tree_of(folder) if path.endswith(".log"))


def changed(cordon, *options):
    return [change["path"] for change in cordon.json("diff", "box", *options)["changes"]]


@pytest.mark.parametrize("env", [{}, NO_GIT], ids=["git", "no git"])
def test_upload_takes_the_tracked_files_of_a_split_index(cordon, box, split, env):
    cordon("upload", "box", "repo", env=env), cordon("upload", "box", "repo/src", env=env)
    assert logs(box.workspace) == ["repo/src/kept.log", "src/kept.log"]


def test_apply_takes_the_tracked_files_of_a_split_index_on_either_side(cordon, split):
    box = cordon.create(None, "box", "--project", split)
    box.sh("echo x | tee -a src/*.log new.log other.log; git add -f new.log; git update-index --split-index")
    assert changed(cordon) == ["new.log", "src/kept.log"]
    box.sh("git rm -qf --cached src/kept.log")
    cordon("apply", "box")
    assert (split / "src/kept.log").read_text() == "kept\nx\n" and logs(split) == ["new.log", "src/dropped.log", "src/kept.log"]


def test_sparse_index_is_expanded_by_git_and_refused_without_it(cordon, box):
    repo = repository(cordon)
    (repo / "src/dropped.log").unlink()
    git(repo, "sparse-checkout", "set", "--sparse-index", "many")
    cordon.file("repo/src/kept.log", ""), cordon.file("repo/src/dropped.log", "")
    said = cordon("upload", "box", "repo", env=NO_GIT, code=1).stderr
    assert "no git on PATH" in said and "--no-git-ignore" in said
    cordon("upload", "box", "repo")
    assert logs(box.workspace) == ["repo/src/kept.log"]


def test_damaged_index_stops_an_upload(cordon, box):
    (repository(cordon) / ".git/index").write_text("damaged")
    assert f"which files git tracks in '{cordon.home}/repo'" in cordon("upload", "box", "repo", code=1).stderr
    assert logs(box.workspace) == []
    cordon("upload", "box", "repo/many"), cordon("upload", "box", "repo", "--no-git-ignore")


@pytest.mark.parametrize("damage", ["echo >.git/index", "git update-index --split-index; rm .git/sharedindex.*", "rm .git/index; mkfifo .git/index"])
def test_damaged_index_in_the_workspace_stops_an_apply(cordon, damage):
    repo = repository(cordon)
    cordon.create(None, "box", "--project", repo).sh("touch new.log; git add -f new.log; " + damage)
    assert "--ignored" in cordon("apply", "box", code=1).stderr
    cordon("apply", "box", "--ignored")
    assert (repo / "new.log").exists()


def test_asking_git_runs_no_monitor(cordon, box):
    git(repository(cordon), "config", "core.fsmonitor", f"touch {cordon.home}/ran;")
    cordon("upload", "box", "repo")
    assert not (cordon.home / "ran").exists()
    git(cordon.home / "repo", "status")
    assert (cordon.home / "ran").exists()


def test_repositories_within_the_folder_keep_their_tracked_files(cordon, box):
    repository(cordon, "all/one"), repository(cordon, "all/one/two"), repository(cordon, "all/build/clone")
    cordon.file("all/.gitignore", "build/\n")
    cordon("upload", "box", "all")
    assert logs(box.workspace) == ["all/one/src/kept.log", "all/one/two/src/kept.log"]


def test_submodules_tracked_files_are_applied_and_an_ignored_clones_are_not(cordon):
    repo, library = make_repository(cordon), repository(cordon, "library")
    git(repo, "-c", "protocol.file.allow=always", "submodule", "-q", "add", library, "lib")
    shutil.copytree(library, repo / "build/clone")
    cordon.create(None, "box", "--project", repo).sh(f"""
        echo x | tee -a lib/src/kept.log lib/new.log lib/other.log build/clone/src/kept.log; {GIT} -C lib add -f new.log""")
    assert changed(cordon) == ["lib/new.log", "lib/src/kept.log"]


def test_project_in_a_subfolder_is_judged_by_the_enclosing_index(cordon):
    repo = repository(cordon)
    cordon.file("repo/src/.gitignore", "*.log\n")
    cordon.create(None, "box", "--project", repo / "src").sh("echo x | tee -a *.log")
    assert changed(cordon) == ["kept.log"]


@pytest.mark.root
def test_another_users_repository_is_uploaded_without_git(cordon, box):
    repository(cordon)
    cordon.shell("chown -R 4242 repo")
    cordon("upload", "box", "repo")
    assert logs(box.workspace) == ["repo/src/kept.log"]
