"""Runs the manual's shell blocks as they stand, each page in order, for a new user.

The public hosts that they name are one local server. The user's own profiles lead there, through a proxy.
"""

import re
import select
import socket
import socketserver
import subprocess
import tempfile
from pathlib import Path

import images
import pytest
from harness import Cordon, eventually
from repositories import make_repository
from screens import page
from servers import Authority, Origin, serve_in_background
from frontends.test_gateway import Server

SOURCE = Path("/tmp/source")
NOT_RUN = ("make ", "claude ", "cordon term")  # the build, another product, and what test_watching.py drives
MAKEFILE = "all test:\n\tmkdir -p dist && echo made >dist/result\n"
LOGIN = "<title>Log in</title><form><input id=user name=user><input id=password type=password><button>Go</button></form>"


def blocks(name, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (SOURCE / name).read_text(), re.M | re.S)


class Tunnel(socketserver.StreamRequestHandler):
    def handle(self):
        while self.rfile.readline().strip():
            pass
        with socket.create_connection(("127.0.0.1", self.server.target)) as far:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            other = {far: self.request, self.request: far}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                other[ready].sendall(data)


@pytest.fixture
def site(cordon):
    origin = Origin(Authority(Path(tempfile.mkdtemp(prefix="ca-")), ["api.github.com", "example.com"]))
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as proxy:
        proxy.target = origin.port
        serve_in_background(proxy)
        for name in ("coder", "browser-chromium"):
            cordon.file(f".config/cordon/profiles/{name}.ini", f"[policy]\nextends = {name}\n[network]\n"
                        f"ca = {origin.authority.root}\nupstream_proxy = http://127.0.0.1:{proxy.server_address[1]}\n")
        yield origin
        proxy.shutdown()
    origin.close()


def follow(cordon, name, instead=(), folder="."):
    """Returns what the page's commands print. Each has to succeed."""
    script = "".join(blocks(name, "sh"))
    for shown, used in dict(instead).items():
        assert shown in script
        script = script.replace(shown, used)
    lines = [line for line in script.splitlines() if not line.startswith(NOT_RUN)]
    result = subprocess.run(["bash", "-evo", "pipefail", "-c", "\n".join(lines)], env=cordon.env, cwd=cordon.home / folder,
                            text=True, stdin=subprocess.DEVNULL, capture_output=True, timeout=300)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def install_agent(cordon, folder):
    """A stand-in, since the real ones are in tests/real."""
    cordon.file(f"{folder}/notes", "")
    for name, script in {"claude": "echo edited >notes", "aider": "", "code": "echo $1", "ssh": f'exec /usr/bin/ssh -F {cordon.home}/.ssh/config "$@"'}.items():
        cordon.file(f"bin/{name}", f"#!/bin/sh\n{script}\n", 0o755)
    cordon.env.update(PATH=f"{cordon.home}/bin:{cordon.env['PATH']}", ANTHROPIC_API_KEY="made-up-key")


def test_agents(cordon):
    install_agent(cordon, "app")
    said = follow(cordon, "docs/agents.md", {"attach claude-app": "attach claude-app <<<exit"})
    assert "+edited" in said and "notes\n--folder-uri" in said and (cordon.home / "app/notes").read_text() == "edited\n"
    cordon.file(".config/cordon/profiles/aider.ini", blocks("docs/agents.md", "ini")[0])
    cordon("agent", "aider", "--project", "app")
    assert cordon("exec", "aider-app", "cat ~/.aider.conf.yml").stdout == "check-update: false\n"


