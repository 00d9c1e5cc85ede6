"""cordon agent, with a preset of the user's own. tests/real has the real agents."""

import json

import pytest
from harness import Box
from window import Window

KEY = "made-up-key-0123456789"
PRESET = """
[policy]
extends = agent
[agent]
command = robot --unasked
key = ROBOT_KEY ROBOT_TOKEN
login = ~/.robot/login
install = pip install robot
[filesystem]
tool = robot
[secret ROBOT_KEY]
from = auto:ROBOT_KEY
host = api.test
header = x-key
[secret ROBOT_TOKEN]
from = auto:ROBOT_TOKEN
host = api.test
[file ~/.robot/settings]
line = {"quiet": true,
line = "colour": "#fff"}
[file ~/.robot/key]
with = ROBOT_KEY
line = cordon-secret-ROBOT_KEY-placeholder
"""


@pytest.fixture
def agent(cordon, origin):
    """The agent is a shell. Returns a function that has it run a script in app/."""
    cordon.file(".config/cordon/profiles/robot.ini", PRESET + origin.policy())
    cordon.file("bin/robot", '#!/bin/sh\n[ "$1" = --unasked ] && shift && PS1="robot> " exec sh "$@"\n', 0o755)
    cordon.file("app/notes", "first\n")
    cordon.shell("cd app && git init -q && git config user.name 'Ada \"A\" Tester' && git config user.email ada@example.test &&"
                 "git add . && git commit -qm First").check_returncode()
    cordon.env.update(PATH=f"{cordon.home}/bin:{cordon.env['PATH']}")

    def run(script, *options, key=KEY, cwd="app", **more):
        return cordon("agent", "robot", *options, "--", "-ec", script, cwd=cordon.home / cwd, env={"ROBOT_KEY": key}, **more)
    return run


def key_sent(agent, origin, *options, **more):
    return json.loads(agent(f'curl -s -H "x-key: $ROBOT_KEY" {origin.url}', *options, **more).stdout) and origin.requests[-1].headers["x-key"]


def test_agent_works_on_a_copy_with_its_settings_and_says_what_to_apply(cordon, agent):
    result = agent("cat ~/.robot/*; echo more >>notes; git commit -qam More; git log -1 --format='%an <%ae>'; exit 3", code=3)
    assert result.stdout == 'cordon-secret-ROBOT_KEY-placeholder\n{"quiet": true,\n"colour": "#fff"}\nAda "A" Tester <ada@example.test>\n'
    for words in ("made 'robot-app'", "modified  notes", "cordon apply robot-app", "cordon fetch robot-app"):
        assert words in result.stderr
    assert (cordon.home / "app/notes").read_text() == "first\n"
    again = agent("cat notes")
    assert again.stdout == "first\nmore\n" and "rejoining 'robot-app'" in again.stderr


def test_ignored_secrets_stay_out_and_the_users_edits_come_in_by_pull(cordon, agent):
    cordon.file("app/.gitignore", ".env\nbuilt\n"), cordon.file("app/.env", "A=b\n"), cordon.file("app/built", "")
    result = agent("ls -A")
    assert result.stdout == ".git\n.gitignore\nbuilt\nnotes\n" and ".env" in result.stderr
    cordon.shell("cd app && echo mine >>notes && git commit -qam Mine").check_returncode()
    cordon("pull", "robot-app")
    assert agent("cat notes; git log -1 --format=%s").stdout == "first\nmine\nMine\n"


def test_each_folder_has_its_own_sandbox_and_new_makes_another(cordon, agent):
    cordon.file("other/App!/file", "")
    name = lambda *options, **more: agent("hostname", *options, **more).stdout.strip()
    assert [name(), name(cwd="other/App!"), name("--new"), name(), name("--name", "robot-app")] == [
        "robot-app", "robot-app-2", "robot-app-3", "robot-app-3", "robot-app"]
    cordon("fork", "robot-app", "twin")
    assert name() == "robot-app-3"
    assert name("--name", "twin") == "twin" and agent("", "--name", "twin", "-d").stdout == "1\n"
    assert "another preset or folder" in agent("", "--name", "robot-app-2", code=125).stderr
    assert agent("git init -q; git commit -qm x --allow-empty; git log --format=%ae", cwd="other/App!").stdout == "sandbox@robot-app-2.invalid\n"


