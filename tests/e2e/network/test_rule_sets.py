"""The ready rule sets, with their real clients, against a local server that bears the registries' names."""

import re

import pytest
from harness import fetch
from registries import git_backend, npm, pypi


@pytest.fixture
def origin(serve):
    return serve(port=443)


def using(cordon, origin, sets, name="box"):
    rules = cordon("policy", "get", "--policy", "-", input=f"[network]\nuse = {sets}\nca = {origin.authority.root}").stdout
    return cordon.create(re.sub(r"(\[egress .*)", r"\1\naddress = 127.0.0.1", rules), name)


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


def test_fix_for_a_denied_clone_admits_that_clone_and_no_push(cordon, origin):
    cordon.shell("git init -q --bare acme/repo.git && git init -q --bare acme/other.git")
    origin.routes["/acme/"] = git_backend(cordon.home)
    box = cordon.create(origin.policy("allow = GET /robots.txt", host="github.com"))
    hint = box("git", "clone", "https://github.com/acme/repo.git", code=128).stderr.splitlines()[-1]
    cordon.shell(hint[hint.index("cordon policy allow"):]).check_returncode()
    box.sh("git clone https://github.com/acme/repo.git; git -C repo -c user.name=T -c user.email=t@example.test commit --allow-empty -m x")
    box("git", "-C", "repo", "push", code=128), box("git", "clone", "https://github.com/acme/other.git", code=128)


def test_denied_registry_is_offered_its_rule_set(cordon, box):
    assert "cordon policy set box --use npm" in box("curl", "-f", "https://registry.npmjs.org/left-pad", code=22).stderr
    cordon("policy", "set", "box", "--use", "npm")
    cordon("policy", "explain", "box", "GET", "https://registry.npmjs.org/left-pad")


def test_github_read_allows_queries_and_leaves_mutations_to_other_sections(cordon, origin):
    def status(box, query):
        return fetch(box, "--json", f'{{"query": "{query} {{ a }}"}}', "https://api.github.com/graphql")[0]

    box = using(cordon, origin, "github-read")
    assert (status(box, "query"), status(box, "mutation")) == (200, 403)
    cordon("policy", "allow", "box", "api.github.com:443", "--access", "full")
    assert status(box, "mutation") == 200


def test_pip_installs(cordon, origin):
    origin.routes = pypi()
    box = using(cordon, origin, "pypi")
    assert box.sh("python3 -m pip install -q -t . demo; python3 -m demo") == "installed\n"


def test_npm_installs_a_scoped_package(cordon, origin):
    origin.routes = npm()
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
