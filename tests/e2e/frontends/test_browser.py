"""A real Chromium, inside. It takes a while to start, so each test tells a longer story."""

import contextlib
import functools
import json
import os
import signal
import threading

import pytest
from harness import Terminal, eventually, live_processes
from screens import SITE, Picture, page

MODULES = "/tmp/source/tests/node/node_modules"


@pytest.fixture
def web(cordon, origin):
    origin.routes.update(SITE)
    return cordon.create("[policy]\nextends = browser-chromium\n" + origin.policy())


@pytest.fixture
def browser(cordon, web):
    def act(*words, **options):
        result = cordon("browser", "box", *words, **options)
        return result.stderr if result.returncode else result.stdout
    return act


def test_a_login_over_https_lasts_across_a_pause_and_only_allowed_hosts_are_reached(cordon, web, browser, origin, serve):
    assert browser("navigate", origin.url + "/login") == f"url: {origin.url}/login\nstatus: 200\ntitle: Log in\n"
    browser("type", "#user", "ada")
    browser("type", "select", "admin")
    browser("type", "#word", "--stdin", input="pässw0rq\n")
    for key in ("Backspace", "d"):
        browser("key", key)
    assert browser("key", "Enter") == f"url: {origin.url}/account\nstatus: 200\ntitle: Account\n"
    assert "title: Log in" in browser("back")
    assert "status: 401\ntitle: Wrong" in browser("click", "button")
    browser("new-tab", origin.url + "/account")

    cordon("pause", "box")
    assert browser("tabs") == f"  1 {origin.url}/session Wrong\n* 2 {origin.url}/account Account\n"
    browser("navigate", origin.url + "/account")
    assert browser("text") == "Hello, Ada\n"
    assert {record["host"] for record in web.logs(kind="dns")} == {"api.test"}, "Chromium has errands of its own"

    assert "status: 403" in browser("navigate", "https://other.test/")
    assert "policy_denied" in browser("text")
    closed = serve()
    assert "ERR_NETWORK_ACCESS_DENIED" in browser("navigate", closed.url, code=1) and closed.connections == 0

    actions = [record["argv"][1:] for record in web.logs(kind="exec")]
    assert ["browser", "navigate", origin.url + "/login"] in actions and ["browser", "key", "Enter"] in actions
    assert ["browser", "type", "#word", "(hidden)"] in actions and ["browser", "key", "d"] not in actions
    assert "ssw0r" not in json.dumps(web.logs())

    # Certificates are still checked.
    web.sh("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost "
           "-addext subjectAltName=DNS:localhost -keyout own.pem -out own.pem 2>/dev/null")
    web.detach("exec openssl s_server -www -accept 8443 -cert own.pem")
    eventually(lambda: "ERR_CERT_AUTHORITY_INVALID" in browser("navigate", "https://localhost:8443/", code=1))


def test_pages_that_misbehave(cordon, browser, origin):
    origin.routes["/odd"] = page("""<title>Odd</title><body style="background: #123456; margin: 0">
        <p><button id=ask onclick="document.title = confirm('Sure?')">ask</button> <a href=/account target=_blank>more</a>
        <button id=off disabled>off</button><b id=unseen hidden>x</b>
        <p style="position: relative"><button id=under>under</button><i id=veil style="position: absolute; inset: 0"></i>
        <script>document.querySelector = document.querySelectorAll = null</script>""")
    origin.routes["/gone"] = page("", 404)
    assert f"url: {origin.url}/gone\nstatus: 404" in browser("navigate", origin.url + "/gone")
    assert "write it whole" in browser("navigate", "example", code=1)
    browser("navigate", origin.url + "/odd")
    assert browser("click", "#ask").endswith("title: true\naccepted confirm: Sure?\n")
    assert browser("eval", "confirm('Again?')") == "true\naccepted confirm: Again?\n"
    for selector, why in {"#off": "is disabled", "#unseen": "is hidden", "#under": "is covered by <i id=veil>",
                          "#none": "matches nothing", "##": "not a valid selector"}.items():
        assert why in browser("click", selector, "--timeout", "1s", code=1)
    assert "is not a key" in browser("key", "Entr", code=1)
    browser("eval", "setTimeout(() => unseen.hidden = false, 200)")
    browser("wait", "#unseen")

    browser("screenshot", "shot.png")
    picture = Picture((cordon.home / "shot.png").read_bytes())
    assert (picture.size, picture.colour(0, 0)) == ((1280, 800), "123456")

    for script, value in {"1e20": "1" + "0" * 20, "({a: [1, null]})": '{"a":[1,null]}', "Promise.resolve('x')": "x",
                          "let n = await 2; n > 1": "true", "'a\\ud800😀'": "a\ufffd😀", "null": "null"}.items():
        assert browser("eval", script) == value + "\n"
    assert "the script threw: ReferenceError" in browser("eval", "missing", code=1)
    assert browser("eval", "'x'.repeat(256 << 10)") == "x" * (256 << 10) + "\n"
    assert browser("eval", "'x'.repeat(256 << 10) + 'y'").endswith("x\n[cut at 256.0 KiB]\n")
    assert "over 16 MiB" in browser("eval", "'x'.repeat(17 << 20)", code=1)

    hostile = "'\\x1b]52;c;eA==\\x07'"
    assert browser("eval", hostile) == "\x1b]52;c;eA==\x07\n"
    for script in (hostile, "throw " + hostile):
        terminal = Terminal(cordon, "cordon", "browser", "box", "eval", script)
        terminal.finish()
        assert b"52;c" in terminal.seen and b"\x1b]" not in terminal.seen

    browser("click", "a")
    eventually(lambda: "2 " + origin.url + "/account" in browser("tabs"))
    assert "title: Account" in browser("switch-tab", "2")
    assert "there is no tab 7" in browser("close-tab", "7", code=1)
    assert browser("close-tab", "2").startswith("* 1 ")
    assert browser("close-tab", "1").startswith("* 3 about:blank")


