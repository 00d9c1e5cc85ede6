"""An empty or ambiguous argument never widens an operation or drops a file."""

import shlex

import pytest
from frontends import test_gateway
from harness import tree_of
from mcp_client import Client
from repositories import make_repository

server, near = test_gateway.server, test_gateway.near

# Each row has a line that is refused, what the refusal says, and a line like it that is allowed.
EMPTY = [
    ("apply box ''", "argument 2 of 'apply' is empty", "apply box ."),
    ("apply -n box README ''", "argument 2 of 'apply' is empty", "apply -n box README"),
    ("diff box ''", "argument 2 of 'diff' is empty", "diff box"),
    ("delete box ''", "argument 2 of 'delete' is empty", "delete box"),
    ("snapshot box ''", "argument 2 of 'snapshot' is empty", "snapshot box"),
    ("write box '' text", "argument 2 of 'write' is empty", "write box README ''"),
    ("write -n box '' text", "argument 1 of 'write' is empty", "write -n box README ''"),
    ("exec box --workdir '' 'rm README'", "--workdir is empty", "exec box --workdir src --env X= -- test -z ''"),
    ("usage --agent ''", "--agent is empty", "usage --agent helper"),
    ("create new --project ''", "--project is empty", "create new --agent ''"),
    ("run --path ''", "--path is empty", "run ''"),
    ("mcp --folder=", "--folder is empty", "mcp --folder=a"),
    ("provider create p --type github --credential K=v --header ''", "--header is empty",
     "provider create p --type github --credential K=v --header X-Key"),
    ("create new --agent --profile=test", "write --agent=--profile=test", "create new --agent=--profile=test"),
    ("create new --agent -d", "--agent needs a value before '-d'", "create new --agent -x"),
    ("logs box --html --denied", "--html needs a value before '--denied'", "logs box --html page --denied"),
    ("-g local -g local list", "--gateway is given twice", "sandbox -g local list"),
]

POLICIES = [
    ("policy allow box a.test --binary ''", "--binary is empty", "policy allow box a.test --binary /usr/bin/env"),
    ("policy allow box a.test --address ,", "the address ',' is empty", "policy allow box a.test --address 127.0.0.1,"),
    ("policy allow box a.test:", "'a.test:' is not HOST or HOST:PORT", "policy allow box a.test"),
    ("policy allow box a.test:,", "the port ',' is empty", "policy allow box a.test:80,81"),
    ("policy allow box [2001:db8::]:", "is not HOST or HOST:PORT", "policy allow box 2001:db8::"),
    ("policy revoke box kept.test:", "'kept.test:' is not HOST or HOST:PORT", "policy revoke box kept.test"),
    ("policy update box --add-endpoint a.test:443:", "its access is empty", "policy update box --add-endpoint a.test:443"),
    ("policy update box --add-endpoint a.test:22::", "its access is empty", "policy update box --add-endpoint a.test:22::tcp"),
    ("policy update box --add-allow kept.test:443:POST:", "is not HOST:PORT:METHOD:PATH",
     "policy update box --add-allow kept.test:443:POST:/"),
    ("policy explain box GET https://kept.test --binary /a --binary /b", "--binary is given twice",
     "policy explain box GET https://kept.test --binary /a"),
    ("create new --mount a:", "--mount 'a:' is empty after its colon", "create new --mount a::ro"),
    ("create new --mount a:b:ro", "'a:b' exists too", "create new --mount a/:b:ro"),
]

COPIES = [
    ("download box '' out", "argument 2 of 'download' is empty", "download box . out"),
    ("download box README ''", "argument 3 of 'download' is empty", "download box README"),
    ("upload box a/f ''", "argument 3 of 'upload' is empty", "upload box a/f"),
    ("copy a/f '' box:", "argument 2 of 'copy' is empty", "copy a/f box:"),
    ("copy box: out", "write 'box:.'", "copy box:. out"),
    ("copy g a/f b/f box:", "'a/f' and 'b/f' would both become 'f'", "copy g a/f a/f box:"),
    ("copy a b/a/ box:", "'a' and 'b/a/' would both become 'a'", "copy a/. b/a/. box:"),
    ("copy box:README box:src/README a", "would both become 'README'", "copy box:README box:src/notes a"),
    ("create new --upload ''", "--upload is empty", "create new --upload g:"),
    ("create new --upload :dest", "':dest' has an empty SRC", "create new --upload g:dest"),
    ("create new --upload a/f --upload b/f", "would both become '/workspace/f'", "create new --upload a/f --upload b/f:b/"),
    ("create new --upload g:f --upload a/f", "would both become '/workspace/f'", "create new --upload a --upload g:a/f"),
    ("create new --upload a/f:x --upload g:x", "'x/' is not a folder", "create new --upload a/f:/tmp --upload g:/tmp"),
    ("create new --upload a:b", "write 'a:b:.' for the first, or 'a:./b'", "create new --upload a:b:. --upload a:./b"),
]


