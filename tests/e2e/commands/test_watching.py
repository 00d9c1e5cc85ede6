"""term as tmux shows it, the timeline as a parser reads it, and completions."""

import functools
import json
import os
import re
import signal
import subprocess
from html.parser import HTMLParser

import pytest
from harness import Terminal, eventually, helpers

HOSTILE = "<script>alert(1)</script>\"'><img src=x>\x1b]0;title\x07\x1b[2J\u202e\u0301日本"


class Screen:
    def __init__(self, cordon):
        self.cordon = cordon
        self.tmux("new-session", "-d", "-x", "120", "-y", "30", "cordon term; true")  # tmux would wake its own child
        self.expect("SANDBOX")
        (self.pid,) = helpers("term")

    def tmux(self, *words):
        return subprocess.run(["tmux", "-u", "-f", "/dev/null", "-S", self.cordon.home / "tmux", *words], check=True,
                              env=self.cordon.env, text=True, stdout=subprocess.PIPE).stdout

    def text(self):
        return self.tmux("capture-pane", "-p")

    def expect(self, *texts):
        return eventually(lambda: all(text in self.text() for text in texts) and self.text(), texts)

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def resize(self, columns, rows):
        self.tmux("resize-window", "-x", str(columns), "-y", str(rows))


@pytest.fixture
def screen(cordon):
    screen = Screen(cordon)
    yield screen
    screen.press("q")
    eventually(lambda: not helpers("term"))


@pytest.fixture
def asking(cordon, origin):
    return cordon.create(origin.policy("access = read-only", "deny = * /never") + "[network]\ndefault = ask")


def post(box, origin, path):
    client = box.spawn("curl", "-sd", "body", origin.url + path)
    return client, eventually(lambda: [request["id"] for request in box.cordon.json("approvals")["approvals"]
                                       if request["path"] == path])[0]


def test_term_shows_decisions_and_hostile_text_as_text(screen, asking, origin):
    asking("curl", "-s", origin.url + "/fine", origin.url + "/never")
    asking("true", HOSTILE[25:])
    screen.expect("running", "allow GET api.test", "deny GET api.test", r"\x1b]0;title\x07\x1b[2J", r"\u{301}日本")
    assert "title" not in screen.tmux("display", "-p", "#{pane_title}")
    screen.press("d", "Down")
    assert "/fine" not in screen.expect("DENIALS of box", "/never")


def test_term_answers_the_request_that_it_shows(screen, asking, origin):
    first, second = (post(asking, origin, path)[0] for path in ("/first", "/second"))
    screen.expect("1 of 2", "path /first", "y approve")
    screen.press("n")
    assert "rejected" in json.loads(first.stdout.read())["detail"]
    screen.expect("path /second", "body body", "allow=POST /second", "y approve")
    screen.press("a")
    assert json.loads(second.stdout.read())["size"] == 4
    screen.expect("added a rule")
    asking("curl", "-sfd", "x", origin.url + "/second")


def test_request_that_arrives_with_a_key_is_not_approved_by_it(cordon, screen, asking, origin):
    _, shown = post(asking, origin, "/shown")
    screen.expect("path /shown", "y approve")
    os.kill(screen.pid, signal.SIGSTOP)
    cordon("reject", shown)
    late, _ = post(asking, origin, "/late")
    screen.press("y", "y", "y")
    os.kill(screen.pid, signal.SIGCONT)
    screen.expect("path /late", "y approve")
    assert origin.seen == [] and late.poll() is None
    screen.press("y")
    assert json.loads(late.stdout.read())["path"] == "/late"


def test_term_survives_any_size_and_takes_no_answer_to_what_it_cannot_show(screen, asking, origin):
    client, _ = post(asking, origin, "/post")
    for size in ((1, 1), (2, 40), (300, 1), (12, 2)):
        screen.resize(*size)
    screen.expect("too small")
    screen.press("y")
    screen.resize(100, 24)
    screen.expect("path /post", "y approve")
    assert origin.seen == []
    screen.press("y")
    assert client.wait() == 0 and origin.seen == ["POST /post"]


def test_term_needs_a_terminal_and_gives_it_back(cordon):
    assert "cordon logs --tail" in cordon("term", code=2).stderr
    unknown = Terminal(cordon, "env", "TERM=dumb", "cordon", "term")
    assert unknown.finish() == 1 and b"TERM=xterm" in unknown.seen
    terminal = Terminal(cordon, "cordon", "term")
    terminal.expect("coder-sandbox")
    terminal.process.terminate()
    assert terminal.finish() == 128 + signal.SIGTERM and terminal.is_restored


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.rows, self.links, self.text = set(), [], [], ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("href", "src")]
        self.rows += [value.split()[0] for name, value in attributes if (tag, name) == ("tr", "class") and "ports" not in value]

    def handle_data(self, data):
        self.text += data