def kill_inside(box, word):
    processes, keeper = live_processes(), box.keeper()

    def is_inside(pid):
        return pid == keeper or (pid in processes and is_inside(processes[pid][0]))

    for pid, (_, argv) in processes.items():
        if word in " ".join(argv) and is_inside(pid):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)


def test_the_browser_stays_usable_whatever_is_killed_or_stuck(cordon, web, browser, origin):
    callers = [cordon.spawn("browser", "box", "eval", f"window.calls = (window.calls ?? 0) + 1; {n}") for n in range(4)]
    assert [caller.communicate()[0] for caller in callers] == [b"0\n", b"1\n", b"2\n", b"3\n"]
    assert "timed out" in browser("eval", "for (;;);", "--timeout", "500ms", code=1)
    assert browser("eval", "calls") == "4\n"

    release = threading.Event()
    origin.routes["/never"] = lambda request: release.wait()
    caller = cordon.spawn("browser", "box", "navigate", origin.url + "/never", "--timeout", "1h")
    eventually(lambda: "GET /never" in origin.seen)
    caller.kill()
    caller.communicate()
    assert browser("eval", "calls") == "4\n"
    release.set()

    visit = functools.partial(browser, "navigate", origin.url + "/login", code=None)
    for victim in ("--type=renderer", "--user-data-dir", "serve browser"):
        kill_inside(web, victim)
        eventually(lambda: "title: Log in" in visit(), "a page after killing " + victim)
    web("rm", "/tmp/.cordon-pilot")
    assert "title: Log in" in visit()
    cordon("fork", "box", "copy")
    assert "title: Log in" in cordon("browser", "copy", "navigate", origin.url + "/login").stdout


def test_an_idle_browser_does_not_keep_its_sandbox_awake(cordon):
    made = cordon.json("create", "box", "--template", "browser-chromium", "--timeout", "1")
    cordon("browser", "box", "eval", "window.kept = 'still here'")
    eventually(lambda: cordon.json("get", made["sandbox_id"])["status"] == "paused")
    assert cordon.json("browser", "box", "eval", "kept")["text"] == "still here\n"


@pytest.mark.parametrize("launch", [
    "require('puppeteer-core').launch({executablePath: process.env.PUPPETEER_EXECUTABLE_PATH})",
    "require('playwright-core').chromium.launch({executablePath: '/usr/bin/chromium'})",
], ids=["puppeteer", "playwright"])
def test_a_script_drives_its_own_chromium(cordon, origin, launch):
    origin.routes.update(SITE)
    box = cordon.create(f"[policy]\nextends = browser-chromium\n[filesystem]\nread = {MODULES}\n" + origin.policy())
    script = f"""{launch}.then(async browser => {{
        const page = await browser.newPage();
        await page.goto('{origin.url}/login');
        console.log(await page.$eval('#user', field => field.value), (await page.goto('https://other.test/')).status());
        await browser.close();
    }})"""
    assert box("env", "NODE_PATH=" + MODULES, "node", "-e", script).stdout == "old 403\n"


def test_a_missing_program_is_named_with_its_package(cordon):
    cordon.create(None, "box", "--env", "PATH=/workspace")
    assert "Debian package 'chromium'" in cordon("browser", "box", "text", code=1).stderr
    assert "Debian package 'xvfb'" in cordon("desktop", "box", "start", code=1).stderr
    cordon("exec", "box", "--", "/bin/ln", "-s", "/usr/bin/Xvfb", ".")
    assert "Debian package 'xdotool'" in cordon("desktop", "box", "click", "1", "1", code=1).stderr

    assert "Debian package" not in cordon("doctor").stdout
    report = cordon("doctor", env={"PATH": "/tmp/prefix/bin"}).stdout
    assert all(f"Debian package '{package}'" in report for package in ("chromium", "xvfb", "xdotool"))


def test_a_replaced_pilot_can_only_give_a_bounded_answer(cordon, box):
    def answer(script, *words, code):
        box.sh(f"printf '#!/bin/sh\\n%s\\n' '{script}' >/tmp/new; chmod +x /tmp/new; mv /tmp/new /tmp/.cordon-pilot")
        return cordon("desktop", "box", *words, code=code)

    cordon("desktop", "box", "start")
    assert answer("echo short", "start", code=0).stdout == "short\n"
    assert "too long" in answer("head -c 1000000 /dev/zero", "start", code=1).stderr
    assert "not a PNG" in answer("echo words", "screenshot", "shot.png", code=1).stderr
    assert not (cordon.home / "shot.png").exists()


@pytest.mark.parametrize("words, code, hint", [
    ([], 2, "give an action"), (["navigat", "x"], 2, "did you mean 'navigate'"), (["type", "#a"], 2, "give the text"),
    (["screenshot"], 2, "give a file"), (["text", "more"], 2, "more"), (["text", "--timeout", "soon"], 2, "--timeout"),
    (["switch-tab", "two"], 1, "whole number"), (["eval", "\udcff"], 1, "not UTF-8"),
])
def test_a_wrong_action_starts_nothing(cordon, words, code, hint):
    assert hint in cordon("browser", "coder-sandbox", *words, code=code).stderr
    assert cordon.json("get", "coder-sandbox")["status"] == "ready"
