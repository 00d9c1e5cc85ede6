"""Each real client, on the host and through its shipped rule set. One local server bears all the public names."""

import hashlib
import json
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import Terminal, eventually
from registries import fixed, git_backend, npm, pypi, tarred, zipped
from servers import Authority

CLIENTS = Path("/tmp/data/clients")
MODULES = CLIENTS / "node_modules"
HOSTS = """pypi.org files.pythonhosted.org registry.npmjs.org registry.yarnpkg.com index.crates.io static.crates.io
    proxy.golang.org storage.googleapis.com repo.maven.apache.org plugins.gradle.org plugins-artifacts.gradle.org
    github.com api.github.com codeload.github.com github-cloud.githubusercontent.com github-cloud.s3.amazonaws.com
    lfs.github.com api.anthropic.com platform.claude.com api.openai.com""".split()
TRUST = "SSL_CERT_FILE NODE_EXTRA_CA_CERTS GIT_SSL_CAINFO CARGO_HTTP_CAINFO PIP_CERT npm_config_cafile".split()
KEYS = {"GITHUB_TOKEN": "github", "ANTHROPIC_API_KEY": "anthropic", "OPENAI_API_KEY": "openai"}
KEY = "made-up-key"


@pytest.fixture(scope="module")
def authority():
    made = Authority(Path(tempfile.mkdtemp(prefix="ca-")), HOSTS)
    made.store = made.root.with_suffix(".p12")
    subprocess.run(["keytool", "-importcert", "-noprompt", "-storetype", "JKS", "-storepass", "changeit", "-file", made.root,
                    "-keystore", made.store], check=True, capture_output=True)
    return made


@pytest.fixture
def origin(serve, resolver):
    resolver.addresses = dict.fromkeys(HOSTS, "127.0.0.1")
    return serve(port=443)


def sandbox(cordon, origin, sets, name="box", key=None):
    cordon.env["PATH"] = f"{MODULES}/.bin:{CLIENTS}/uv/bin:{cordon.env['PATH']}"
    if key:
        cordon("provider", "create", name, "--type", KEYS[key], "--credential", f"{key}={KEY}")
    policy = f"[filesystem]\nread = {CLIENTS}\n[network]\nuse = {sets}\nprivate = 127.0.0.0/8\nca = {origin.authority.root}\n"
    return cordon.create(policy, name, *["--provider", name] * bool(key))


@pytest.fixture
def compare(cordon, origin):
    """Returns what the script prints, which is the same on both sides. So are the requests, but for those that match `denied`."""
    def run(sets, routes, script, files={}, key=None, denied=()):
        origin.routes = {**routes, "/": fixed("", 404)}
        box = sandbox(cordon, origin, sets, key=key)
        for name, text in files.items():
            box.write(name, text), cordon.file("host/work/" + name, text)
        work = cordon.file("host/work/.keep", "").parent
        variables = {**cordon.env, **dict.fromkeys(TRUST, origin.authority.root), "HOME": work.parent, **({key: KEY} if key else {}),
                     "JAVA_TOOL_OPTIONS": f"-Djavax.net.ssl.trustStore={origin.authority.store} -Duser.home={work.parent}"}
        host = subprocess.run(["sh", "-ec", script], cwd=work, env=variables, text=True, capture_output=True, stdin=subprocess.DEVNULL, timeout=300)
        assert host.returncode == 0, host.stdout + host.stderr
        direct = set(origin.seen)
        origin.seen.clear(), origin.requests.clear()
        assert box.sh(script, timeout=300) == host.stdout
        refused = [f"{record['host']}{record.get('path', '')}" for record in box.logs(decision="deny") if record["kind"] != "dns"]
        assert [place for place in refused if not any(known in place for known in denied)] == []
        assert [request for request in direct ^ set(origin.seen) if not any(known in request for known in denied)] == []
        return host.stdout
    return run


@pytest.mark.parametrize("install", ["python3 -m pip install -q", "uv pip install -q --python /usr/bin/python3"], ids=["pip", "uv"])
def test_python_installer(compare, install):
    assert compare("pypi", pypi(), f"{install} --target . demo; python3 -m demo") == "installed\n"


@pytest.mark.parametrize("client", ["npm", "pnpm", "bun", f"{MODULES}/yarn/bin/yarn.js", f"{MODULES}/@yarnpkg/cli-dist/bin/yarn.js"],
                         ids=["npm", "pnpm", "bun", "yarn-1", "yarn-4"])
def test_node_installer(compare, client):
    files = {"package.json": '{"name": "app", "version": "1.0.0"}', ".yarnrc.yml": "nodeLinker: node-modules\n"}
    script = f"{client} add @scope/pkg >&2; node -r @scope/pkg -e ''"
    assert compare("npm", npm(), script, files, denied=["datadoghq", "yarnpkg.com/latest-version"]) == "installed\n"


