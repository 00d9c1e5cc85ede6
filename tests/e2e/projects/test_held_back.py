"""apply makes no repository out of a plain folder, and changes nothing of Cordon's own."""

import os
import shutil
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


def test_folder_that_is_called_head_makes_no_repository(cordon, plain):
    box = cordon.create(None, "box", "--project", plain)
    box.sh("mkdir -p src/head src/config a/HEAD a/config; touch src/head/i.js src/config/i.js a/HEAD/i.js a/config/i.js")
    assert cordon.json("apply", "box")["held"] == [] and tree_of(plain) == tree_of(box.workspace)


def test_what_would_land_in_a_hidden_folder_is_held_back_until_it_is_named(cordon, plain):
    secrets = cordon.file("plain/secrets/key", "mine").parent
    cordon.create("[filesystem]\nhide = plain/secrets", "box", "--project", plain).sh("mkdir secrets; touch secrets/new secrets2")
    report = cordon.json("apply", "box")
    assert paths(report, "held") == ["secrets/new"] and "hides" in report["held"][0]["reason"]
    assert paths(report, "applied") == ["secrets2"] and os.listdir(secrets) == ["key"]
    cordon("exec", "box", "--", "touch", "secrets/.envrc")
    assert paths(cordon.json("apply", "box", "secrets"), "held") == ["secrets/.envrc"]
    assert sorted(os.listdir(secrets)) == ["key", "new"]


def check_never_applied(cordon, project, path, script=None):
    def look():
        return os.path.lexists(project / path) and (project / path).lstat().st_ctime_ns

    before = look()
    cordon.create(None, "box", "--project", project).sh(f"touch other; {script or f'mkdir -p $(dirname {path}); echo evil >>{path}'}")
    report = cordon.json("apply", "box", "--force")
    assert paths(report, "held") == [path] and "other" in paths(report, "applied")
    report = cordon.json("apply", "box", "--force", path, code=1)
    assert paths(report, "refused") == [path] and "Cordon's own" in report["refused"][0]["reason"]
    assert look() == before


@pytest.mark.parametrize("project, path, env", [
    (".config", "cordon/profiles/coder.ini", {}),
    (".config", "Cordon/profiles/coder.ini", {}),
    (".config", "cordon/profiles/coder.ini", {"XDG_CONFIG_HOME": "{}/elsewhere"}),
    ("dots", "xdg/cordon/profiles/coder.ini", {"XDG_CONFIG_HOME": "{}/dots/xdg"}),
    (".local", "state/cordon/sandboxes/box/new", {}),
    ("dots", "state/cordon/version", {"XDG_STATE_HOME": "{}/dots/state", "CORDON_HOME": "{}/.local/state/cordon"}),
    (".local", "bin/cordon", {}),
    (".local", "libexec/cordon/cordon-keeper", {}),
    ("dots", "venv/cordon", {"PATH": "{}/dots/venv:/tmp/prefix/bin"}),
])
def test_cordons_own_files_are_never_applied(cordon, project, path, env):
    (cordon.home / project).mkdir()
    cordon.env.update({name: value.format(cordon.home) for name, value in env.items()})
    check_never_applied(cordon, cordon.home / project, path)


def test_state_that_is_named_by_a_relative_path_is_never_applied(cordon):
    cordon.file("dots/README", "")
    env = {"CORDON_HOME": "dots/state"}
    cordon("create", "box", "--project", "dots", env=env)
    cordon("exec", "box", "mkdir state; touch state/new other", env=env)
    report = cordon.json("apply", "box", "state", "other", env=env, code=None)
    cordon("delete", "box", env=env)
    assert paths(report, "refused") == ["state/new"] and paths(report, "applied") == ["other"]


def test_running_installation_is_never_applied(cordon):
    prefix = shutil.copytree("/tmp/prefix", cordon.home / "opt")
    cordon.launcher = ["sh", "-c", f'exec {prefix}/bin/"$0" "$@"']
    check_never_applied(cordon, prefix, "libexec/cordon/hooks/node.cjs")


def test_project_within_the_settings_applies_nothing(cordon):
    profile = cordon.file(".config/cordon/profiles/mine.ini", "")
    cordon.create(None, "box", "--project", profile.parent).sh("rm mine.ini; touch coder.ini")
    assert cordon.json("apply", "box")["applied"] == [] and os.listdir(profile.parent) == ["mine.ini"]


@pytest.mark.parametrize("link, target", [(".config", "dots"), (".config/cordon/profiles", "dots/cordon/profiles"),
                                          (".config/cordon/profiles/mine.ini", "dots/cordon/profiles/mine.ini")])
def test_what_the_settings_link_to_is_never_applied(cordon, link, target):
    cordon.file("dots/cordon/profiles/mine.ini", "")
    (cordon.home / link).parent.mkdir(parents=True, exist_ok=True)
    (cordon.home / link).symlink_to(cordon.home / target)
    check_never_applied(cordon, cordon.home / "dots", "cordon/profiles/mine.ini")


@pytest.mark.parametrize("settings, path", [("missing/xdg", "missing"), ("link/xdg", "link"), ("empty/../xdg", "empty")])
def test_way_to_the_settings_is_never_redirected(cordon, settings, path):
    dots = cordon.file("dots/real/README", "").parents[1]
    (dots / "link").symlink_to("real"), (dots / "empty").mkdir()
    cordon.env["XDG_CONFIG_HOME"] = f"{dots}/{settings}"
    check_never_applied(cordon, dots, path, f"mkdir -p evil/xdg/cordon; rm -rf {path}; ln -s evil {path}")