def test_home_is_taken_only_when_it_is_named(cordon, agent):
    cordon.file(".ssh/id_rsa", "")
    assert all("--project" in agent("", cwd=folder, code=125).stderr for folder in ("", ".ssh"))
    assert agent("ls", "--project", "app", cwd="").stdout == "notes\n"


def test_live_mounts_the_folder(cordon, agent):
    for _ in range(2):
        assert "apply" not in agent("echo more >>notes; git commit -qam More; ! touch .git/hooks/x", "--live").stderr
    assert cordon.shell("git -C app log --format=%s,%ae -1; cat app/notes").stdout == "More,ada@example.test\nfirst\nmore\nmore\n"


def test_rejoining_takes_the_same_policy_and_refuses_another(cordon, agent):
    agent("", "--memory", "1G")
    cordon("policy", "allow", "robot-app", "other.test")
    agent("", "--memory", "1G"), agent("")
    assert "--new" in agent("", "--memory", "2G", code=125).stderr
    cordon("policy", "set", "robot-app", "--memory", "2G")
    assert "cordon stop" in agent("", "--memory", "2G", code=125).stderr
    cordon("stop", "robot-app"), agent("", "--memory", "2G")
    agent("", "--memory", "1G", code=125)


def test_another_kind_of_key_is_not_ignored(cordon, agent):
    agent("")
    cordon.env["ROBOT_TOKEN"] = "a-token"
    assert "cannot change to ROBOT_TOKEN" in agent("", key="", code=125).stderr
    cordon("stop", "robot-app")
    assert agent("env | grep -o ^ROBOT_[A-Z]*", key="").stdout == "ROBOT_TOKEN\n"


def test_agent_that_suspends_itself_is_continued_and_is_not_started_twice(cordon, agent):
    cordon.env["ROBOT_KEY"] = KEY
    cordon.file("bin/robot", "#!/bin/sh\nstty raw; echo ready; head -c1 >/dev/null; kill -STOP $$; echo continued\n", 0o755)
    assert [cordon("agent", "robot", "-d", cwd=cordon.home / "app").stdout for _ in range(2)] == ["1\n"] * 2
    with Window(cordon, "agent", "robot", cwd=cordon.home / "app") as window:
        window.expect("ready")
        window.type("\x1a")
        window.expect("continued")


def test_file_keeps_quoted_lines_whole_and_with_names_a_secret(cordon):
    box = cordon.create('[file ~/a.yml]\nline = a:\nline = ""\nline = "  b: 1 # one"\n')
    assert box.sh("cat ~/a.yml") == "a:\n\n  b: 1 # one\n"
    assert "no [secret NOPE]" in cordon("policy", "check", cordon.file("bad.ini", "[file ~/a]\nwith = NOPE\n"), code=1).stderr


def test_key_comes_from_the_caller_or_a_provider_for_that_host_and_stays_outside(cordon, agent, origin):
    assert key_sent(agent, origin) == KEY
    assert key_sent(agent, origin, key="second-key") == key_sent(agent, origin, key="") == "second-key"
    assert agent("env | grep ^ROBOT_").stdout == "ROBOT_KEY=cordon-secret-ROBOT_KEY-placeholder\n"
    assert "ROBOT_KEY is not set" in cordon("policy", "set", "robot-app", "--profile", "robot", code=1).stderr
    assert cordon.shell(f"grep -r {KEY} {cordon.state}").stdout == ""

    cordon("stop", "robot-app")
    store = lambda name, host: cordon("provider", "create", name, "--type", "generic", "--credential", f"ROBOT_KEY={name}-key", "--host", host, "--header", "x-key")
    store("elsewhere", "other.test")
    assert "export ROBOT_KEY or ROBOT_TOKEN" in agent("", key="", code=125).stderr
    store("stored", "api.test")
    assert key_sent(agent, origin, key="") == "stored-key"
    cordon("provider", "update", "stored", "--credential", "ROBOT_KEY=newer-key")
    Box(cordon, "robot-app").sh(f'curl -s -H "x-key: $ROBOT_KEY" {origin.url}')
    assert origin.requests[-1].headers["x-key"] == "newer-key"
    store("twin", "api.test")
    assert "--provider" in agent("", "--new", key="", code=125).stderr
    assert key_sent(agent, origin, "--new", "--provider", "twin", key="") == "twin-key"