def test_go_follows_the_redirect_for_a_large_module(compare):
    module, at = "module example.test/demo\n", "/example.test/demo/@v/"
    source = 'package demo\nfunc init() { print("installed\\n") }\n'
    routes = {at + "list": fixed("v1.0.0\n"), at + "v1.0.0.info": fixed({"Version": "v1.0.0"}), at + "v1.0.0.mod": fixed(module),
              at + "v1.0.0.zip": fixed("", 302, Location="https://storage.googleapis.com/proxy-golang-org-prod/abc-example.test:demo-v1.0.0.zip?Expires=1"),
              "/proxy-golang-org-prod/": fixed(zipped({"example.test/demo@v1.0.0/go.mod": module, "example.test/demo@v1.0.0/demo.go": source}))}
    files = {"go.mod": "module app\n", "main.go": 'package main\nimport _ "example.test/demo"\nfunc main() {}\n'}
    # The checksum database's answers are signed, so no local server can stand for it.
    assert compare("go", routes, "export GONOSUMDB=example.test; go get example.test/demo; go run . 2>&1", files) == "installed\n"


def test_cargo(compare):
    crate = tarred({"demo-1.0.0/Cargo.toml": '[package]\nname = "demo"\nversion = "1.0.0"\n',
                    "demo-1.0.0/src/lib.rs": 'pub fn say() { println!("installed") }'})
    routes = {"/config.json": fixed({"dl": "https://static.crates.io/crates", "api": "https://crates.io"}), "/crates/": fixed(crate),
              "/de/mo/demo": fixed({"name": "demo", "vers": "1.0.0", "deps": [], "features": {}, "cksum": hashlib.sha256(crate).hexdigest()})}
    files = {"Cargo.toml": '[package]\nname = "app"\nversion = "1.0.0"\nedition = "2021"\n[dependencies]\ndemo = "1"\n', "src/main.rs": "fn main() { demo::say() }"}
    assert compare("crates", routes, "cargo run -q", files) == "installed\n"


def pom(artifact, more):
    return (f"<project><modelVersion>4.0.0</modelVersion><groupId>test.demo</groupId><artifactId>{artifact}</artifactId>"
            f"<version>1.0</version><packaging>pom</packaging>{more}</project>")


def test_maven(compare):
    parent = "<parent><groupId>test.demo</groupId><artifactId>parent</artifactId><version>1.0</version></parent>"
    text = pom("parent", "")
    routes = {"/maven2/test/demo/parent/1.0/parent-1.0.pom.sha1": fixed(hashlib.sha1(text.encode()).hexdigest()), "/maven2/test/demo/parent/": fixed(text)}
    assert compare("maven", routes, "mvn -B -C validate | grep -o 'BUILD.*'", {"pom.xml": pom("app", parent)}) == "BUILD SUCCESS\n"


def test_gradle_reaches_its_plugin_portal(compare):
    marker = "test.demo.gradle.plugin"
    routes = {f"/m2/test/demo/{marker}/1.0/{marker}-1.0.pom": fixed("", 303, Location="https://plugins-artifacts.gradle.org/test.demo/abc/marker.pom"),
              "/test.demo/": fixed(pom(marker, ""))}
    files = {"build.gradle": "plugins { id 'test.demo' version '1.0' apply false }\nprintln 'installed'\n"}
    assert compare("maven", routes, "gradle --no-daemon -q help | grep installed", files) == "installed\n"


LARGE = "a large file\n"
COMMIT = "git -c user.name=T -c user.email=t@example.test commit -qm"


def github(cordon):
    """One repository, with a file in LFS. A push needs the key."""
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{hashlib.sha256(LARGE.encode()).hexdigest()}\nsize {len(LARGE)}\n"
    cordon.file("seed/large", pointer), cordon.file("seed/.gitattributes", "large* filter=lfs diff=lfs merge=lfs -text\n")
    cordon.shell(f"export GIT_CONFIG_NOSYSTEM=1; cd seed && git init -q && git add . && {COMMIT} first && git clone -q --bare . ../acme/repo.git").check_returncode()

    def batch(handler):
        asked = json.loads(b"".join(handler.pieces()))
        places = {"download": {"download": "https://github-cloud.githubusercontent.com/alambic/media/1/{}"},
                  "upload": {"upload": "https://github-cloud.s3.amazonaws.com/alambic/media/1/{}",
                             "verify": "https://lfs.github.com/acme/repo/objects/{}/verify"}}[asked["operation"]]
        objects = [{**one, "authenticated": True, "actions": {action: {"href": url.format(one["oid"])} for action, url in places.items()}}
                   for one in asked["objects"]]
        handler.reply(json.dumps({"objects": objects}), Content_Type="application/vnd.git-lfs+json")

    def git(handler):
        lacks_key = "receive-pack" in handler.path and handler.headers["Authorization"] != "Basic b2F1dGgyOm1hZGUtdXAta2V5"
        (fixed("", 401, WWW_Authenticate='Basic realm="GitHub"') if lacks_key else git_backend(cordon.home))(handler)

    return {"/acme/repo.git/info/lfs/objects/batch": batch, "/acme/repo.git/info/lfs/locks/verify": fixed({"ours": [], "theirs": []}),
            "/acme/repo/objects/": fixed({}), "/alambic/": fixed(LARGE), "/acme/": git}


