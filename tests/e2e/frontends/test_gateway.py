"""-g, against a real sshd on loopback. The far machine is the `cordon` fixture's home."""

import json
import os
import shutil
import signal
import struct
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import Cordon, Terminal, eventually, free_port, is_listening, live_processes, running, tree_of
from mcp_client import Client

HOSTILE_WORDS = ["", "a b", "'", '"', "$(touch pwned)", "`id`", "\\", "!x", "new\nline", "*", "-oX", "--", "é", "%h"]


class Server:
    """Its sessions run in whichever home `link` leads to, behind a login script that chatters."""

    def __init__(self):
        self.folder = folder = Path(tempfile.mkdtemp(prefix="ssh-"))
        self.port, self.link, self.log = free_port(), folder / "home", folder / "log"
        for key in ("host", "user"):
            subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", folder / key], check=True)
        (folder / "sshd").write_text(
            f"ListenAddress 127.0.0.1:{self.port}\nHostKey {folder}/host\nPidFile none\nStrictModes no\n"
            f"AuthorizedKeysFile {folder}/user.pub\nSetEnv PATH={os.environ['PATH']} LANG=C.UTF-8 GITHUB_TOKEN=far\n"
            f'ForceCommand echo Welcome; cd -P {self.link}; HOME=$PWD exec sh -c "$SSH_ORIGINAL_COMMAND"\n')
        (folder / "config").write_text(f"IdentityFile {folder}/user\nUserKnownHostsFile {folder}/known\nLogLevel ERROR\n"
                                       "StrictHostKeyChecking accept-new\nRequestTTY force\nRemoteCommand false\n")
        (folder / "ssh").write_text(f'#!/bin/sh\nexec /usr/bin/ssh -F {folder}/config "$@"\n')
        (folder / "ssh").chmod(0o755)
        self.process = subprocess.Popen(["/usr/sbin/sshd", "-D", "-f", folder / "sshd", "-E", self.log])
        eventually(lambda: is_listening(self.port), "sshd")
        self.url = f"ssh://127.0.0.1:{self.port}"

    def serve(self, far, near):
        near.env.update(CORDON_GATEWAY=self.url, XDG_RUNTIME_DIR=str(self.folder), PATH=f"{self.folder}:{os.environ['PATH']}")
        self.link.unlink(missing_ok=True)
        self.link.symlink_to(far.home)

    def close(self):
        for socket in self.folder.glob("cordon-ssh/*"):
            subprocess.run(["ssh", "-F", "/dev/null", "-S", socket, "-O", "exit", "far"], capture_output=True)
        self.process.terminate()
        self.process.wait()


@pytest.fixture(scope="module")
def server():
    server = Server()
    yield server
    server.close()


@pytest.fixture
def near(cordon, server):
    near = Cordon(Path(tempfile.mkdtemp(prefix="near-")))
    server.serve(cordon, near)
    yield near
    assert list(near.state.glob("sandboxes/*")) == []
    eventually(lambda: not list(cordon.home.glob("**/scratch/.files-*")), "the mirror to go")
    shutil.rmtree(near.home)


def test_command_runs_there_over_one_connection_in_a_private_folder(cordon, near, server):
    near("-g", server.url, "create", "box", env={"CORDON_GATEWAY": ""})
    assert cordon.json("get", "box")["status"] == near.json("get", "box")["status"] == "running"
    near("-g", "local", "get", "box", code=1)
    near("-g", "", "list", code=1)
    near(f"--gateway={server.url}/tmp/prefix/bin/cordon", "sandbox", "get", "box")
    assert "did you mean" in near("get", "bax", code=1).stderr
    assert server.log.read_text().count("Accepted publickey") == 1
    assert (server.folder / "cordon-ssh").stat().st_mode & 0o777 == 0o700