def test_variable_of_an_optional_secret_is_never_passed(cordon):
    cordon.env.update(ROBOT_KEY=KEY, ROBOT_MODEL="small")
    box = cordon.create("[environment]\npass = ROBOT_*\n[secret OTHER]\nfrom = auto:ROBOT_KEY\nhost = api.test\n")
    assert box.sh("env | grep ^ROBOT_") == "ROBOT_MODEL=small\n"


def test_missing_key_makes_nothing_and_a_login_stands_for_one(cordon, agent):
    assert "--login" in agent("", key="", code=125).stderr and not list(cordon.state.glob("sandboxes/*"))
    assert agent("ls ~/.robot; env | grep -c ^ROBOT_ || :", "--login", key="").stdout == "settings\n0\n"
    agent("", key="", code=125)
    agent("echo token >~/.robot/login", "--login", key=""), agent("", key="")
    assert agent("ls ~/.robot").stdout == "key\nlogin\nsettings\n"


def test_missing_agent_and_wrong_words_get_the_remedy(cordon, agent):
    assert "after '--'" in cordon("agent", "robot", "-p", "hello", cwd=cordon.home / "app", code=125).stderr
    assert "[agent]" in cordon("agent", "coder", cwd=cordon.home / "app", code=125).stderr
    assert "did you mean 'claude'" in cordon("agent", "claud", cwd=cordon.home / "app", code=125).stderr
    (cordon.home / "bin/robot").unlink()
    assert "install it with 'pip install robot'" in agent("", code=125).stderr


def test_denial_is_told_though_the_agent_ends_well(agent):
    assert "--use npm" in agent("curl -s https://registry.npmjs.org/left-pad").stderr
    assert "denied" not in agent("curl -s https://telemetry.test/").stderr


def test_agent_outlives_its_terminal_and_the_same_command_rejoins_it(cordon, agent):
    cordon.env["ROBOT_KEY"] = KEY
    with Window(cordon, "agent", "robot", cwd=cordon.home / "app") as window:
        window.expect("robot>")
        window.type("word=kept; echo $((6 * 7))\n")
        window.expect("42")
    with Window(cordon, "agent", "robot", cwd=cordon.home / "app") as window:
        window.expect("42")
        window.type("echo $word >notes; exit\n")
        window.expect("exit 0")
        assert "modified  notes" in window.text()
    assert agent("tty", "-d").stdout == "2\n" and "/dev/pts/" in cordon("attach", "robot-app").stdout
    cordon("apply", "robot-app")
    assert (cordon.home / "app/notes").read_text() == "kept\n"


@pytest.mark.parametrize("preset", ["claude", "codex", "gemini", "opencode"])
def test_shipped_preset_loads_and_reads_back_as_itself(cordon, preset):
    assert "npm install -g" in cordon("policy", "get", "--profile", preset, env={"PATH": "/tmp/prefix/bin"}, code=1).stderr
    cordon.file(f"bin/{preset}", "#!/bin/sh\n", 0o755)
    cordon.env["PATH"] = f"{cordon.home}/bin:{cordon.env['PATH']}"
    text = cordon("policy", "get", "--profile", preset).stdout
    assert cordon("policy", "get", "--policy", cordon.file("again.ini", text)).stdout == text
    box = cordon.create(None, "box", "--profile", preset)
    assert all(json.loads(path.read_text()) for path in (box.folder / "home").rglob("*.json"))


def test_home_copies_files_and_folders_once(cordon):
    cordon.file("dotfiles/vimrc", "set number\n"), cordon.file(".config/app/a/b", "deep\n"), cordon.file("closed/key", "")
    (cordon.home / ".vimrc").symlink_to("dotfiles/vimrc")
    box = cordon.create("[filesystem]\nhome = ~/.vimrc\nhome = ~/.config/app\n[file ~/.config/app/own]\nline = own\n")
    assert box.sh("cat ~/.vimrc ~/.config/app/a/b ~/.config/app/own; echo changed >~/.vimrc") == "set number\ndeep\nown\n"
    assert (cordon.home / ".vimrc").read_text() == "set number\n"
    for lines, words in (("home = /etc/passwd", "not within your home"), ("home = ~", "not within your home"), ("home = ~/.local/state/cordon", "own state"),
                         ("home = ~/closed/key\nhide = ~/closed", "hides"), ("[file /etc/x]", "~/.config"), ("[file ~/../x]", "~/.config")):
        assert words in cordon("create", "--policy", cordon.file("bad.ini", f"[filesystem]\n{lines}\n"), code=1).stderr
