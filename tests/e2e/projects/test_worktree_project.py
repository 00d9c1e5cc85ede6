"""A linked worktree as a project brings no more of its repository than the policy and the offer allow."""

import pytest
from mcp_client import Client
from repositories import git, make_repository


@pytest.fixture
def repo(cordon):
    repo = make_repository(cordon, "all/repo")
    git(repo, "worktree", "add", "-q", "../tree")
    git(repo, "config", "http.extraHeader", "token")
    cordon.file("all/repo/.git/worktrees/tree/own.key", "token")
    return repo


@pytest.mark.parametrize("patterns, left", [
    ([], ".git/config\n.git/own.key\n"), ([".git/config"], ".git/own.key\n"), (["*.key"], ".git/config\n"), (["/.git/*.key", "config"], ""),
])
def test_exclude_applies_to_the_repositorys_files(cordon, repo, patterns, left):
    box = cordon.create("[filesystem]\n" + "".join(f"exclude = {pattern}\n" for pattern in patterns), "box", "--project", "all/tree")
    assert box.sh("grep -rlx '.*= token\\|token' .git | sort") == left
    assert box.sh("git status --short --branch") == "## tree\n" and cordon.json("diff", "box")["changes"] == []


def test_exclude_of_the_git_folder_leaves_the_repository_out(cordon, repo):
    box = cordon.create("[filesystem]\nexclude = .git/", "box", "--project", "all/tree")
    assert (box.workspace / ".git").is_file() and cordon.json("diff", "box")["changes"] == []


@pytest.mark.parametrize("folders, exclude, is_copied", [
    (["all/tree"], "none", False), (["all"], "repo/", False), (["all"], "repo/.git/config", False),
    (["all"], "none", True), (["all/tree", "all/repo"], "none", True),
])
def test_agent_gets_the_repository_only_if_that_is_on_offer(cordon, repo, folders, exclude, is_copied):
    policy = cordon.file("p.ini", f"[filesystem]\nexclude = {exclude}\n")
    client = Client(cordon, "--policy", policy, *(word for folder in folders for word in ("--folder", folder)))
    box = client("create", project=str(cordon.home / "all/tree"))["name"]
    listed = client("exec", sandbox=box, command="ls README .git/config")["stdout"]
    client.close()
    assert listed == (".git/config\nREADME\n" if is_copied else "README\n")
