"""The four real agents under their shipped presets. One local server bears the vendors' names, and plays the model."""

import base64
import json
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import pytest
from harness import Box, eventually
from models import DONE, PROMPT, ROUTES
from registries import fixed
from servers import Authority
from window import Window

HOSTS = """api.anthropic.com platform.claude.com api.openai.com auth.openai.com chatgpt.com generativelanguage.googleapis.com
    oauth2.googleapis.com www.googleapis.com cloudcode-pa.googleapis.com models.opencode.ai""".split()
KEY = "made-up-key-0123456789"


class Agent(NamedTuple):
    preset: str
    variable: str
    header: str
    headless: list
    ready: str  # on its screen once it takes a prompt
    leave: str


AGENTS = [Agent("claude", "ANTHROPIC_API_KEY", "x-api-key", ["-p"], "bypass permissions on", "/exit"),
          Agent("claude", "CLAUDE_CODE_OAUTH_TOKEN", "Authorization", ["-p"], "bypass permissions on", "/exit"),
          Agent("codex", "OPENAI_API_KEY", "Authorization", ["exec"], "YOLO mode", "/quit"),
          Agent("gemini", "GEMINI_API_KEY", "x-goog-api-key", ["-p"], "Type your message", "/quit"),
          Agent("opencode", "ANTHROPIC_API_KEY", "x-api-key", ["run"], "Ask anything", "/exit")]
each_agent = pytest.mark.parametrize("agent", AGENTS, ids=lambda agent: f"{agent.preset}-{agent.variable}")


@pytest.fixture(scope="module")
def authority():
    return Authority(Path(tempfile.mkdtemp(prefix="ca-")), HOSTS)


@pytest.fixture
def origin(cordon, serve, resolver):
    """The user's own profiles add only where the mock is: its address and its CA."""
    resolver.addresses = dict.fromkeys(HOSTS, "127.0.0.1")
    server = serve(port=443)
    server.routes = {**ROUTES, "/api.json": fixed("", 404), "/": fixed({})}
    for agent in AGENTS:
        cordon.file(f".config/cordon/profiles/{agent.preset}.ini",
                    f"[policy]\nextends = {agent.preset}\n[network]\nprivate = 127.0.0.0/8\nca = {server.authority.root}\n")
    cordon.env["PATH"] = f"/tmp/data/clients/node_modules/.bin:{cordon.env['PATH']}"
    return server


@pytest.fixture
def app(cordon):
    cordon.file(".gitconfig", "[user]\nname = Ada Tester\nemail = ada@example.test\n")
    cordon.file("app/notes.txt", "first\n"), cordon.file("app/.gitignore", ".env\n"), cordon.file("app/.env", f"OTHER={KEY}\n")
    cordon.file("app/.claude/settings.json", '{"sandbox": {"enabled": true}}')
    cordon.shell("cd app && git init -q && git add . && git commit -qm First").check_returncode()
    return cordon.home / "app"


def check_work(cordon, origin, agent):
    box = Box(cordon, f"{agent.preset}-app")
    assert box.sh("git log -1 --format='%s by %an <%ae>'; git status --short") == "Edited by Ada Tester <ada@example.test>\n"
    asked = [request for request in origin.requests if request.command == "POST" and request.path.startswith(tuple(ROUTES))]
    assert asked and all(request.headers[agent.header].endswith(KEY) for request in asked)
    assert "CORDON_SANDBOX" in box.sh("cat ~/seen-env")
    assert cordon.shell(f"grep -rl {KEY} {cordon.state}").stdout == ""


def say(window, text):
    """An Enter that comes with the text is taken for part of a paste."""
    window.type(text)
    window.expect(text)
    time.sleep(0.7)
    window.press("Enter")


@each_agent
def test_agent_edits_and_commits_headless(cordon, origin, app, agent):
    result = cordon("agent", agent.preset, "--", *agent.headless, PROMPT, cwd=app, env={agent.variable: KEY})
    assert DONE in result.stdout and "modified  notes.txt" in result.stderr and f"cordon apply {agent.preset}-app" in result.stderr
    check_work(cordon, origin, agent)


