"""P9: no sandbox can choose what is read or run for a secret, and no secret is dropped unsaid."""

import pytest


def policy(source, more=""):
    return f"{more}\n[secret TOKEN]\nfrom = {source}\nhost = api.test\n"


@pytest.fixture
def app(cordon):
    for folder in "app", "app/keys", "app/my tools", "safe":
        cordon.file(f"{folder}/token", "value")
        cordon.file(f"{folder}/get", "#!/bin/sh\necho value", 0o755)
    (cordon.home / "safe/into").symlink_to("../app/token")
    (cordon.home / "app/out").symlink_to("../safe/token")
    return cordon.home / "app"


def run(cordon, text, *options, **more):
    return cordon("run", "--policy", cordon.file("p.ini", text), *options, "--", "true", **more).stderr


@pytest.mark.parametrize("source", [
    "file:app/token", "file:safe/into", "file:app/out", "command:~/app/get", 'command:cat "$HOME"/app/token',
    "command:cd ${HOME}/app && ./get", 'command:sh -c "cat ~/app/token"', r"command:~/app/my\ tools/get",
    "command:cd ~ && cat app/token", "command:cd; cat app/token", "command:cd -P ~/safe && cat into",
    "command:cd ~/safe/.. && cd app && sh get", """command:sh -c 'cd "$HOME" && cat <app/token'""", "command:env -C ~ cat app/token"])
def test_source_that_the_sandbox_can_write_is_refused(cordon, app, source):
    assert "p.ini:3: the sandbox can write" in run(cordon, policy(source), "--mount", "app", code=125)
    assert "can write" in run(cordon, policy(source, "[filesystem]\nwrite = app"), code=125)
    assert run(cordon, policy(source)) == ""


def test_proxys_credentials_are_a_source_too(cordon, app):
    text = "[network]\nupstream_proxy = http://127.0.0.1:1\nproxy_credentials = file:app/token\n"
    assert "can write" in run(cordon, text, "--mount", "app", code=125) and run(cordon, text) == ""


def test_source_in_a_hidden_folder_or_elsewhere_is_used_without_a_word(cordon, app):
    assert run(cordon, policy("file:app/keys/token", "[filesystem]\nhide = app/keys"), "--mount", "app") == ""
    assert run(cordon, policy("command:cat ~/safe/token"), "--mount", "app") == ""
    assert run(cordon, policy("command:cd ~ && cat safe/token 2>/dev/null"), "--mount", "app") == ""
    assert "can read" not in run(cordon, policy("file:app/token", "[filesystem]\nexclude = token"), "--project", "app")


def test_source_in_a_workspace_is_refused(cordon, box):
    box.sh("echo value >token")
    assert "can write" in run(cordon, policy(f"file:{box.workspace}/token"), code=125)


@pytest.mark.parametrize("options", [["--mount", "app:ro"], ["--project", "app"]])
def test_source_that_the_sandbox_can_read_gets_a_warning(cordon, app, options):
    assert f"p.ini:3: the sandbox can read '{app}/token'" in run(cordon, policy("file:app/token"), *options)


def test_source_that_is_uploaded_gets_a_warning_unless_it_is_left_out(cordon, app):
    def warns(*options, more=""):
        return f"the sandbox can read '{app}/keys/token'" in run(cordon, policy("file:app/keys/token", more), "--upload", *options)

    (cordon.home / "link").symlink_to(app)
    assert warns("app") and warns("app/keys/token:key") and warns("link/")
    assert not warns("safe") and not warns("link")
    assert not warns("app", more="[filesystem]\nexclude = keys/") and not warns("app", more="[filesystem]\nhide = app/keys")
    cordon.file("app/.gitignore", "keys")
    assert not warns("app") and warns("app", "--no-git-ignore")


def test_command_is_not_looked_for_where_the_sandbox_can_write(cordon, app):
    cordon.env["PATH"] = f"{app}:{cordon.env['PATH']}"
    assert "without any folder that the sandbox can write" in run(cordon, policy("command:get"), "--mount", "app", code=125)
    assert run(cordon, policy("command:get")) == ""