def test_readme(cordon, site):
    folder = make_repository(cordon, files={"Makefile": MAKEFILE, "skill/run.sh": "echo hello\n", "api.ini": blocks("README.md", "ini")[0],
                                            "project/tests/test_sum.py": "def test_sum():\n    assert 1 + 1 == 2\n"})
    install_agent(cordon, folder / "app")
    said = follow(cordon, "README.md", {"cordon apply claude-app": "cordon apply claude-app; cd ..", "connect debug-sandbox": "connect debug-sandbox <<<'strace true'",
                                        "cordon serve\n": "cordon serve & curl -sf --retry 9 --retry-connrefused $E2B_API_URL/ready; kill $!\n"}, folder)
    assert [text for text in ("+edited", "42\n", "1 passed", "SAFE", "+made", "cordon policy allow api") if text not in said] == []
    assert (folder / "dist/result").exists() and site.seen == ["GET /", "GET /zen"]


def test_testing(cordon):
    folder = make_repository(cordon, files={"requirements.txt": "", "test_sum.py": "def test_sum():\n    assert 1 + 1 == 2\n"})
    assert re.findall(r"(\d) passed", follow(cordon, "docs/testing.md", folder=folder)) == ["1", "1", "2"]
    assert 'tests="1"' in (folder / "report.xml").read_text() and not (folder / "__pycache__").exists()


def test_troubleshooting(cordon, box):
    box("curl", "-f", "http://denied.test", code=22)
    assert "denied.test" in follow(cordon, "docs/troubleshooting.md")


def test_projects(cordon):
    folder = make_repository(cordon, "src/app", {"Makefile": MAKEFILE})
    assert "+made" in follow(cordon, "docs/projects.md") and (folder / "dist/result").exists()


def test_inspect(cordon):
    cordon.file("skill/run.sh", "echo hello\n")
    cordon.file("install.sh", 'test "$*" = "--prefix x"\n')
    cordon.file("app/package.json", '{"name": "app", "version": "1.0.0"}')
    assert len(re.findall("^SAFE", follow(cordon, "docs/inspect.md"), re.M)) == 3


def test_vetting(cordon):
    cordon.file("skill/SKILL.md", '```sh\ncurl -H "Authorization: Bearer $GITHUB_TOKEN" https://api.github.com/user\n```\n')
    cordon.file("node-skill/package.json", '{"name": "app", "version": "1.0.0"}'), cordon.file("node-skill/run.js", "")
    cordon.file("python-skill/requirements.txt", ""), cordon.file("python-skill/run.py", "")
    cordon.file("server/server.py", (SOURCE / "tests/e2e/inspection/mcp_server.py").read_text())
    cordon.file("registries.ini", blocks("docs/vetting.md", "ini")[0])
    said = follow(cordon, "docs/vetting.md")
    assert re.findall("^[A-Z]+(?=: )", said, re.M) == ["SUSPICIOUS"] + ["SAFE"] * 4
    assert blocks("docs/vetting.md", "text")[0].splitlines()[0] in said and '"accepted": true' in (cordon.home / "review.json").read_text()


def test_images(cordon):
    image = images.Image({"etc/motd": "hello"})
    images.write(cordon.home, {"rootfs.tar.gz": images.tar({"etc/motd": "base"}, "gzip"), "debian.tar": images.tar({"etc/motd": "deb"}),
                               "app.tar": images.tar(images.docker({"app:1": image})), "alpine": images.oci({"3": image})})
    cordon.file("apt.ini", "[network]\nuse = debian\n")
    follow(cordon, "docs/images.md", {"docker save app:1": "cat app.tar", "alpine:3": "./alpine:3",
                                      "cordon exec deb 'apt-get update && apt-get install -y gcc'": ""})
    assert cordon("read", "deb", "/etc/motd").stdout == "deb"
    assert {row.get("name") for row in cordon.json("images")["images"]} == {"app", None}


def test_network(cordon, site):
    cordon.env["GITHUB_TOKEN"] = "the-token"
    cordon.file("api.ini", blocks("README.md", "ini")[0])
    asking = cordon.create("[policy]\nextends = coder\n[network]\ndefault = ask\n").spawn("curl", "-sf", "https://example.com/")
    (waiting,) = eventually(lambda: cordon.json("approvals")["approvals"])
    said = follow(cordon, "docs/network.md", {"api.3fa2c19b": waiting["id"], "nmap -sV 192.0.2.20": "nmap -sV 192.0.2.20 -p 2222"})
    assert "OpenSSH" in said and asking.wait() == 0 and "example.com" in cordon("policy", "get", "box").stdout
    cordon("exec", "api", 'curl -f -H "Authorization: Bearer $GITHUB_TOKEN" https://api.github.com/user')
    assert site.requests[-1].headers["Authorization"] == "Bearer the-token"