@each_agent
def test_agent_works_on_its_screen_outlives_its_terminal_and_its_work_is_applied(cordon, origin, app, agent):
    cordon.env[agent.variable] = KEY
    with Window(cordon, "agent", agent.preset, cwd=app) as window:
        window.expect(agent.ready)
        say(window, PROMPT)
        window.expect(DONE)
    del cordon.env[agent.variable]
    with Window(cordon, "agent", agent.preset, cwd=app, size=(100, 30)) as window:
        window.expect(DONE)
        window.press("C-\\")
        window.expect("exit 0")
        assert window.ask("alternate_on") == window.ask("mouse_any_flag") == "0"
    with Window(cordon, "attach", f"{agent.preset}-app") as window:
        window.expect(DONE)
        say(window, agent.leave)
        window.expect("exit 0")
        assert "modified  notes.txt" in window.text() and "denied" not in window.text()
    check_work(cordon, origin, agent)
    cordon("apply", f"{agent.preset}-app")
    assert (app / "notes.txt").read_text() == "first\nedited\n"


TOKEN = "made-up-login-token"


def jwt(claims):
    return ".".join(base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") for part in ({"alg": "none"}, claims, TOKEN))


def log_in_to_claude(window, origin):
    account = {"account": {"uuid": "a", "email_address": "ada@example.test", "email": "ada@example.test"}, "organization": {"uuid": "o", "organization_type": "claude_max"}}
    origin.routes = {"/v1/oauth/token": fixed({"access_token": TOKEN, "refresh_token": "r", "expires_in": 9000, "scope": "user:inference user:profile", **account}),
                     "/api/oauth/profile": fixed(account), **origin.routes}
    window.expect("/login")
    say(window, "/login")
    window.expect("Select login method")
    window.press("Enter")
    window.expect("Paste code")
    window.type("code#state"), time.sleep(0.7), window.press("Enter")
    window.expect("Login successful")
    return TOKEN


def log_in_to_codex(window, origin):
    token = jwt({"email": "ada@example.test", "exp": 4102444800, "https://api.openai.com/auth": {"chatgpt_plan_type": "plus", "chatgpt_account_id": "a"}})
    origin.routes = {"/api/accounts/deviceauth/usercode": fixed({"device_auth_id": "d", "user_code": "CODE-1234", "interval": "1"}),
                     "/api/accounts/deviceauth/token": fixed({"authorization_code": "c", "code_challenge": "c", "code_verifier": "v"}),
                     "/backend-api/wham/accounts/check": fixed({"accounts": [
                         {"id": "a", "workspace_backend_origin": "https://chatgpt.com", "account_routing_override": "NO_CONSTRAINT"}]}),
                     "/oauth/token": fixed({"id_token": token, "access_token": token, "refresh_token": "r"}), **origin.routes}
    window.expect("Device Code")
    window.press("Down", "Enter")
    window.expect("Signed in")
    return token


def log_in_to_gemini(window, origin):
    origin.routes = {"/token": fixed({"access_token": TOKEN, "refresh_token": "r", "expires_in": 9000, "token_type": "Bearer", "scope": "all"}),
                     "/oauth2/v2/userinfo": fixed({"email": "ada@example.test"}),
                     "/v1internal:loadCodeAssist": fixed({"currentTier": {"id": "free-tier"}, "cloudaicompanionProject": "p"}), **origin.routes}
    window.expect("Sign in with Google")
    window.press("Enter")
    window.expect("authorization code")
    say(window, "code")
    window.expect("Type your message")
    return TOKEN


def log_in_to_opencode(window, origin):
    window.expect("Ask anything")
    say(window, "/connect")
    window.expect("Connect a provider")
    say(window, "anthropic")
    window.expect("API key")
    say(window, TOKEN)
    return TOKEN


@pytest.mark.parametrize("agent", {agent.preset: agent for agent in AGENTS}.values(), ids=lambda agent: agent.preset)
def test_login_from_inside_serves_the_next_start(cordon, origin, app, agent):
    assert "--login" in cordon("agent", agent.preset, cwd=app, code=125).stderr
    with Window(cordon, "agent", agent.preset, "--login", cwd=app) as window:
        token = globals()[f"log_in_to_{agent.preset}"](window, origin)
        eventually(lambda: cordon.shell(f"grep -rq {token} {cordon.state}/sandboxes/*/home --include='*.json'").returncode == 0)
    cordon("stop", f"{agent.preset}-app")
    result = cordon("agent", agent.preset, "--", *agent.headless, PROMPT, cwd=app)

    assert DONE in result.stdout and "modified  notes.txt" in result.stderr and "denied" not in result.stderr
    assert any(token in str(request.headers) for request in origin.requests if request.path.startswith(tuple(ROUTES)))