def test_arguments_streams_and_exit_codes_survive(near, box):
    echo = "import sys; print(ascii(sys.argv[1:]))"
    assert near("exec", "box", "--", "python3", "-c", echo, *HOSTILE_WORDS, "\udcff").stdout == ascii(HOSTILE_WORDS + ["\udcff"]) + "\n"
    assert near("exec", "box", "echo", "-n", "--json", "--", "x").stdout == "--json -- x"
    result = near("exec", "box", "cat; echo $A >&2; exit 255", "-e", "A=--b", input="in", code=255)
    assert (result.stdout, result.stderr) == ("in", "--b\n")
    data = os.urandom(1 << 20) * 12
    assert near("exec", "box", "--", "cat", input=data, text=False).stdout == data
    near("exec", "box", "--", "missing", code=127)
    assert near.shell("cordon exec box 'echo 1; echo 2 >&2; echo 3' 2>&1").stdout == "1\n2\n3\n"
    assert near.shell("cordon exec box -- yes | head -1; echo ${PIPESTATUS[0]}").stdout == "y\n141\n"
    assert near.shell("seq 2 | while read n; do cordon list >/dev/null; echo $n; done").stdout == "1\n2\n"
    assert near.shell("cordon logs box -f | head -1").stdout.endswith("created\n")
    assert "cannot write" in near.shell("cordon exec box -- echo x >/dev/full").stderr


def test_signal_passes_a_stream_that_nobody_reads(near, box):
    with open("/dev/zero") as endless:
        client = near.spawn("exec", "box", "trap 'exit 7' USR1; echo ready; yes & wait", stdin=endless)
    assert client.stdout.readline() == b"ready\n"
    client.send_signal(signal.SIGUSR1)
    client.communicate()
    assert client.returncode == 7


def test_signal_to_the_process_group_reaches_the_command_and_spares_ssh(near, box):
    client = near.spawn("exec", "box", "trap 'echo bye; exit 8' TERM; echo ready; sleep 99 & wait", start_new_session=True)
    assert client.stdout.readline() == b"ready\n"
    os.killpg(client.pid, signal.SIGTERM)
    assert (client.communicate()[0], client.returncode) == (b"bye\n", 8)


def test_dead_client_leaves_no_command_and_no_files(near, box):
    client = near.spawn("run", "--upload", near.file("a", "a"), "--", "sleep", "4242")
    eventually(lambda: running("sleep", "4242"))
    client.kill()
    eventually(lambda: not running("sleep", "4242"))


def test_terminal_has_keys_a_size_and_its_modes_back(near, box):
    terminal = Terminal(near, "cordon", "exec", "box", "--", "sh", "-c",
                        r"trap 'stty size' WINCH; trap 'exit 9' INT; printf '\033]52;c;eA==\a'; stty size;"
                        "while :; do sleep 0.05; done")
    terminal.expect("24 80\r\n")
    terminal.resize(31, 99)
    terminal.expect("31 99")
    terminal.type("\x03")
    assert terminal.finish() == 9 and terminal.is_restored and b"]52" not in terminal.seen


def test_ctrl_c_reaches_a_command_without_a_terminal(near, box):
    terminal = Terminal(near, "cordon", "exec", "box", "-T", "trap 'echo caught; exit 5' INT; echo ready; sleep 99 & wait")
    terminal.expect("ready\r\n")
    terminal.type("\x03")
    assert terminal.finish() == 5 and b"caught\r\n" in terminal.seen and b"\r\r" not in terminal.seen


def test_term_and_completions_know_the_far_sandboxes(near, box):
    terminal = Terminal(near, "cordon", "term")
    terminal.expect("running")
    terminal.type("q")
    assert terminal.finish() == 0 and terminal.is_restored
    assert near("completions", "words", "--", "exec", "b").stdout == "words\nbox\n"


