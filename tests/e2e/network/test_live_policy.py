"""Changing a running sandbox's policy, learning one, and approvals."""

import json
import shlex

import pytest
from harness import eventually, fetch


def test_revisions_are_listed_and_kept(cordon, box):
    cordon("policy", "allow", "box", "a.test")
    assert cordon.json("policy", "revoke", "box", "A.test.")["revision"] == 3
    cordon("policy", "allow", "box", "not a host", code=1)
    assert [revision["change"] for revision in cordon.json("policy", "list", "box")["revisions"]] == ["created", "allowed a.test", "revoked A.test."]
    assert ["a.test" in cordon("policy", "get", "box", "--rev", number).stdout for number in (1, 2, 3)] == [False, True, False]
    assert len(box.logs(kind="policy")) == 2


def test_revoke_takes_only_what_it_names_or_says_why_it_cannot(cordon):
    cordon.create("[egress a]\nhost = a.test b.test *.wild.test\nport = 1-1000\naccess = full")
    cordon("policy", "revoke", "box", "a.test:80")
    for url, code in (("a.test:80", 3), ("a.test:79", 0), ("a.test:81", 0), ("b.test:80", 0)):
        cordon("policy", "explain", "box", "GET", "http://" + url, code=code)
    assert "by a wildcard" in cordon("policy", "revoke", "box", "x.wild.test", code=1).stderr
    assert "no section allows" in cordon("policy", "revoke", "box", "c.test", code=1).stderr
    cordon("policy", "revoke", "box", "*.wild.test")
    cordon("policy", "explain", "box", "GET", "http://x.wild.test", code=3)


def test_edit_that_would_not_do_what_it_says_is_refused(cordon):
    cordon.create("[egress all]\nhost = *.w.test 10.0.0.0/24\naccess = read-only\ndeny = * /admin\n[egress one]\nhost = a.w.test 10.0.0.9\naccess = full")
    assert "lift denials" in cordon("policy", "revoke", "box", "*.w.test", code=1).stderr
    assert "by a wildcard or a range" in cordon("policy", "revoke", "box", "10.0.0.9:79-80", code=1).stderr
    assert "inspected" in cordon("policy", "allow", "box", "a.w.test:443", "--protocol", "tcp", code=1).stderr
    assert cordon.json("policy", "allow", "box", "a.w.test:22", "--protocol", "tcp")["revision"] == 2


def test_allow_never_takes_away_and_a_fix_keeps_the_binary_rule(cordon, origin):
    box = cordon.create(origin.policy("access = read-only", "binary = /usr/bin/curl"))
    cordon(*shlex.split(fetch(box, "-d", "x", origin.url)[1]["fix"])[1:])
    cordon("policy", "allow", "box", f"api.test:{origin.port}", "--access", "read-only", "--binary", "/usr/bin/curl")
    assert fetch(box, "-d", "x", origin.url)[0] == 200
    box("wget", "-q", "--post-data=x", origin.url, code=8)


def test_learned_rules_cover_what_was_attempted_and_no_more(cordon, box):
    box.sh("""curl -s https://api.test/a?x=1 -: -d x https://api.test/b -: 'https://api.test/**' 'http://many.test/files/v1/[1-60]'
              bash -c ': </dev/tcp/db.test/5432' || :""")
    learned = cordon("policy", "learn", "box").stdout
    assert "allow = GET /files/v1/**" in learned and "host = db.test\nport = 5432\nprotocol = tcp" in learned
    policy = cordon.file("learned.ini", learned)
    for request, code in (("GET /a", 0), ("POST /b", 0), ("POST /a", 3), ("GET /c", 3)):
        method, path = request.split()
        cordon("policy", "explain", "--policy", policy, method, "https://api.test" + path, code=code)


def test_open_default_looks_any_name_up_but_reaches_nothing_that_is_not_public(cordon, resolver):
    resolver.addresses["any.test"] = "192.0.2.20"
    box = cordon.create("[network]\ndefault = open")
    status, denial = fetch(box, "http://any.test")
    assert status == 403 and "leads to 192.0.2.20" in denial["detail"]
    assert "Permission denied" in box("bash", "-c", ": </dev/tcp/192.0.2.20/8080", code=1).stderr
    assert fetch(box, "http://missing.test")[0] == 502 and box.logs(kind="http", decision="allow", host="missing.test")


@pytest.fixture
def asking(cordon, origin):
    return cordon.create(origin.policy("access = read-only", "deny = * /never") + "[network]\ndefault = ask")


def waiting(cordon):
    return cordon.json("approvals")["approvals"]


@pytest.mark.parametrize("answer, passes, asks_again", [(["approve"], True, True), (["approve", "--always"], True, False), (["reject"], False, True)])
def test_request_waits_for_the_user(cordon, origin, asking, answer, passes, asks_again):
    client = asking.spawn("curl", "-sd", "body", origin.url + "/post")
    (request,) = eventually(lambda: waiting(cordon))
    assert (request["method"], request["path"], request["binary"], origin.seen) == ("POST", "/post", "/usr/bin/curl", [])
    cordon(*answer, request["id"])
    reply = json.loads(client.stdout.read())
    assert reply["size"] == 4 if passes else "rejected" in reply["detail"]
    assert "no longer waiting" in cordon("approve", request["id"], code=1).stderr
    again = asking.spawn("curl", "-sd", "body", origin.url + "/post")
    eventually(lambda: waiting(cordon) if asks_again else again.poll() == 0)
    again.kill()