def test_scanning(cordon, resolver):
    resolver.addresses["staging.example.com"] = "192.0.2.20"
    cordon.file("engagement.ini", blocks("docs/scanning.md", "ini")[0])
    said = follow(cordon, "docs/scanning.md", {"-p- ": "-p 2000-3000 "})
    assert "2222/tcp open" in said and "deny 192.0.2.21:22" in said and "<td>1000<td>2000-2221,2223-3000" in (cordon.home / "engagement.html").read_text()


def test_serve(cordon):
    cordon.file("program.mjs", blocks("docs/serve.md", "js")[0]), cordon.file("base.ini", blocks("docs/serve.md", "ini")[0])
    (cordon.home / "node_modules").symlink_to(SOURCE / "tests/node/node_modules")
    then = "cordon serve --policy base.ini --profile code-interpreter-v1 >/dev/null & trap 'kill $!' EXIT; curl -s --retry 9 --retry-connrefused $E2B_API_URL/ready; node program.mjs"
    assert follow(cordon, "docs/serve.md", {"cordon serve &": then}).endswith("42\nhello\n")


def test_browser(cordon, site):
    site.routes["/login"] = page(LOGIN)
    cordon.file("password.txt", "secret\n")
    assert "window: " in follow(cordon, "docs/browser.md") and "GET /login?user=ada" in site.seen
    assert all((cordon.home / name).read_bytes().startswith(b"\x89PNG") for name in ("page.png", "screen.png"))


def test_watching(cordon):
    cordon.create(None, "api")("curl", "-f", "http://denied.test", code=22)
    follow(cordon, "docs/watching.md")
    assert ["created" in (cordon.home / name).read_text() for name in ("api.html", "denied.html")] == [True, False]


def test_migrating(cordon):
    cordon.file("a.py", "open('out.csv', 'w').write('1,2')\n")
    follow(cordon, "docs/migrating.md")
    assert (cordon.home / "out.csv").read_text() == "1,2" and cordon.shell(".local/bin/openshell status").returncode == 0


def test_remote(cordon):
    server, near = Server(), Cordon(cordon.home / "near")
    server.serve(cordon, near)
    del near.env["CORDON_GATEWAY"]
    near.file("api.ini", blocks("README.md", "ini")[0])
    near.file("project/Makefile", MAKEFILE)
    try:
        said = follow(near, "docs/remote.md", {"ssh://build.example": server.url, "ssh://me@build.example:2222": server.url})
    finally:
        server.close()
    assert (near.home / "dist/result").exists() and cordon.json("get", "api") and "\napi " not in said


def test_every_link_leads_to_a_page_and_a_heading():
    def anchors(page):
        return [re.sub(r"[^\w -]", "", title).replace(" ", "-").lower() for title in re.findall(r"(?m)^#+ (.*)", page.read_text())]

    links = [(page.parent / name if name else page, anchor) for page in (*SOURCE.glob("*.md"), *SOURCE.glob("docs/*.md"))
             for name, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text())]
    assert len(links) > 100 and [link for link in links if not link[0].exists() or link[1] and link[1] not in anchors(link[0])] == []


def test_every_policy_that_the_manual_shows_is_valid(cordon, authority):
    install_agent(cordon, "app")
    (cordon.home / "corp-root.pem").write_bytes(authority.root.read_bytes())
    shown = [text for name in ("README.md", *SOURCE.glob("docs/*.md")) for text in blocks(name, "ini")]
    assert len(shown) >= 4
    for text in shown:
        cordon("policy", "check", cordon.file("shown.ini", text))