CLONE = "git lfs install >&2; git clone -q https://github.com/acme/repo.git; cd repo; cat large"


def test_git_clones_with_lfs(cordon, compare):
    assert compare("github-read", github(cordon), CLONE) == LARGE


def test_git_pushes_with_lfs_and_a_provider_and_only_under_github_push(cordon, origin):
    origin.routes = github(cordon)
    script = f"{CLONE}; echo more >large2; git add .; {COMMIT} second; git push -q"
    sandbox(cordon, origin, "github-read", "reader", "GITHUB_TOKEN")("sh", "-ec", script, code=128)
    assert not [request for request in origin.seen if request.startswith("PUT")]
    sandbox(cordon, origin, "github-read github-push", "writer", "GITHUB_TOKEN").sh(script)
    assert cordon.shell("git -C acme/repo.git log -1 --format=%s").stdout == "second\n"
    assert [request for request in origin.seen if request.startswith("PUT /alambic/")]


def test_gh_reads_and_cannot_write(cordon, origin, compare):
    pulls = {"pullRequests": {"totalCount": 1, "nodes": [{"number": 7, "title": "installed"}], "pageInfo": {"hasNextPage": False}}}
    routes = {"/graphql": fixed({"data": {"repository": pulls}}), "/legacy": fixed("archive"),
              "/repos/acme/repo/tarball": fixed("", 302, Location="https://codeload.github.com/legacy.tar.gz/main")}
    script = "gh pr list -R acme/repo --json title -q '.[].title'; gh api repos/acme/repo/tarball"
    assert compare("github-read", routes, script, key="GITHUB_TOKEN") == "installed\narchive"
    assert {request.headers["Authorization"] for request in origin.requests if request.path == "/graphql"} == {"token " + KEY}
    origin.seen.clear()
    cordon("exec", "box", "--", "gh", "api", "graphql", "-f", "query=mutation { addStar { id } }", code=1)
    assert origin.seen == []


def events(*items):
    return fixed("".join(f"event: {item['type']}\ndata: {json.dumps(item)}\n\n" for item in items), Content_Type="text/event-stream")


def test_claude_code_answers_and_gets_past_its_first_screen(cordon, origin):
    usage = {"input_tokens": 1, "output_tokens": 1}
    origin.routes = {"/v1/messages": events(
        {"type": "message_start", "message": {"id": "msg_1", "type": "message", "role": "assistant", "model": "m", "content": [], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "answered"}},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage}, {"type": "message_stop"}), "/": fixed({})}
    box = sandbox(cordon, origin, "anthropic", key="ANTHROPIC_API_KEY")
    terminal = Terminal(cordon, "cordon", "exec", "box", "--", "claude")
    eventually(lambda: b"Choose" in terminal.read() or terminal.process.poll() is not None)
    assert terminal.process.poll() is None, terminal.seen
    terminal.process.terminate(), terminal.finish()
    assert box.sh("claude -p hello") == "answered\n"
    assert {request.headers["x-api-key"] for request in origin.requests if request.path.startswith("/v1/messages")} == {KEY}


def test_codex_is_not_denied_its_websocket(cordon, origin):
    message = {"type": "message", "role": "assistant", "id": "msg_1", "content": [{"type": "output_text", "text": "answered"}]}
    answer = events({"type": "response.created", "response": {"id": "resp_1"}}, {"type": "response.output_item.done", "item": message},
                    {"type": "response.completed", "response": {"id": "resp_1"}})
    origin.routes = {"/v1/responses": lambda handler: (answer if handler.command == "POST" else fixed("", 426))(handler), "/": fixed({})}
    box = sandbox(cordon, origin, "openai", key="OPENAI_API_KEY")
    assert box.sh("CODEX_API_KEY=$OPENAI_API_KEY codex exec --skip-git-repo-check hello") == "answered\n"
    assert [request.headers["Upgrade"] for request in origin.requests if request.path == "/v1/responses"] == ["websocket", None]
    assert box.logs(decision="deny", host="api.openai.com") == []