def test_policy_files_are_the_near_ones(cordon, near):
    near.file("base.ini", "[egress a]\nhost = a.test\naccess = full")
    near.file("sub/p.ini", "[policy]\nextends = ../base.ini\n")
    assert near("policy", "check", "sub/p.ini").stdout == "sub/p.ini: ok\n"
    near("create", "box", "--policy", near.home / "sub/p.ini")
    assert cordon.json("get", "box")["profile"] == "p.ini" and "a.test" in cordon("policy", "get", "box").stdout
    near("policy", "set", "box", "--policy", "-", input="[egress b]\nhost = b.test\naccess = full")
    assert "c.test" in near.shell(r"cordon policy get --policy <(printf '[egress c]\nhost=c.test\naccess=full')").stdout
    near.file("bad.ini", "[network]\ndefalt = ask")
    assert near("policy", "check", "bad.ini", code=1).stderr.startswith("bad.ini:2:")
    assert "cannot read 'far.ini'" in near("policy", "check", cordon.file("far.ini", "").name, code=1).stderr


def test_far_folders_cannot_be_relative(cordon, near):
    cordon.file("data/x", "far")
    assert "p.ini:2" in near("policy", "check", near.file("p.ini", "[filesystem]\nread = ./data"), code=1).stderr
    near("policy", "check", near.file("p.ini", "[filesystem]\nread = ~/data"))
    assert "far machine" in near("create", "--project", ".", code=2).stderr
    assert near("run", "--mount", cordon.home / "data", "--", "cat", "data/x").stdout == "far"


def test_pull_takes_the_far_machines_project(cordon, near):
    near("create", "box", "--project", cordon.file("app/old", "").parent)
    cordon.file("app/new", "far")
    assert near.json("pull", "box", "new")["pulled"] == [{"path": "new", "change": "added"}]
    assert cordon("exec", "box", "cat new").stdout == "far"


COPIES = ["copy tree box:", "copy tree/. box:flat", "copy ../work/tree/a $PWD/tree/sub box:flat", "upload box tree/a x/y/",
          "upload -n box ../work up", "copy box:tree back", "copy box:tree back", "copy box:tree/a box:x back",
          "copy box:flat/. box:x back/sub", "copy box:tree/. new", "download box tree/sub", "download box tree/a deep/er/b",
          "copy box:tree/link .", "copy box:tree/a box:tree/link missing", "copy box:none .", "copy none box:", "copy tree b",
          "upload box .", "copy box:tree/a box:b", "copy ../locked box:"]


def test_copies_end_as_they_would_on_one_machine(cordon, near):
    def outcome(side):
        box = cordon.create()
        side.file("work/tree/a", "a", 0o750)
        side.file("work/tree/sub/-b c", "b")
        (side.home / "work/tree/link").symlink_to("/etc/passwd")
        script = "".join(f"cordon {line} 2>/dev/null; echo $?;" for line in COPIES)
        codes = side.shell("mkdir locked; touch locked/{1,2}; chmod 0 locked/1; cd work;" + script).stdout
        found = codes.split(), tree_of(side.home / "work"), tree_of(box.workspace)
        cordon("delete", "box")
        return found

    here = outcome(cordon)
    assert outcome(near) == here and "".join(here[0]) == "00000000000001112001"


def test_conversation_flows_both_ways_line_by_line(near, box):
    client = near.spawn("exec", "box", "--", "cat", stdin=subprocess.PIPE, bufsize=0)
    for line in (b"one\n", b"two\n"):
        client.stdin.write(line)
        assert client.stdout.readline() == line
    client.stdin.close()
    assert client.wait() == 0


def test_upload_heeds_the_near_repository(near, box):
    near.file("repo/.gitignore", ".env")
    near.file("repo/app/.env", "secret")
    near.file("repo/app/main", "")
    near.shell("git init -q repo")
    assert "left out 1" in near("upload", "box", "repo/app").stderr and set(tree_of(box.workspace)) == {"app", "app/main"}
    near("upload", "box", "repo/app", "--no-git-ignore")
    assert (box.workspace / "app/.env").exists()