def rows(table):
    return pytest.mark.parametrize("refused, said, allowed", table, ids=[row[0] for row in table])


@pytest.fixture
def box(cordon):
    """A project with changes to apply, and a host to revoke."""
    box = cordon.create("[egress kept]\nhost = kept.test\naccess = read-only", "box", "--project", make_repository(cordon))
    box.sh("echo more >>README; echo other >src/README")
    return box


def check(side, box, refused, said, allowed):
    def state():
        return (tree_of(side.home, skipping=[".local"]), tree_of(box.workspace), box.cordon("list", "--names").stdout,
                box.cordon("policy", "get", "box").stdout)

    for name in ("a/f", "b/f", "b/a/h", "a:b/f", "g"):
        side.file(name, name)
    before = state()
    result = side(*shlex.split(refused), code=None)
    assert result.returncode != 0 and said in result.stderr, result.stderr
    assert state() == before
    side(*shlex.split(allowed))


@rows(EMPTY + POLICIES + COPIES)
def test_empty_or_ambiguous_argument_is_refused_and_changes_nothing(cordon, box, refused, said, allowed):
    check(cordon, box, refused, said, allowed)


@rows(COPIES)
def test_gateway_refuses_the_same_copies(near, box, refused, said, allowed):
    check(near, box, refused, said, allowed)


@pytest.mark.parametrize("variable", ["CORDON_HOME", "CORDON_GATEWAY"])
@pytest.mark.parametrize("words", [["delete", "--all"], ["image", "delete", "--all"]])
def test_all_is_refused_when_a_variable_leaves_the_place_unclear(cordon, box, variable, words):
    assert f"{variable} is empty" in cordon(*words, env={variable: ""}, code=2).stderr
    cordon("get", "box", env={variable: ""})
    cordon(*words)


@pytest.mark.parametrize("words, is_data", [
    ("browser none type '#field' ''", True), ("browser none type '' text", False), ("browser none screenshot ''", False),
    ("desktop none type ''", True), ("desktop -n none launch echo ''", True), ("desktop none screenshot ''", False),
])
def test_only_the_text_of_an_action_may_be_empty(cordon, words, is_data):
    assert ("there is no sandbox" in cordon(*shlex.split(words), code=1 if is_data else 2).stderr) == is_data


@pytest.mark.parametrize("name", ["list", "delete"])
def test_sandbox_named_like_a_subcommand_is_reached_with_the_option(cordon, name):
    cordon("create", name)
    cordon("snapshot", "-n", name, "tag")
    assert [snapshot["tag"] for snapshot in cordon.json("snapshot", "list", name)["snapshots"]] == ["tag"]


@pytest.mark.parametrize("tool, others, name, allowed", [
    ("create", {}, "project", "skill"),
    ("exec", {"sandbox": "box", "command": "true", "stdin": ""}, "workdir", None),
    ("write_file", {"sandbox": "box", "content": ""}, "path", "file"),
    ("write_file", {"sandbox": "box", "content_base64": ""}, "path", "file"),
    ("inspect", {}, "path", "skill"),
    ("inspect", {"path": "skill"}, "command", None),
])
def test_mcp_refuses_an_empty_argument_that_is_not_data(cordon, tool, others, name, allowed):
    folder = cordon.file("offered/skill/run.sh", "true").parent.parent
    client = Client(cordon, "--folder", folder)
    try:
        client("create", name="box")
        assert f'empty "{name}"' in client.refusal(tool, **others, **{name: ""})
        client(tool, **others, **{name: allowed})
    finally:
        client.close()
