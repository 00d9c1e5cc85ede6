"""Scripts that were written for OpenShell or for Novita."""

import json
import shutil

import pytest
from harness import Box, Terminal, eventually, free_port, is_listening
from repositories import git, make_repository


@pytest.fixture
def openshell(cordon):
    link = cordon.home / "bin/openshell"
    link.parent.mkdir()
    link.symlink_to(shutil.which("cordon"))
    cordon.env["PATH"] = f"{link.parent}:{cordon.env['PATH']}"


def names(cordon, *options):
    return cordon("list", "--names", *options).stdout.split()


def test_novita_script(cordon):
    made = cordon.json("create", "--template", "code-interpreter-v1", "--timeout", "600")
    box = made["sandbox_id"]
    assert (made["template_id"], made["lifetime_ms"], made["on_timeout"]) == ("code-interpreter-v1", 600_000, "pause")
    cordon("write", box, "/home/user/app/a.sh", "--stdin", input="echo ran >out")
    cordon("upload", box, cordon.file("data", "up"), "/home/user")
    assert cordon("exec", box, "cd /home/user/app && sh a.sh && cat ../data", "--timeout", "30").stdout == "up"
    cordon("stop", box)
    assert cordon("read", box, "/home/user/app/out").stdout == "ran\n"
    cordon("download", box, "/home/user/app/out", "got"), cordon("download", box, "/home/user", "whole")
    assert (cordon.home / "got").read_text() == (cordon.home / "whole/app/out").read_text() == "ran\n"
    assert cordon.json("status", box)["status"] == "running" and box in cordon("list").stdout
    cordon("kill", box)
    assert box not in names(cordon)


def test_template_pauses_on_timeout_and_the_next_command_resumes_it(cordon):
    box = cordon.create(None, "box", "--template", "code-interpreter-v1", "--timeout", "100ms")
    box.sh("echo kept >/tmp/f")
    eventually(lambda: box.status() == "paused")
    assert box("cat", "/tmp/f").stdout == "kept\n"
    assert "lifetime = 5m" in cordon("policy", "get", "--template", "code-interpreter-v1").stdout


@pytest.mark.parametrize("has_own", [False, True])
def test_home_user_in_an_image_is_writable_and_lasts(cordon, has_own):
    cordon.file("root/home/user/own" if has_own else "root/etc/marker", "image")
    cordon.create(None, "box", "--from", cordon.home / "root")
    cordon("write", "box", "/home/user/f", "mine"), cordon("write", "box", "/sandbox/g", "work"), cordon("stop", "box")
    assert [cordon("read", "box", path).stdout for path in ("/home/user/f", "g")] == ["mine", "work"]
    cordon("read", "box", "/home/user/own" if has_own else "/home/sandbox/f")


def test_a_mount_takes_the_place_of_an_alias(cordon):
    folder = cordon.file("shared/f", "host").parent
    assert cordon("run", "--mount", f"{folder}:/sandbox", "--", "cat", "/sandbox/f").stdout == "host"


def test_openshell_script_runs_through_a_link(cordon, openshell):
    cordon.file("src/f", "uploaded\n")
    result = cordon.shell("""set -e
        openshell sandbox create --name demo --upload src:/sandbox/in --label team=web --env A=b --memory 2Gi --cpu 500m --detach
        openshell sb exec -n demo --workdir /sandbox/in/src --timeout 0 --no-tty cat f
        openshell policy update --add-endpoint a.test:443:read-only:rest:enforce --wait --timeout 60
        openshell policy get --full >policy.yaml
        openshell policy set --policy policy.yaml --wait
        openshell sandbox get --policy-only | grep host
        openshell policy list | tail -n +2 | wc -l
        openshell sandbox download demo /sandbox/in out && cat out/src/f
        openshell logs -n 1 --since 5m | wc -l
        openshell sandbox stop; openshell sandbox start
        echo 'echo $A' | openshell sandbox connect
        openshell sandbox get | grep label
        openshell provider create --name c --type claude --credential KEY=value | grep type
        openshell sandbox delete demo""")
    assert result.stdout.split() == "Created sandbox: demo uploaded host = a.test 3 uploaded 1 b label team=web type anthropic".split(), result.stderr