def test_yaml_shells_and_screenshots_are_the_near_ones(near):
    assert "[" in near("policy", "import", near.file("p.yaml", "version: 1\n")).stdout
    assert near("create", "--no-keep", input="echo inside").stdout.endswith("inside\n")
    near("create", "desk", "--profile", "desktop")
    near("desktop", "desk", "screenshot", "shot.png")
    assert (near.home / "shot.png").read_bytes().startswith(b"\x89PNG")


def test_uploads_scripts_folders_and_pages_are_the_near_ones(cordon, near):
    near.file("skill/run.sh", "echo near")
    near("create", "box", "--upload", "skill:in", "--upload", near.home / "skill/run.sh")
    assert near("exec", "box", "cat in/run.sh run.sh").stdout == "echo near" * 2
    near("logs", "box", "--html", "log.html")
    assert "Timeline of box" in (near.home / "log.html").read_text() and not (cordon.home / "log.html").exists()
    near("run", "--script", "skill/run.sh", "--mode", "restricted", "--html", near.home / "report.html")
    assert "SAFE" in (near.home / "report.html").read_text()
    assert near.json("inspect", "--path", "skill", "--mode", "restricted")["verdict"] == "SAFE"
    assert "cannot write 'no/page'" in near("logs", "box", "--html", "no/page", code=1).stderr


def test_image_comes_as_a_stream(cordon, near):
    near.file("root/etc/motd", "near")
    assert "far machine" in near("image", "add", "./root", code=2).stderr
    assert near.shell("tar -cC root . | cordon image add /dev/stdin --name base").returncode == 0
    cordon("image", "delete", "base")


def test_secrets_come_from_the_near_environment_and_stay_off_command_lines(cordon, near):
    def stored():
        return json.loads((cordon.state / "providers/gh.json").read_text())["value"]

    create = ["provider", "create", "gh", "--type", "github", "--from-existing"]
    assert "no variable of this type" in near(*create, code=1).stderr
    near(*create, env={"GH_TOKEN": "one"})
    assert stored() == "one"
    assert "--credential" in near("provider", "update", "gh", "--from-existing", code=2).stderr
    near("provider", "update", "gh", "--credential", "K", env={"K": "two"})
    assert stored() == "two"
    os.mkfifo(cordon.state / "providers/slow.json")  # holds the far command up, to be looked at
    client = near.spawn("provider", "update", "slow", "--credential", "K=three")
    eventually(lambda: running("cordon", "provider", "update", "--credential=K", "--", "slow"))
    assert [pid for pid, (_, argv) in live_processes().items() if "three" in " ".join(argv)] == [client.pid]
    client.kill()


@pytest.mark.parametrize("url", ["ssh://-oProxyCommand=x", "ssh://-l@127.0.0.1", "ssh://a;b", "ssh://$(x)@127.0.0.1",
                                 "ssh://127.0.0.1:0", "ssh://127.0.0.1/a b", "ssh://", "127.0.0.1", "ssh://[::1"])
def test_address_cannot_carry_an_option_or_a_shell_word(near, url):
    assert "ssh://[USER@]HOST[:PORT]" in near("-g", url, "list", code=1).stderr


def test_failures_to_connect_name_the_gateway(near, server):
    assert "no Cordon answered" in near("-g", f"ssh://127.0.0.1:{free_port()}", "exec", "box", "true", code=125).stderr
    assert server.url in near("-g", server.url + "/no/cordon", "list", code=1).stderr
    (near.home / "cordon-ssh").mkdir()
    (near.home / "cordon-ssh").chmod(0o755)
    assert "only you can enter" in near("list", env={"XDG_RUNTIME_DIR": str(near.home)}, code=1).stderr
    near("list")


FILE, FOLDER, LINK, DATA, END = 1, 2, 3, 4, 6
EXIT, TRANSFER, DONE = 8, 9, 10


def record(kind, name=b"", data=b""):
    return struct.pack("=HHIQqq", kind, len(name), 0o755, len(data), 0, 0) + name + data


def frame(kind, value=0):
    return struct.pack("=III", kind, value, 0)