def test_timeline_has_every_record_and_loads_nothing(cordon, asking, origin):
    asking("curl", "-s", origin.url + "/fine", origin.url + "/never")
    asking("true", HOSTILE)
    asking.write(HOSTILE.replace("/", ""), "x")
    cordon("logs", "box", "--html", "all.html")
    page = Page(cordon.home / "all.html")
    assert len(page.rows) == len(asking.logs()) and {"lifecycle", "exec", "copy", "http", "denied"} <= set(page.rows)
    assert not page.tags & {"script", "img", "link"} and all(link.startswith("#") for link in page.links)
    assert "<script>alert(1)</script>" in page.text and not set(page.text) & set("\x1b\x07\u202e")
    cordon("logs", "box", "--denied", "--html", "some.html")
    assert Page(cordon.home / "some.html").rows == ["denied"]


def test_timeline_of_nothing_is_a_page_and_a_failure_is_said(cordon):
    cordon("logs", "coder-sandbox", "--html", "page.html")
    assert "0 records" in Page(cordon.home / "page.html").text
    assert "leave out --tail" in cordon("logs", "coder-sandbox", "--html", "page.html", "-f", code=2).stderr
    assert "cannot write '/dev/full'" in cordon("logs", "coder-sandbox", "--html", "/dev/full", code=1).stderr


COMPLETED = [("pol\tal\tb\t--webs\t", "policy allow box --websocket "), ("copy mi\tb\t", "copy mine.ini box:"),
             ("sandbox create --profile sec\t--policy m\t", "sandbox create --profile security --policy mine.ini "),
             ("create --from mi\t--profile mi\t", "create --from mine.ini --profile mi"),
             ("-g local exec -w x -n b\t-- b\t", "-g local exec -w x -n box -- b"), ("snapshot l\t", "snapshot list ")]


@pytest.mark.parametrize("shell, set_up", [
    ("bash --norc", r"""source <(cordon completions bash); bind -x '"\C-t": echo "[$READLINE_LINE]"; READLINE_LINE='"""),
    ("zsh -f", "autoload compinit; compinit -u; source <(cordon completions zsh); "
               'show() { echo "[$BUFFER]"; BUFFER=; }; zle -N show; bindkey ^T show'),
], ids=["bash", "zsh"])
def test_shell_completes_commands_options_names_and_files(cordon, box, shell, set_up):
    cordon.file("mine.ini", "")
    terminal = Terminal(cordon, *shell.split())
    terminal.type(set_up + "; echo $((6*7))\n")
    terminal.expect("42\r")
    for typed, line in COMPLETED:
        terminal.type(f"cordon {typed}\x14")
        terminal.expect(f"[cordon {line}]")
    terminal.type("exit\n")
    terminal.finish()


def test_fish_completes_commands_options_names_and_files(cordon, box):
    cordon.file("mine.ini", "")
    for typed, offered in [("pol", ["policy"]), ("exec b", ["box"]), ("policy allow box --webs", ["--websocket"]), ("copy b", ["box:"]),
                           ("create --policy mi", ["mine.ini"]), ("create --profile mi", []), ("exec box -- b", [])]:
        said = cordon.shell(f"""fish -c 'cordon completions fish | source; complete -C "cordon {typed}"'""").stdout
        assert [line.split("\t")[0] for line in said.splitlines()] == offered
    assert "use bash, zsh or fish" in cordon("completions", "csh", code=2).stderr


def test_terminal_is_restored_when_descriptors_run_out(cordon):
    for number in range(6):
        cordon.create(name=f"box{number}")
    terminal = Terminal(cordon, "prlimit", "--nofile=14", "cordon", "term")
    terminal.expect("ulimit -n")
    assert terminal.finish() == 125 and terminal.is_restored


@pytest.mark.parametrize("command", ["list", "status", "get box", "ps box", "usage", "logs box", "logs box -n 2",
                                     "job list box", "job output box", "policy learn box"])
def test_report_is_whole_or_fails_when_descriptors_run_out(cordon, command):
    cordon("run", "--", "true")
    box = cordon.create()
    box("curl", "http://denied.test/", code=None)
    box.detach("echo said; touch said; exec sleep 99")
    box.sh("until [ -e said ]; do sleep 0.05; done")
    cordon("pause", "box")
    steady = functools.partial(re.sub, r'"rss_kib": \d+', "")  # an idle init gives memory back
    whole = steady(cordon(*command.split(), "--json").stdout)
    results = [cordon.shell(f"prlimit --nofile={limit} cordon {command} --json") for limit in range(5, 24)]
    for result in results:
        assert steady(result.stdout) == whole if result.returncode == 0 else "ulimit -n" in result.stderr, result
    assert results[0].returncode != 0 and results[-1].returncode == 0