@pytest.mark.parametrize("program, uploaded, downloaded", [("openshell", "new/src/f", "there/f"), ("cordon", "new/f", "there/src/f")])
def test_folders_land_where_each_name_puts_them(cordon, box, openshell, program, uploaded, downloaded):
    cordon.file("src/f", "x")
    result = cordon.shell(f"""set -e
        {program} sandbox upload box src new; {program} sandbox upload box src; {program} sandbox upload box src/f renamed
        mkdir there; {program} sandbox download box src there; {program} sandbox download box renamed there
        cordon exec box -- cat {uploaded}; cat {downloaded} there/renamed""")
    assert result.stdout == "xxx", result.stderr


def test_selector_sources_and_rule_names(cordon, openshell):
    box = cordon.create(None, "box", "--label", "env=dev", "--label", "team=web")
    cordon.create(None, "other", "--label", "env=dev")
    assert [names(cordon, "--selector", text) for text in ("env=dev", "env=dev,team=web", "env=prod")] == [["box", "other"], ["box"], []]
    cordon("list", "--selector", "env", code=2)
    box("curl", "-s", "http://a.test")
    kinds = {source: {record["kind"] for record in box.logs("--source", source)} for source in ("sandbox", "gateway", "all")}
    assert kinds == {"sandbox": {"dns", "http"}, "gateway": {"lifecycle", "exec"}, "all": {"dns", "http", "lifecycle", "exec"}}
    cordon("logs", "box", "--source", "kernel", code=2)
    for host in ("a", "ab"):
        cordon("policy", "update", "box", "--add-endpoint", f"{host}.test:443:read-only", "--rule-name", host, "--binary", "/**")
    assert "[egress a] already" in cordon("policy", "update", "box", "--add-endpoint", "c.test:443", "--rule-name", "a", code=1).stderr
    cordon("policy", "explain", "box", "GET", "https://a.test/")
    cordon("policy", "update", "box", "--remove-rule", "a")
    cordon("policy", "explain", "box", "GET", "https://a.test/", code=3), cordon("policy", "explain", "box", "GET", "https://ab.test/")
    assert "there is no [egress a]" in cordon("policy", "update", "box", "--remove-rule", "a", code=1).stderr


def test_providers_are_made_only_when_asked_and_base_is_the_hosts_programs(cordon, openshell):
    create = "NVIDIA_API_KEY=made-up openshell sandbox create --no-keep --from base --provider nvidia {} -- printenv NVIDIA_API_KEY"
    assert cordon.shell(create.format("--no-auto-providers")).returncode == 1
    made = cordon.shell(create.format("--auto-providers"))
    assert made.stdout.startswith("Created sandbox: ") and made.stdout.endswith("-placeholder\n"), made.stderr
    assert "base" in cordon("create", "--from", "base", code=1).stderr
    cordon("inference", "update", "--model", "b", code=1)
    cordon("inference", "set", "--provider", "nvidia", "--model", "a", "--no-verify")
    assert cordon.json("inference", "update", "--model", "b") == {"provider": "nvidia", "model": "b", "url": "https://integrate.api.nvidia.com/v1"}


def test_only_openshell_opens_a_shell_after_create(cordon, openshell):
    terminal = Terminal(cordon, "openshell", "sandbox", "create", "--name", "one")
    terminal.type("exit 7\n")
    assert terminal.finish() == 7
    assert Terminal(cordon, "openshell", "sandbox", "create", "--detach").finish() == 0
    assert Terminal(cordon, "cordon", "create").finish() == 0