def file(name):
    return record(FILE, name) + record(DATA, data=b"x") + record(END)


@pytest.mark.parametrize("command, answer, code, written", [
    ("download box d out", frame(TRANSFER) + record(FOLDER) + file(b"a") + record(END), 0, {"out/d", "out/d/a"}),
    ("download box d out", frame(TRANSFER) + file(b"../a"), 0, {"out/d"}),
    ("download box d out", frame(TRANSFER) + record(FOLDER) + file(b"../../a") + record(END), 1, {"out/d"}),
    ("download box d out", frame(TRANSFER) + record(FOLDER) + record(LINK, b"l", b"../..") + record(FOLDER, b"l") + file(b"a"),
     1, {"out/d", "out/d/l"}),
    ("logs box --html out/p", frame(TRANSFER) + file(b""), 0, {"out/p"}),
    ("logs box --html out/p", frame(TRANSFER) + record(LINK, data=b"../a"), 1, set()),
    ("upload box out", frame(TRANSFER) + file(b""), 1, set()),
    ("list", frame(TRANSFER) + file(b""), 1, set()),
], ids=["tree", "top name", "dots", "link", "page", "link for a page", "over a source", "unasked"])
def test_far_side_writes_only_what_was_asked_for(near, server, command, answer, code, written):
    (server.folder / "answer").write_bytes(b"\ncordon gateway 1\n" + frame(EXIT) + answer + frame(DONE))
    (server.folder / "mock").write_text(f"#!/bin/sh\ncat {server.folder}/answer; exec cat >/dev/null\n")
    (server.folder / "mock").chmod(0o755)
    (near.home / "out").mkdir()
    near("-g", f"{server.url}{server.folder}/mock", *command.split(), code=code)
    assert set(tree_of(near.home, skipping=[".local", "out"])) == set()
    assert {"out/" + name for name in tree_of(near.home / "out")} == written


def test_mcp_serves_the_far_machines_sandboxes_and_deletes_them_after(cordon, near):
    client = Client(near)
    client("create", name="far")
    assert client("exec", sandbox="far", command="echo there")["stdout"] == "there\n"
    assert cordon.json("get", "far")["status"] == "running"
    assert client.close() == 0 and list(cordon.state.glob("sandboxes/*")) == []


def test_named_result_replaces_a_planted_link_here_and_through_a_gateway(cordon, near):
    cordon.create()
    for side in cordon, near:
        victim = side.file("victim", "mine")
        for words in ("logs", "box", "--html", "page"), ("inspect", "--mode", "honeypot", "--html", "page", "--", "true"):
            (side.home / "page").symlink_to(victim)
            side(*words)
            assert victim.read_text() == "mine" and "<html" in (side.home / "page").read_text()
            (side.home / "page").unlink()
        assert "<html" in side("logs", "box", "--html", "/dev/stdout").stdout


def test_ssh_reaches_a_far_sandbox_and_a_terminal_there_outlives_the_connection(cordon, near):
    near("create", "box", "--env", "WORD=far")
    near.file("config", near("ssh-config").stdout), near.file("f", "sent\n")
    script = """unset CORDON_GATEWAY; ssh="/usr/bin/ssh -F config"
        rsync -e "$ssh" f box.cordon:/workspace && scp -F config box.cordon:/workspace/f back && cat back && $ssh box.cordon printenv WORD"""
    assert near.shell(script).stdout == "sent\nfar\n"
    near("exec", "box", "-d", "-t", "--", "sh", "-c", "echo ready; read word; echo got $word; read _; exit 4")
    first = Terminal(near, "cordon", "attach", "box")
    first.expect("ready"), first.type("this\n"), first.expect("got this")
    first.process.kill(), first.finish()
    second = Terminal(near, "cordon", "attach", "box")
    second.expect("got this"), second.type("\x1c")
    assert second.finish() == 0 and second.is_restored
    near("attach", "box", input="\n", code=4)
