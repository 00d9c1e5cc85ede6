"""The ready rule sets, with their real clients, against a local server that bears the registries' names."""

import base64
import hashlib
import io
import json
import os
import re
import subprocess
import tarfile
import zipfile

import pytest


@pytest.fixture
def origin(serve):
    return serve(port=443)


def using(cordon, origin, sets, name="box"):
    rules = cordon("policy", "get", "--policy", "-", input=f"[network]\nuse = {sets}\nca = {origin.authority.root}").stdout
    return cordon.create(re.sub(r"(\[egress .*)", r"\1\naddress = 127.0.0.1", rules), name)


def git_backend(root):
    def route(handler):
        path, _, query = handler.path.partition("?")
        env = {**os.environ, "GIT_PROJECT_ROOT": root, "GIT_HTTP_EXPORT_ALL": "1", "REMOTE_USER": "tester",
               "REQUEST_METHOD": handler.command, "PATH_INFO": path, "QUERY_STRING": query,
               "CONTENT_TYPE": handler.headers["Content-Type"] or ""}
        output = subprocess.run(["git", "http-backend"], env=env, input=b"".join(handler.pieces()), capture_output=True).stdout
        head, _, body = output.partition(b"\r\n\r\n")
        handler.reply(body, **dict(line.split(": ", 1) for line in head.decode().split("\r\n")))
    return route


def test_git_clones_under_github_read_and_pushes_only_with_github_push(cordon, origin):
    commit = "git -c user.name=T -c user.email=t@example.test commit -q --allow-empty -m"
    cordon.shell(f"git init -q work && cd work && {commit} first && git clone -q --bare . ../acme/repo.git")
    origin.routes["/acme/"] = git_backend(cordon.home)
    script = f"git clone -q https://github.com/acme/repo.git && cd repo && git log --format=%s && {commit} second && git push -q"
    reader = using(cordon, origin, "github-read")
    refused = reader("sh", "-c", script, code=128)
    assert refused.stdout == "first\n" and "403" in refused.stderr
    assert not [request for request in origin.seen if "receive-pack" in request]
    using(cordon, origin, "github-read github-push", "writer").sh(script)
    assert cordon.shell("git -C acme/repo.git log -1 --format=%s").stdout == "second\n"


def test_pip_installs(cordon, origin):
    wheel, name = io.BytesIO(), "demo-1.0-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("demo.py", "print('installed')")
        archive.writestr("demo-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: demo\nVersion: 1.0\n")
        archive.writestr("demo-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr("demo-1.0.dist-info/RECORD", "")
    origin.routes["/simple/demo"] = lambda h: h.reply(f'<a href="https://files.pythonhosted.org/packages/{name}">{name}</a>', Content_Type="text/html")
    origin.routes["/packages/"] = lambda h: h.reply(wheel.getvalue())
    box = using(cordon, origin, "pypi")
    assert box.sh("python3 -m pip install -q -t . demo; python3 -m demo") == "installed\n"


def test_npm_installs_a_scoped_package(cordon, origin):
    package, packed = {"name": "@scope/pkg", "version": "1.0.0"}, io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        for name, text in (("package.json", json.dumps(package)), ("index.js", "console.log('installed')")):
            member = tarfile.TarInfo("package/" + name)
            member.size = len(text)
            tar.addfile(member, io.BytesIO(text.encode()))
    integrity = "sha512-" + base64.b64encode(hashlib.sha512(packed.getvalue()).digest()).decode()
    version = {**package, "dist": {"tarball": "https://registry.npmjs.org/pkg.tgz", "integrity": integrity}}
    index = {"name": package["name"], "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
    origin.routes["/@scope%2fpkg"] = lambda h: h.reply(json.dumps(index), Content_Type="application/json")
    origin.routes["/pkg.tgz"] = lambda h: h.reply(packed.getvalue())
    box = using(cordon, origin, "npm")
    assert box.sh("npm install -s @scope/pkg; node -r @scope/pkg -e ''") == "installed\n"
    assert "GET /@scope%2fpkg" in origin.seen


@pytest.mark.parametrize("name, needed, beyond", [
    ("npm", "GET https://registry.npmjs.org/left-pad", "PUT https://registry.npmjs.org/left-pad"),
    ("pypi", "GET https://pypi.org/pypi/six/1.16.0/json", "POST https://upload.pypi.org/legacy/"),
    ("crates", "GET https://static.crates.io/crates/rand/0.8.5/download", "PUT https://crates.io/api/v1/crates/new"),
    ("go", "GET https://proxy.golang.org/golang.org/x/text/@v/v0.3.0.zip", "GET https://proxy.golang.org/other"),
    ("maven", "GET https://repo.maven.apache.org/maven2/junit/junit/4.13/junit-4.13.pom", "PUT https://repo1.maven.org/maven2/x"),
    ("debian", "GET http://deb.debian.org/debian-security/dists/stable-security/InRelease", "POST http://deb.debian.org/debian/pool/x"),
    ("github-read", "GET https://api.github.com/repos/a/b/issues", "POST https://api.github.com/repos/a/b/issues"),
    ("anthropic", "POST https://api.anthropic.com/v1/messages?beta=true", "POST https://api.anthropic.com/v1/files"),
    ("openai", "POST https://api.openai.com/v1/responses", "POST https://api.openai.com/v1/files"),
])
def test_rule_set_allows_fetching_and_not_publishing(cordon, name, needed, beyond):
    policy = cordon.file("p.ini", f"[network]\nuse = {name}")
    assert f"rule: rules/{name}.ini:" in cordon("policy", "explain", "--policy", policy, *needed.split()).stdout
    cordon("policy", "explain", "--policy", policy, *beyond.split(), code=3)


def test_unknown_rule_set_is_refused_with_the_known_ones(cordon):
    said = cordon("policy", "check", cordon.file("p.ini", "[network]\nuse = pip"), code=1).stderr
    assert "p.ini:2: there is no rule set 'pip'" in said and "pypi" in said
