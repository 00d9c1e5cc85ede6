"""Help, usage errors, the policy commands and the journal's reader."""

import json
import re
import time
from pathlib import Path

import pytest
from harness import PATIENCE

API = """
[policy]
extends = coder
[egress api]
host = api.test
access = read-only
allow = POST /issues/*
deny = * /admin/**
"""


def test_every_command_has_help_with_examples_and_a_place_in_the_manual(cordon):
    manual = Path("/tmp/source/docs/commands.md").read_text()
    names = re.findall(r"^  ([a-z]+(?: [a-z]+)?)  ", cordon("--help").stdout, re.M)
    assert len(names) >= 25
    for name in names:
        text = cordon(*name.split(), "--help").stdout
        assert text == cordon("sandbox", *name.split(), "-h").stdout
        assert f"\n  cordon {name}" in text.split("Examples:")[1] and "--json" in text and f"`{name}" in manual


def test_help_leads_with_the_ten_commands_that_most_people_need(cordon):
    first = cordon("--help").stdout.split("\n\n")[2]
    assert re.findall(r"^  ([a-z]+(?: [a-z]+)?)  ", first, re.M) == "agent,run,create,exec,connect,copy,list,logs,policy allow,delete".split(",")


def test_list_shows_ages_and_its_json_the_time(cordon, box):
    cordon("stop", "box")
    (created,) = [row["created"] for row in cordon.json("list")["sandboxes"] if row["name"] == "box" and "age" not in row]
    (record,) = [path for path in box.folder.iterdir() if path.is_file() and path.suffix != ".jsonl" and created in path.read_text()]
    text = record.read_text()
    for seconds, shown in ((-3600, "0s"), (330, "5m"), (3 * 3600 + 60, "3h"), (12 * 86400 + 60, "12d")):
        record.write_text(text.replace(created, time.strftime("%Y-%m-%dT%H:%M:%S.000000Z", time.gmtime(time.time() - seconds))))
        assert re.search(rf"AGE$.*^box [^\n]* {shown}$", cordon("list").stdout, re.M | re.S)


def test_every_policy_key_is_in_the_manual(cordon):
    manual = Path("/tmp/source/docs/policy.md").read_text()
    keys = [row["key"] for row in cordon.json("policy", "keys")["keys"]]
    assert len(keys) > 20 and [key for key in keys if f"`{key}`" not in manual] == []


@pytest.mark.parametrize("words, said", [
    (["lsit"], "did you mean 'list'?"),
    (["policy", "chek"], "did you mean 'policy check'?"),
    (["list", "--jsno"], "did you mean '--json'?"),
    (["list", "extra"], "one word too many"),
    (["list", "-o", "yaml"], "json or table"),
    (["get"], "name a sandbox"),
    (["delete"], "names or --all"),
    (["create", "--env", "A"], "NAME=VALUE"),
    (["create", "--policy"], "needs a value"),
    (["logs", "coder-sandbox", "--since", "soon"], "not a duration"),
])
def test_usage_error_exits_2_and_says_what_was_meant(cordon, words, said):
    assert said in cordon(*words, code=2).stderr


def test_policy_check_reports_every_error_with_its_place(cordon):
    cordon.file("bad.ini", "[egress a]\nhost = a.test\nalow = GET /\nport = 99999\n[limits]\ndisk = 1X\n[filesytem]\n")
    errors = cordon("policy", "check", "bad.ini", code=1).stderr.splitlines()
    assert errors[0] == "bad.ini:3: unknown key 'alow' in [egress a]; did you mean 'allow'?"
    assert [line.split(": ")[0] for line in errors] == ["bad.ini:3", "bad.ini:4", "bad.ini:6", "bad.ini:7", "cordon"]
    assert cordon.json("policy", "check", "bad.ini", code=1) == {"ok": False, "errors": errors[:-1]}
    assert cordon.json("policy", "check", cordon.file("good.ini", API)) == {"ok": True, "errors": []}


@pytest.mark.parametrize("size, code", [(1 << 20, 0), ((1 << 20) + 1, 1)])
def test_policy_file_size_limit(cordon, size, code):
    assert ("1 MiB" in cordon("policy", "check", cordon.file("p.ini", "\n" * size), code=code).stderr) == bool(code)


def test_extends_follows_files_and_the_users_profiles_and_refuses_a_circle(cordon):
    cordon.file(".config/cordon/profiles/coder.ini", "# Mine.\n[policy]\nextends = coder\n[environment]\nset = A=1")
    cordon.file("sub/base.ini", "[policy]\nextends = coder\n[filesystem]\nread = .")
    cordon.file("top.ini", "[policy]\nextends = sub/base.ini\n[environment]\npass =\nset = B=2")
    text = cordon("policy", "get", "--policy", "top.ini").stdout
    assert "set = A=1\nset = B=2\n" in text and f"read = {cordon.home}/sub\n" in text and "pass" not in text
    assert "Mine." in cordon("policy", "list").stdout
    cordon.file("sub/base.ini", "[policy]\nextends = ../top.ini")
    assert "base.ini:2: extending" in cordon("policy", "check", "top.ini", code=1).stderr


