"""apply makes no repository out of a plain folder, and changes nothing of Cordon's own."""

import subprocess

import pytest
from harness import tree_of

HOOK = "mkdir hooks; printf '#!/bin/sh\\ntouch ran\\n' >hooks/reference-transaction; chmod +x hooks/*"
HEAD = "echo 'ref: refs/heads/main' >HEAD"


def paths(report, key):
    return [item["path"] for item in report[key]]


def is_repository(folder):
    return subprocess.run(["git", "-C", folder, "rev-parse"], capture_output=True).returncode == 0


@pytest.fixture
def plain(cordon):
    return cordon.file("plain/a/b/c/d/e/README", "").parents[5]


@pytest.mark.parametrize("folder", ["", "a/b/c/d/e/", "new/"])
def test_parts_of_a_bare_repository_are_held_back_until_they_are_named(cordon, plain, folder):
    cordon.create(None, "box", "--project", plain).sh(f"mkdir -p ./{folder}; cd ./{folder}; {HEAD}; {HOOK}; mkdir objects refs; touch other")
    report = cordon.json("apply", "box")
    assert paths(report, "held") == [folder + part for part in ("HEAD", "hooks/reference-transaction", "objects/", "refs/")]
    assert (plain / folder / "other").exists() and not is_repository(plain / folder)
    cordon("apply", "box", *(folder + part for part in ("HEAD", "hooks", "objects", "refs")))
    assert is_repository(plain / folder) and (plain / folder / "hooks/reference-transaction").exists()


@pytest.mark.parametrize("first, second", [
    (f"{HOOK}; mkdir objects refs", HEAD), (f"{HOOK}; {HEAD}; mkdir objects", "mkdir refs"), (f"{HOOK}; {HEAD}; mkdir refs", "ln -s a objects"),
    ("mkdir a/objects a/refs; echo a >commondir", HEAD),
])
def test_two_applies_do_not_make_a_repository_in_halves(cordon, plain, first, second):
    cordon.create(None, "first", "--project", plain).sh(first)
    cordon.create(None, "second", "--project", plain).sh(second)
    assert cordon.json("apply", "first")["held"] == []
    assert cordon.json("apply", "second")["applied"] == [] and not is_repository(plain)


def test_parts_count_in_any_case(cordon, plain):
    cordon.create(None, "box", "--project", plain).sh("touch head; mkdir Objects REFS")
    assert cordon.json("apply", "box")["applied"] == []


def test_folders_that_only_have_such_names_are_applied(cordon, plain):
    box = cordon.create(None, "box", "--project", plain)
    box.sh("mkdir objects refs hooks config; touch objects/a refs/a hooks/a config/a a/HEAD")
    cordon("apply", "box")
    assert tree_of(plain) == tree_of(box.workspace)