@pytest.mark.parametrize("more, path, programs", [
    ([], "/post", []), (["binary = /usr/bin/wget"], "/post", ["/usr/bin/curl"]), (["binary = /usr/bin/curl"], "/post", ["/usr/bin/curl"]),
    (["protocol = graphql", "allow_call = query"], "/graphql", None)])
def test_always_adds_a_rule_no_wider_than_the_one_that_was_missed(cordon, origin, more, path, programs):
    box = cordon.create(origin.policy("access = read-only", *more) + "\n[network]\ndefault = ask\n")
    client = box.spawn("curl", "-sd", "body", origin.url + path)
    (request,) = eventually(lambda: waiting(cordon))
    answer = cordon("approve", "--always", request["id"], code=1 if programs is None else 0)
    assert client.wait() == 0 and ("approved this once" in answer.stderr) == (programs is None)
    added = [section["keys"] for section in cordon.json("policy", "get", box.name)["sections"].values() if section["origin"] == "cordon policy allow"]
    assert [[entry["value"] for entry in keys.get("binary", [])] for keys in added] == ([] if programs is None else [programs])


def test_always_grants_that_method_and_path_shows_the_rule_first_and_records_who_answered(cordon, origin, asking):
    delete = lambda path: asking.spawn("curl", "-sf", "-XDELETE", "-d", "why=stale", origin.url + path)
    client = delete("/api/tmp/1?force=1")
    (request,) = eventually(lambda: waiting(cordon))
    rule = f"api.test:{origin.port} allow=DELETE /api/tmp/1"
    assert (request["query"], request["request_body"], request["always"]) == ("force=1", "why=stale", rule)
    assert all(words in cordon("approvals").stdout for words in ("force=1", "why=stale", rule))
    assert rule in cordon("approve", "--always", request["id"], env={"USER": "tester"}).stderr and client.wait() == 0
    (answer,) = asking.logs(event="approved")
    assert answer["by"].startswith("tester (uid ") and answer["always"] == rule and "why=stale" not in json.dumps(answer)
    assert delete("/api/tmp/1").wait() == 0
    for client in (delete("/api/users/1"), asking.spawn("curl", "-sfd", "x", origin.url + "/api/tmp/1")):
        cordon("reject", eventually(lambda: waiting(cordon))[0]["id"])
    assert len(origin.seen) == 2


@pytest.mark.parametrize("host", ["inner.test", "192.0.2.20"])
def test_nothing_is_asked_that_would_be_denied_anyway(cordon, resolver, host):
    resolver.addresses["inner.test"] = "192.0.2.20"
    box = cordon.create("[network]\ndefault = ask\n[egress inner]\nhost = inner.test\naccess = read-only\n")
    assert "leads to 192.0.2.20" in box("curl", "-sfm5", "-dx", f"http://{host}/", code=None).stderr


def test_learned_policy_admits_the_allowed_traffic_and_marks_the_denied(cordon, origin):
    box = cordon.create(origin.policy("access = full", "deny = * /never"))
    requests = f"curl -sf '{origin.url}/a/*.txt' -: -sf -XPURGE {origin.url}/b"
    box.sh(f"{requests}; curl -s {origin.url}/never")
    result = cordon("policy", "learn", "box")
    allowed, denied = result.stdout.split("# DENIED")
    assert "/never" in denied and "/never" not in allowed and "--allowed" in result.stderr
    assert cordon("policy", "learn", "box", "--allowed").stdout.strip() == allowed.strip()
    again = cordon.create(allowed, "again")
    again.sh(f"{requests}; ! curl -sf {origin.url}/never")


def test_deny_rule_is_never_asked_about_and_a_question_does_not_wait_for_ever(cordon, origin, asking):
    assert fetch(asking, origin.url + "/never")[0] == 403
    cordon("policy", "set", "box", "--policy", cordon.file("p.ini", "[network]\ndefault = ask\nask_timeout = 200ms"))
    status, denial = fetch(asking, "https://secret.test/")
    assert status == 403 and "nobody approved it in time" in denial["detail"] and waiting(cordon) == []


def test_tcp_waits_too_and_nothing_inside_can_approve(cordon, resolver):
    box = cordon.create("[policy]\nwaive = sockets\n[filesystem]\nread = ~\nread = /tmp/prefix\n[network]\ndefault = ask\n"
                        "[egress raw]\nprotocol = tcp\nhost = db.test\nport = 2222\naddress = 192.0.2.20\nbinary = /usr/bin/nc")
    client = box.spawn("bash", "-c", "head -c 7 </dev/tcp/db.test/2222")
    (request,) = eventually(lambda: waiting(cordon))
    box("env", f"CORDON_HOME={cordon.state}", "/tmp/prefix/bin/cordon", "approve", request["id"], code=None)
    assert waiting(cordon) == [request] and request["protocol"] == "tcp"
    cordon("approve", request["id"])
    assert client.stdout.read() == b"SSH-2.0"


def test_limit_on_waiting_requests(cordon, origin, asking):
    client = asking.spawn("curl", "-sNZ", "--parallel-max", "100", "-d", "x", origin.url + "/[1-65]")
    assert b"too many requests are waiting" in client.stdout.readline() and len(waiting(cordon)) == 64
    client.kill()
    eventually(lambda: waiting(cordon) == [])


def test_question_shows_the_overriding_method_and_goes_with_its_client(cordon, origin, asking):
    client = asking.spawn("curl", "-s", "--http1.1", "-H", "X-HTTP-Method-Override: DELETE", origin.url)
    assert eventually(lambda: waiting(cordon))[0]["method"] == "DELETE"
    client.kill()
    eventually(lambda: asking.logs(detail="the client left before the user answered"))
    assert waiting(cordon) == []