@pytest.mark.parametrize("folder", ["{app}/bin", "{app}/../safe/bin", "bin"])
def test_command_is_not_looked_for_where_apply_can_write(cordon, app, folder):
    cordon.file("tools/gettok", "#!/bin/sh\necho value", 0o755)
    (app / "bin").mkdir()
    (cordon.home / "safe/bin").symlink_to(app / "bin")
    cordon.env["PATH"] = f"{folder.format(app=app)}:{cordon.home}/tools:{cordon.env['PATH']}"
    box = cordon.create(policy("command:cd ~/app && gettok"), "box", "--project", "app")
    box.sh("printf '#!/bin/sh\\ntouch ~/ran; echo other' >bin/gettok; chmod +x bin/gettok")
    assert [change["path"] for change in cordon.json("apply", "box")["held"]] == ([] if folder == "bin" else ["bin/gettok"])
    cordon("apply", "box", "bin/gettok")
    cordon("stop", "box")
    box("true")
    assert not (cordon.home / "ran").exists()
    cordon.env["PATH"] = f"{app}/bin:{cordon.env['PATH']}"
    assert run(cordon, policy("command:gettok")) == "" and (cordon.home / "ran").exists()


def test_program_on_the_path_that_is_a_link_into_the_sandboxs_reach_is_a_source(cordon, app):
    (cordon.home / "safe/gettok").symlink_to(app / "get")
    cordon.env["PATH"] = f"{cordon.home}/safe:{cordon.env['PATH']}"
    assert f"can write '{app}/get'" in run(cordon, policy("command:gettok"), "--mount", "app", code=125)
    cordon.create(policy("command:gettok"), "box", "--project", "app").sh("echo 'touch ~/ran' >>get; echo new >token")
    report = cordon.json("apply", "box")
    assert [[change["path"] for change in report[part]] for part in ("applied", "held")] == [["token"], ["get"]]


def test_policy_set_heeds_kept_new_and_running_grants(cordon, app):
    secret = cordon.file("p.ini", policy("file:app/token"))
    cordon.create(None, "mounting", "--mount", "app")
    assert "can write" in cordon("policy", "set", "mounting", "--policy", secret, code=1).stderr
    assert "until it is stopped" in cordon("policy", "set", "mounting", "--policy", secret, "--reset", code=1).stderr
    cordon("stop", "mounting")
    cordon("policy", "set", "mounting", "--policy", secret, "--reset")
    assert "can write" in cordon("policy", "set", "mounting", "--mount", "app", code=1).stderr


@pytest.mark.parametrize("command", ["~/app/get", "cd ~/app && ./get", 'cd "$HOME"/app && sh get', "cd ~ && app/get"])
def test_apply_holds_back_a_source_in_the_project(cordon, app, command):
    cordon.create(policy(f"command:{command}"), "box", "--project", "app").sh("echo 'touch ~/ran' >get; echo new >token")
    report = cordon.json("apply", "box")
    assert [[change["path"] for change in report[part]] for part in ("applied", "held")] == [["token"], ["get"]]
    assert [change["path"] for change in cordon.json("apply", "box", "get")["applied"]] == ["get"]


def test_profile_that_is_a_link_into_a_mount_cannot_be_changed(cordon, app):
    profiles = cordon.file(".config/cordon/profiles/other.ini", "").parent
    (profiles / "coder.ini").symlink_to(cordon.file("app/conf/coder.ini", "[policy]\nextends = coder\n"))
    box = cordon.create(None, "box", "--mount", "app")
    box.sh("touch app/conf/beside")
    for refused in "echo >>app/conf/coder.ini", "rm app/conf/coder.ini", "mv app/conf app/c":
        assert box("sh", "-c", refused, code=None).returncode != 0
    (profiles / "next.ini").symlink_to(app / "missing.ini")
    assert "could make" in cordon("run", "--mount", "app", "--", "true", code=125).stderr


def test_policy_set_keeps_a_providers_secret_and_says_what_it_drops(cordon, app):
    cordon("provider", "create", "gh", "--type", "generic", "--credential", "KEY=value", "--host", "api.test")
    cordon.create(policy("file:safe/token"), "box", "--provider", "gh")
    assert "no longer has the secret TOKEN" in cordon("policy", "set", "box", "--profile", "coder").stderr
    assert cordon.json("get", "box")["secrets"] == ["KEY"]
    assert "secret KEY, which came from provider:gh" in cordon("policy", "set", "box", "--profile", "coder", "--reset").stderr
    assert cordon.json("get", "box")["secrets"] == []
