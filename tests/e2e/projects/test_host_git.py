"""The git that Cordon runs on the host finds no repository by itself, and runs nothing from the folder."""

import os
import shlex

import pytest
from repositories import GIT, git, make_repository

COMMIT = f"echo more >>README; git add README; {GIT} commit -qm inside"


def tell_tale(cordon, name):
    """A program that leaves the file `ran` in the home."""
    return cordon.file(name, f"#!/bin/sh\necho $0 >>{cordon.home}/ran\n", 0o755)


def has_run(cordon):
    return (cordon.home / "ran").exists()


def committed(cordon, folder):
    box = cordon.create(None, "box", "--project", folder)
    box.sh("git init -q; " + COMMIT)
    return box


def fetched(repo):
    return git(repo, "log", "-1", "--format=%s", "cordon/box") == "inside\n"


def test_fetch_does_not_take_the_project_itself_for_a_repository(cordon):
    folder = cordon.file("plain/README", "").parent
    committed(cordon, folder)
    git(folder, "init", "-q", "--bare")
    tell_tale(cordon, "plain/hooks/reference-transaction")
    assert "has no .git of its own; run 'git init'" in cordon("fetch", "box", code=1).stderr
    (folder / ".git").mkdir()
    cordon("fetch", "box", code=1)
    assert not has_run(cordon)
    git(cordon.home, "init", "-q", folder)
    cordon("fetch", "box")
    assert fetched(folder) and not has_run(cordon)


def test_fetch_for_a_subfolder_names_the_command_that_fills_the_enclosing_repository(cordon):
    repo = make_repository(cordon)
    committed(cordon, repo / "src")
    said = cordon("fetch", "box", code=1).stderr
    assert f"run in '{repo}'" in said and git(repo, "branch", "-r") == ""
    git(repo, *shlex.split(said.split(": git ")[1]), env=cordon.env)
    assert git(repo, "log", "--format=%s", "FETCH_HEAD") == "inside\n"


@pytest.mark.parametrize("key, value", [
    ("core.hooksPath", "{}/.git/hooks"), ("core.hooksPath", "{}/h"), ("core.fsmonitor", "{}/h/reference-transaction"),
    ("core.alternateRefsCommand", "{}/h/reference-transaction"),
])
def test_fetch_runs_no_hook_or_helper(cordon, key, value):
    repo, other = make_repository(cordon), make_repository(cordon, "other")
    committed(cordon, repo)
    tell_tale(cordon, "repo/h/reference-transaction" if "/h/" in value + "/" else "repo/.git/hooks/reference-transaction")
    cordon.file("repo/.git/objects/info/alternates", f"{other}/.git/objects\n")
    git(repo, "config", key, value.format(repo))
    cordon("fetch", "box")
    assert not has_run(cordon) and fetched(repo)
    git(repo, "fetch", "-q", other, "main:other"), git(repo, "status")
    assert has_run(cordon)


def test_fetch_starts_no_maintenance(cordon):
    repo = make_repository(cordon)
    committed(cordon, repo)
    git(repo, "repack", "-qd")
    for key, value in {"gc.autoPackLimit": "1", "gc.autoDetach": "false", "fetch.unpackLimit": "1"}.items():
        git(repo, "config", key, value)
    cordon("fetch", "box")
    assert len(list(repo.glob(".git/objects/pack/*.pack"))) == 2


def test_fetch_is_not_redirected_to_another_transport(cordon):
    repo = make_repository(cordon)
    committed(cordon, repo)
    git(repo, "config", "protocol.ext.allow", "always")
    git(repo, "config", f"url.ext::{tell_tale(cordon, 'repo/helper')}.insteadOf", "/workspace")
    assert "not allowed" in cordon("fetch", "box", code=1).stderr and not has_run(cordon)


@pytest.mark.parametrize("variable, within", [("GIT_DIR", ""), ("GIT_COMMON_DIR", ""), ("GIT_OBJECT_DIRECTORY", "/objects")])
def test_variables_do_not_lead_git_to_another_repository(cordon, variable, within):
    repo, other = make_repository(cordon), make_repository(cordon, "other")
    committed(cordon, repo)
    cordon("fetch", "box", env={variable: f"{other}/.git{within}"})
    assert fetched(repo) and git(other, "branch", "-r") == ""


@pytest.mark.parametrize("entry", ["{}/repo/bin", "repo/bin", "{}/link", "{}/outside"])
def test_git_is_not_taken_from_the_project(cordon, entry):
    repo = make_repository(cordon)
    committed(cordon, repo)
    planted = tell_tale(cordon, "repo/bin/git")
    (cordon.home / "link").symlink_to(planted.parent)
    (cordon.home / "outside").mkdir(), (cordon.home / "outside/git").symlink_to(planted)
    env = {"PATH": entry.format(cordon.home) + ":" + os.environ["PATH"]}
    assert "+more" in cordon("diff", "box", "--patch", env=env).stdout
    cordon("fetch", "box", env=env)
    assert fetched(repo) and not has_run(cordon)


def test_users_own_git_is_taken_and_a_missing_one_is_named(cordon):
    committed(cordon, make_repository(cordon))
    assert "no git on PATH" in cordon("fetch", "box", env={"PATH": "/tmp/prefix/bin"}, code=1).stderr
    cordon("fetch", "box", env={"PATH": f"{tell_tale(cordon, 'bin/git').parent}:/tmp/prefix/bin"})
    assert has_run(cordon)


def test_patch_is_made_with_a_relative_state_folder(cordon):
    committed(cordon, make_repository(cordon))
    assert "+more" in cordon("diff", "box", "--patch", env={"CORDON_HOME": ".local/state/cordon"}).stdout


@pytest.mark.root
def test_another_users_repository_needs_safe_directory(cordon):
    repo = make_repository(cordon)
    committed(cordon, repo)
    git(repo, "config", "safe.directory", "*")
    cordon.shell("chown -R 4242 repo")
    assert "safe.directory" in cordon("fetch", "box", code=1).stderr
    cordon("fetch", "box", env={"SUDO_UID": "4242"})
    cordon.file(".gitconfig", "[safe]\ndirectory = *\ndirectory =\n")
    cordon("fetch", "box", code=1)
    cordon.file(".gitconfig", "[safe]\ndirectory = ~/repo\n")
    cordon("fetch", "box")