def test_omitted_name_is_the_sandbox_last_used(cordon):
    one, _ = cordon.create(None, "one"), cordon.create(None, "two")
    assert cordon.json("get")["name"] == "two"
    one("true"), cordon("get", "two"), cordon("run", "true")
    assert cordon("exec", "--", "hostname").stdout == "one\n"
    one.detach("echo done; exit 3")
    cordon("job", "wait", code=3)
    assert cordon("job", "output").stdout == "done\n"
    assert "'one'" in cordon("diff", code=1).stderr.splitlines()[-1]
    for words in ("apply", "fetch", "restore", "snapshot", "fork", "job signal"):
        assert "name a sandbox" in cordon(*words.split(), code=2).stderr
    assert "names or --all" in cordon("delete", code=2).stderr
    cordon("delete", "one")
    assert "'one', the sandbox last used, is gone" in cordon("stop", code=2).stderr
    assert Box(cordon, "two").status() == "running"


def test_no_keep_deletes_the_sandbox(cordon):
    assert cordon("create", "--name", "brief", "--no-keep", "--forward", free_port(), "--env", "A=b", "--", "sh", "-c", "echo $A; exit 3", code=3).stdout == "b\n"
    assert cordon("create", "--no-keep", input="echo shell").stdout == "shell\n"
    assert len(names(cordon)) == 4
    assert "--on-timeout delete" in cordon("create", "--no-keep", "--detach", "--", "true", code=2).stderr


def test_create_forwards_a_port_or_leaves_nothing(cordon):
    port = free_port()
    cordon.create(None, "box", "--forward", port)
    assert is_listening(port) and [row["port"] for row in cordon.json("forward", "list")["forwards"]] == [port]
    assert "--forward" in cordon("create", "other", "--forward", port, code=1).stderr and "other" not in names(cordon)
    cordon("forward", "stop", port), cordon("forward", "start", port, "-d")


def test_list_pages_and_shows_labels(cordon):
    cordon.create(None, "a", "--label", "team=web", "--label", "note=x=y")
    assert names(cordon, "--offset", 1, "--limit", 2) == ["coder-sandbox", "debug-sandbox"] and names(cordon, "--offset", 9) == []
    assert cordon("list", "--ids").stdout.split() == names(cordon)
    assert [row["labels"] for row in cordon.json("list", "--limit", 1)["sandboxes"]] == [{"team": "web", "note": "x=y"}]


@pytest.mark.parametrize("words, said", [
    (["create", "--label", "team"], "KEY=VALUE"),
    (["list", "--limit", "-1"], "not a count"),
    (["list", "--ids", "-o", "json"], "plain lines"),
    (["policy", "set", "coder-sandbox", "--profile", "coder", "--timeout", "5"], "--lifetime"),
    (["policy", "update", "coder-sandbox"], "--add-endpoint"),
    (["policy", "update", "coder-sandbox", "--add-deny", "a.test:443:GET:/", "--binary", "/bin/sh"], "every program"),
])
def test_flag_that_cannot_apply_says_why(cordon, words, said):
    assert said in cordon(*words, code=2).stderr


def test_dockerfile_is_not_taken_for_an_image(cordon):
    recipe = cordon.file("recipe/Dockerfile", "FROM scratch\n")
    for source in (recipe, recipe.parent):
        assert "builds no images" in cordon("create", "--from", source, code=1).stderr
    cordon.file("recipe/etc/marker", "")
    cordon("create", "--from", recipe.parent)