def test_option_that_does_nothing_beside_a_profile_is_named(cordon):
    for words, option in ((["get"], ["--rev", "1"]), (["get"], ["--name", "box"]), (["explain", "GET", "http://a.test"], ["--name", "box"])):
        plain, given = (cordon("policy", *words, "--profile", "test", *more, code=None) for more in ([], option))
        assert (given.returncode, given.stdout) == (plain.returncode, plain.stdout)
        assert f"{option[0]} is for a sandbox" in given.stderr and plain.stderr == ""


def test_generic_provider_asks_for_its_variable(cordon):
    assert "give --credential" in cordon("provider", "create", "a", "--type", "generic", "--from-existing", code=1).stderr


def test_standing_sandbox_has_revisions_once_it_is_made(cordon):
    assert "has no revisions before its first use" in cordon("policy", "get", "test-sandbox", "--rev", "1", code=1).stderr
    cordon("start", "test-sandbox")
    assert "CI=true" in cordon("policy", "get", "test-sandbox", "--rev", "1").stdout


def test_policy_get_prints_what_reads_back_the_same(cordon):
    cordon.create(API + "[environment]\nset = A='x # y=1 z=2'")
    text = cordon("policy", "get", "box").stdout
    assert "deny = * /admin/**" in text and cordon("policy", "get", "--policy", "-", input=text).stdout == text


@pytest.mark.parametrize("method, url, code, line", [
    ("GET", "https://API.test./x", 0, 6),
    ("post", "https://api.test/issues/1", 0, 7),
    ("POST", "https://api.test/other", 3, 6),
    ("GET", "http://api.test/x/../ADMIN", 3, 8),
    ("GET", "https://api.test:8443/", 3, None),
])
def test_policy_explain_names_the_deciding_line(cordon, method, url, code, line):
    cordon.create(API)
    for source in (["box"], ["--policy", cordon.home / "box.ini"]):
        verdict = cordon.json("policy", "explain", *source, method, url, code=code)
        assert verdict.get("rule") == (line and f"{cordon.home}/box.ini:{line}")
        assert (verdict["decision"], "fix" in verdict) == (("deny", True) if code else ("allow", False))


def test_journal_records_what_the_user_did(cordon, box):
    box("sh", "-c", "exit 3", code=3)
    box.write("file", "")
    cordon("stop", "box")
    records = box.logs()
    assert [(record["kind"], record["event"]) for record in records if record["event"] != "running"] == [
        ("lifecycle", "created"), ("lifecycle", "started"), ("exec", "ended"), ("copy", "ended"), ("lifecycle", "stopped")]
    assert box.logs(argv=["sh", "-c", "exit 3"], exit_code=3)
    assert box.logs("-n", "2") == records[-2:] and box.logs("--since", "1h") == records and box.logs("--since", "0") == []
    assert "exit 3: sh -c 'exit 3'" in cordon("logs", "-n", "box", "-n", "50").stdout


def test_logs_follows_until_the_sandbox_is_deleted(cordon, box):
    follower = cordon.spawn("logs", "box", "--tail", "--json", "-n", "1")
    assert json.loads(follower.stdout.readline())["event"] == "started"
    box("echo", "later")
    assert json.loads(follower.stdout.readline())["argv"] == ["echo", "later"]
    cordon("delete", "box")
    assert follower.wait(PATIENCE) == 0


def test_torn_line_costs_only_itself(cordon, box):
    cordon("stop", "box")
    with open(box.folder / "actions.jsonl", "a") as journal:
        journal.write('{"time":"20')
    box("true")
    assert [record["event"] for record in box.logs(kind="lifecycle")] == ["created", "started", "stopped", "started"]


def test_text_from_the_sandbox_stays_text(cordon, box):
    hostile = "x\x1b]0;owned\x07\n{\"kind\":\"forged\"}\x7f\u009b\u202e"
    box("sh", "-c", 'mkdir d; mkfifo "d/$0"; curl -s -H "Host: $1" api.test; sh -c "sleep 99; :" "$0" &', hostile, "\u009b")
    outputs = [cordon(*words) for words in (["logs", "box"], ["logs", "box", "--json"], ["ps", "box"],
                                            ["ps", "box", "--json"], ["copy", "box:d", "."])]
    for output in outputs:
        assert "owned" in output.stdout + output.stderr
        assert not set(output.stdout + output.stderr) & set("\x1b\x07\x7f\u009b\u202e")
    assert not box.logs(kind="forged") and hostile in box.logs(kind="exec")[0]["argv"]


def test_flood_is_bounded_and_cannot_push_out_the_users_actions(cordon):
    box = cordon.create("[audit]\nkeep = 1M\n")
    box("echo", "evidence")
    box.sh("curl -s 'http://denied.test/[1000-2999]' >/dev/null")
    sizes = [path.stat().st_size for path in box.folder.glob("denials*.jsonl")]
    assert len(sizes) == 2 and sum(sizes) <= (1 << 20) / 3
    paths = [int(record["path"][1:]) for record in box.logs(kind="http")]
    assert paths[0] > 1000 and paths == list(range(paths[0], 3000)) and box.logs(argv=["echo", "evidence"])
    assert box.logs("--denied", kind="lost")[0]["count"] >= paths[0] - 1000
