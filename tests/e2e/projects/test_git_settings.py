"""What git's settings name in a folder is read-only in a mount, and held back by apply."""

import os
import random
import shlex
import subprocess

import pytest
from repositories import FILES, git, make_repository

APP = {**FILES, "h/pre-commit": "", "tools/run": "", "run.py": ""}


@pytest.fixture
def app(cordon):
    return make_repository(cordon, "app", APP)


def configure(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.write(text + "\n")


def held(cordon):
    return {change["path"] for change in cordon.json("diff", "box")["changes"] if "reason" in change}


def check_protected(cordon, folder, *paths):
    """Also that other files are not."""
    tried = [*paths, "README", "src/notes"]
    script = f"for path in {shlex.join(tried)}; do echo x >>$path && echo $path; done; true"
    assert cordon("run", "--mount", f"{folder}:/workspace", "--", "sh", "-c", script).stdout == "README\nsrc/notes\n"
    cordon.create(None, "box", "--project", folder).sh(script)
    report = cordon.json("apply", "box")
    assert {item["path"] for item in report["held"]} == set(paths) and len(report["applied"]) == 2


def hooks_of(cordon, folder):
    return (folder / git(folder, "rev-parse", "--git-path", "hooks", env=cordon.env).rstrip("\n")).resolve()


@pytest.mark.parametrize("text", [
    "[core]\nhooksPath = ~/app/h", "[core]\nhooksPath = ~tester/{name}/app/h", "[core]\nhooksPath = %(prefix)/..{home}/app/h",
    "[core]\nhooksPath = %(prefix)/{home}/app/h", "[core] hooksPath = h", '[CORE]\r\n\tHooksPATH=""h ; why\r', "[core]\nhooksPath = ./\\\nh/",
    "[core]\nhooksPath = ../link/../h", '[a "]\\""][core]hooksPath = {home}/app/h',
])
def test_hooks_are_protected_in_each_spelling(cordon, app, text):
    (cordon.home / "link").symlink_to("app/src")
    configure(app / ".git/config", text.format(home=cordon.home, name=cordon.home.name))
    assert hooks_of(cordon, app) == app / "h"
    check_protected(cordon, app, "h/pre-commit")


@pytest.mark.parametrize("alias, protected", [
    ("log -- src/notes", []), ("!git add . README", []), ("rebase --exec tools/run", ["tools/run"]),
    ("!. run.py", ["run.py"]), ("!true && . run.py", ["run.py"]), ("!if true; then A=1 . run.py; fi", ["run.py"]),
])
def test_alias_protects_only_what_it_runs(cordon, app, alias, protected):
    git(app, "config", "alias.mine", alias)
    check_protected(cordon, app, *protected)


def test_optional_path_is_protected(cordon, app):
    configure(app / ".git/config", "[core]\nhooksPath = :(optional)~/app/h")
    check_protected(cordon, app, "h/pre-commit")


def test_values_are_those_that_git_reads(cordon, app):
    pieces = ["a", "B", " ", "\t", '"', '" ; "', "\\\n", "\\\r\n", "\\t", "\\n", '\\"', "\\\\", "#", ";", "=", "[", "é", "\r", "\\q"]
    heads = ["[core]\nhooksPath=", "[Core] hookspath\t= ", '[x "y"]\n[core]\r\nbare\n hooksPath =', "[other]\nhooksPath=", "[core]\n#hooksPath=",
             "[core]\nx=\\\nhooksPath="]
    chance, trial, text = random.Random(1), cordon.home / "trial", ""
    for n in range(300):
        entry = f"{chance.choice(heads)}{n}_{''.join(chance.choices(pieces, k=chance.randrange(6)))}\n\n"
        trial.write_text(entry)
        text += entry if subprocess.run(["git", "config", "-lf", trial], capture_output=True).returncode == 0 else ""
    configure(app / ".git/config", text)
    listed = subprocess.run(["git", "-C", app, "config", "-z", "--get-all", "core.hooksPath"], capture_output=True, check=True)
    named = set(listed.stdout.decode().split("\0")[:-1])
    box = cordon.create(None, "box", "--project", app)
    box("touch", "--", *named, *(f"{n}_" for n in range(300)))
    assert held(cordon) == named and len(named) > 50


@pytest.mark.parametrize("file, variable, value", [
    (".gitconfig", None, None), (".config/git/config", None, None), ("xdg/git/config", "XDG_CONFIG_HOME", "xdg"),
    ("global", "GIT_CONFIG_GLOBAL", "global"), ("system", "GIT_CONFIG_SYSTEM", "system"), ("app/.git/config.worktree", None, None),
])
def test_hooks_are_protected_wherever_they_are_set(cordon, app, file, variable, value):
    cordon.env.update({variable: str(cordon.home / value)} if variable else {})
    git(app, "config", "extensions.worktreeConfig", "true")
    configure(cordon.home / file, "[core]\nhooksPath = h")
    assert hooks_of(cordon, app) == app / "h"
    check_protected(cordon, app, "h/pre-commit")


def test_includes_are_followed_out_of_the_folder_and_back(cordon, app):
    configure(app / ".git/config", '[includeIf "onbranch:later"]\npath = ~/conf/one')
    configure(cordon.home / "conf/one", "[include]\npath = ../conf/one\npath = pipe\npath = /dev/zero\npath = .\npath = ../app/shared")
    os.mkfifo(cordon.home / "conf/pipe")
    configure(app / "shared", "[core]\nfaulty line\nhooksPath = h")
    check_protected(cordon, app, "h/pre-commit", "shared")


def test_global_settings_that_are_kept_in_the_folder_are_protected(cordon, app):
    configure(app / "gitconfig", "")
    (cordon.home / ".gitconfig").symlink_to("app/gitconfig")
    check_protected(cordon, app, "gitconfig")


def test_enclosing_repository_can_name_what_is_in_the_folder(cordon):
    outer = make_repository(cordon, "outer", {f"app/{path}": text for path, text in APP.items()})
    (outer / ".git/hooks/pre-push").symlink_to("../../app/tools/run")
    git(outer, "config", "core.hooksPath", "app/h")
    check_protected(cordon, outer / "app", "h/pre-commit", "tools/run")


def test_worktree_has_the_hooks_that_its_repository_names(cordon, app):
    git(app, "worktree", "add", "-q", "../tree")
    git(app, "config", "core.hooksPath", "h")
    cordon("run", "--mount", "tree", "--mount", f"{app}/.git:{app}/.git", "touch tree/new && ! touch tree/h/new")
    cordon.create(None, "box", "--project", "tree").sh("touch new h/new")
    assert held(cordon) == {"h/new"}


def test_hooks_at_the_top_are_protected_by_name(cordon, app):
    git(app, "config", "core.hooksPath", ".")
    cordon.file("app/pre-commit", "")
    check_protected(cordon, app, "pre-commit")
    cordon("exec", "box", "touch post-merge")
    assert held(cordon) == {"pre-commit", "post-merge"}


def test_hooks_that_are_mounted_by_their_own_name_too_can_be_written(cordon, app):
    git(app, "config", "core.hooksPath", "~/app/h")
    cordon("run", "--mount", "app", "--mount", "app/h:app/h", "touch app/h/pre-commit")


@pytest.mark.parametrize("value, passed", [("link/h", "link"), ("tools/../h", "tools")])
def test_way_to_the_hooks_cannot_be_redirected(cordon, app, value, passed):
    (app / "link").symlink_to(".")
    git(app, "config", "core.hooksPath", value)
    redirect = f"mkdir -p evil/sub && mv {passed} aside && ln -s evil/sub {passed}"
    cordon("run", "--mount", "app:/workspace", f"touch tools/new && ! ({redirect})")
    cordon.create(None, "box", "--project", app).sh(redirect + "; rm -r aside")
    assert held(cordon) == {passed}


def test_submodule_has_the_hooks_that_its_repository_names_and_costs_no_rename(cordon, app):
    git(app, "-c", "protocol.file.allow=always", "submodule", "-q", "add", make_repository(cordon, "library", APP), "lib")
    cordon("run", "--mount", "app:/workspace", "--", "python3", "-c", "import os; os.rename('run.py', 'lib/moved')")
    git(app / "lib", "config", "core.hooksPath", "h")
    check_protected(cordon, app, "lib/h/pre-commit")


def test_hooks_that_do_not_exist_yet_are_held_back(cordon, app):
    configure(cordon.home / ".gitconfig", "[core]\nhooksPath = ~/app/new/hooks")
    cordon.create(None, "box", "--project", app).sh("mkdir -p new/hooks; touch new/hooks/pre-commit new/other")
    assert held(cordon) == {"new/hooks/pre-commit"}


@pytest.mark.parametrize("key, value, path", [
    ("core.fsmonitor", "~/app/tools/run", "tools/run"), ("filter.x.clean", "tools/run %f", "tools/run"),
    ("diff.x.textconv", "python3 -u run.py", "run.py"), ("merge.x.driver", "sh -c 'cd src && true; ./run.py %A' src/", "run.py"),
    ("credential.https://a.test.helper", "!$HOME/app/tools/run", "tools/run"), ("core.sshCommand", "ssh -oProxyCommand='tools/run %h'", "tools/run"),
    ("core.editor", "'./my editor' --wait", "my editor"), ("gpg.program", "./my editor", "my editor"), ("pager.log", "cat README | ./run.py", "run.py"),
    ("alias.t", '!"$(git rev-parse --show-toplevel)/tools/run" ./src >>src/notes', "tools/run"), ("init.templateDir", "~/app/t", "t/hooks/update"),
])
def test_commands_in_the_folder_are_protected(cordon, app, key, value, path):
    cordon.file("app/" + path, "")
    git(app, "config", key, value)
    check_protected(cordon, app, path)


def test_names_count_from_above_the_folder(cordon):
    for path in ("README", "src/notes", "fish/config.fish", "git/config"):
        cordon.file("dotfiles/.config/" + path, "")
    check_protected(cordon, cordon.home / "dotfiles/.config", "fish/config.fish", "git/config")


@pytest.mark.parametrize("line, most, said", [("[include]path = ../{}", 998, "over 1000 files"), ("[core]hooksPath = {}", 10000, "over 10000 paths")])
def test_settings_too_many_to_follow_stop_the_start(cordon, app, line, most, said):
    configure(app / ".git/config", "\n".join(map(line.format, range(most))))
    cordon("run", "--mount", app, "true")
    configure(app / ".git/config", line.format("a") + "\n" + line.format("b"))
    assert said in cordon("run", "--mount", app, "true", code=125).stderr


def test_hooks_are_found_after_much_else_and_too_much_stops_the_start(cordon, app):
    configure(app / ".git/config", "#" * (31 << 20) + "\n[core]\nhooksPath = h")
    cordon("run", "--mount", app, "! touch app/h/new")
    configure(app / ".git/config", "#" * (1 << 20))
    assert "too large" in cordon("run", "--mount", app, "true", code=125).stderr