def test_upload_leaves_out_what_git_ignores(cordon, box):
    repository = make_repository(cordon)
    for path in ("app", "src/a.o", "src/kept.o", "build/x", "build/y.o", "src/new"):
        cordon.file("repo/" + path, "")
    git(repository, "add", "-f", "src/kept.o")

    def arrived(*words):
        box.sh("rm -rf to")
        cordon(*words)
        return set(box.sh("cd to; find . -name .git -prune -o -type f -printf '%f '").split()) - {"main.c", "notes", "README", "Makefile", ".gitignore"}

    everything = {"app", "a.o", "kept.o", "x", "y.o", "new"}
    assert arrived("upload", "box", "repo", "to") == {"kept.o", "new"} and (box.workspace / "to/.git/HEAD").exists()
    assert arrived("upload", "box", "repo/src", "to") == {"kept.o", "new"}
    assert arrived("upload", "box", "repo/build", "to") == {"x", "y.o"}
    assert arrived("upload", "box", "repo", "to", "--no-git-ignore") == arrived("copy", "repo", "box:to") == everything
    assert cordon.json("upload", "box", "repo")["ignored"] == 3
    shutil.rmtree(repository / ".git")
    assert "--no-git-ignore" in cordon("run", "--upload", "repo", "test ! -e repo/app").stderr
    cordon("run", "--upload", "repo", "--no-git-ignore", "test -e repo/app")


def passes(cordon, method, url, *options):
    return cordon("policy", "explain", "box", method, url, *options, code=None).returncode == 0


def test_policy_update_adds_and_removes_in_one_revision(cordon, box):
    words = ["policy", "update", "box", "--add-endpoint", "a.test:443:read-only:rest", "--add-endpoint", "db.test:5432",
             "--add-allow", "a.test:443:POST:/v1/*:run", "--add-deny", "a.test:443:*:/admin/**", "--binary", "/usr/bin/curl"]
    assert "deny = * /admin/**" in cordon(*words, "--dry-run").stdout and cordon.json("get", "box")["egress"] == []
    result = cordon(*words, "--json")
    assert json.loads(result.stdout)["revision"] == 2 and "is enforced" in result.stderr
    curl = ("--binary", "/usr/bin/curl")
    assert [passes(cordon, method, "https://a.test" + path, *curl) for method, path in
            (("GET", "/x"), ("POST", "/v1/job:run"), ("POST", "/x"), ("GET", "/admin/x"))] == [True, True, False, False]
    assert passes(cordon, "GET", "http://db.test:5432", *curl) and not passes(cordon, "GET", "https://a.test/x")
    cordon("policy", "update", "box", "--remove-endpoint", "a.test:443")
    assert not passes(cordon, "GET", "https://a.test/x", *curl)


def test_policy_update_touches_only_the_endpoint_that_it_names(cordon):
    cordon.create("[egress a]\nhost = *.a.test b.test\naccess = read-only")
    for rule in ("--add-allow=x.a.test:443:POST:/p", "--add-allow=x.a.test:443:PUT:/p", "--add-deny=b.test:80:GET:/p"):
        cordon("policy", "update", "box", rule)
    assert [passes(cordon, "POST", url + "/p") for url in ("https://x.a.test", "http://x.a.test", "https://y.a.test")] == [True, False, False]
    assert [passes(cordon, "GET", url + "/p") for url in ("http://b.test", "https://b.test")] == [False, True]


def test_policy_update_that_cannot_be_kept_changes_nothing(cordon):
    cordon.create("[egress a]\nhost = a.test\naccess = read-only")
    for option, said in (("--add-endpoint=a.test:443", "would lift the rules"), ("--add-endpoint=c.test", "HOST:PORT"),
                         ("--add-endpoint=c.test:5432:read-only:sql", "'sql'"), ("--add-endpoint=c.test:443::rest", "needs one access"),
                         ("--add-endpoint=c.test:443:full:rest:maybe", "enforce or audit"),
                         ("--add-allow=c.test:443:GET:/", "no section inspects"), ("--add-deny=a.test:443:GET:/{a,b}", "wildcard"),
                         ("--add-allow=a.test:443:GET:/x\nallow = * /**", "invisible")):
        assert said in cordon("policy", "update", "box", "--add-endpoint", "b.test:443", option, code=1).stderr
    assert cordon.json("policy", "update", "box", "--add-endpoint", "b.test:443")["revision"] == 2
    assert passes(cordon, "DELETE", "https://b.test/")
