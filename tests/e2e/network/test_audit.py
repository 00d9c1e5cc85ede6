"""The journal loses nothing unseen, and [audit] keeps all of it elsewhere."""

import json
import os
import signal
import socket
import threading

import pytest
from harness import eventually

TOKEN = "the-real-token"


def records_in(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def audited(origin, *lines):
    return origin.policy() + "\n".join(["[audit]", *(lines or ["to = audit.jsonl"]), ""])


def test_record_names_its_sandbox_command_address_status_and_bytes(cordon, origin):
    box = cordon.create(origin.policy())
    reply = box("curl", "-sd", "12345", origin.url + "/a?key=private").stdout
    (request,), (command,) = box.logs(kind="http"), box.logs(kind="exec", event="ended")
    assert {"sandbox": "box", "command": command["command"], "address": "127.0.0.1", "status": 200, "bytes_out": 5, "bytes_in": len(reply)}.items() <= request.items()
    assert "private" not in json.dumps(request)


def test_allowed_traffic_evicts_no_denial_and_what_it_does_evict_is_counted(cordon, plain):
    box = cordon.create(audited(plain, "to = audit.jsonl", "keep = 1M"))
    box.sh(f"curl -s http://denied.test/first; curl -s '{plain.url}/[1-2500]' >/dev/null")
    cordon("stop", "box")
    records = box.logs()
    assert [record["path"] for record in box.logs("--denied", kind="http")] == ["/first"] and box.logs("--denied", kind="lost") == []
    assert sum(record["count"] if record["kind"] == "lost" else 1 for record in records) == records[-1]["seq"] > len(records) + 500
    cordon("logs", "box", "--html", "page.html")
    assert all(f"{record['count']} record" in (cordon.home / "page.html").read_text() for record in records if record["kind"] == "lost")
    assert [record["seq"] for record in records_in(cordon.home / "audit.jsonl")] == list(range(1, records[-1]["seq"] + 1))


@pytest.mark.parametrize("stream, line", [("denials", 0), ("actions", -1)])
def test_removed_line_shows(cordon, box, stream, line):
    box.sh("curl -s http://denied.test/a http://denied.test/b"), cordon("stop", "box")
    assert box.logs(kind="lost") == []
    lines = (box.folder / f"{stream}.jsonl").read_text().splitlines(keepends=True)
    removed = json.loads(lines.pop(line))
    (box.folder / f"{stream}.jsonl").write_text("".join(lines))
    assert [(record["seq"], record["count"]) for record in box.logs("--denied", kind="lost")] == [(removed["seq"], 1)]


def test_killed_keeper_leaves_one_marker_whatever_comes_next(cordon):
    box = cordon.create("[audit]\nto = audit.jsonl\n")
    box("true"), cordon("stop", "box"), box("true")
    assert box.logs("--denied") == []
    os.kill(box.keeper(), signal.SIGKILL)
    eventually(lambda: box.logs("--denied", event="cut-short"))
    cordon("policy", "allow", "box", "a.test"), box("true")
    assert len(box.logs("--denied")) == 1
    os.kill(box.keeper(), signal.SIGKILL)
    eventually(lambda: box.status() == "stopped"), cordon("delete", "box")
    assert cordon("logs", "--file", "audit.jsonl", "--denied").stdout.count("cut-short") == 2


def test_datagrams_that_overrun_the_keeper_are_counted(cordon, box):
    flood = "import socket, sys; s = socket.socket(type=socket.SOCK_DGRAM); [s.sendto(bytes(9000), (sys.argv[1], 161)) for _ in range(int(sys.argv[2]))]"
    box.python(flood, "192.0.2.20", 1), box.python(flood, "127.0.0.1", 3000)
    assert len(box.logs("--denied")) == 1
    keeper = box.keeper()
    with box.spawn("python3", "-uc", f"print(); input(); {flood}; print()", "192.0.2.20", 3000, stdin=-1, bufsize=0) as sender:
        sender.stdout.readline(), os.kill(keeper, signal.SIGSTOP)
        sender.stdin.write(b"\n"), sender.stdout.readline(), os.kill(keeper, signal.SIGCONT)
    assert box.logs("--denied", event="overrun") and sum(record.get("count", 1) for record in box.logs("--denied")) == 3001


def test_audit_outlives_run_and_delete_and_logs_reads_it(cordon, origin):
    box = cordon.create(audited(origin))
    box("curl", "-s", origin.url + "/kept"), cordon("delete", "box")
    cordon("run", "--policy", "box.ini", "--", "curl", "-s", origin.url + "/run", "https://denied.test/")
    records = records_in(cordon.home / "audit.jsonl")
    assert [record["path"] for record in records if record["kind"] == "http"] == ["/kept", "/run", "/"]
    assert [record.get("event") for record in records].count("deleting") == 2 and (cordon.home / "audit.jsonl").stat().st_mode & 0o777 == 0o600
    read = lambda *words: [json.loads(line) for line in cordon("logs", "--file", "audit.jsonl", "--json", *words).stdout.splitlines()]
    assert read() == records and {record["sandbox"] for record in read("box")} == {"box"}
    assert "does not start with a record" in cordon("logs", "--file", "box.ini", code=1).stderr


def test_file_is_read_to_its_end_and_each_gap_in_it_is_counted_once(cordon):
    def read(*numbers, end="\n"):
        cordon.file("f", "\n".join(json.dumps({"seq": n, "sandbox": "box", "kind": "exec"}) for n in numbers) + end)
        cordon.file("again", printed := cordon("logs", "--file", "f", "--json").stdout)
        assert cordon("logs", "--file", "again", "--json").stdout == printed
        return [-record["count"] if record["kind"] == "lost" else record["seq"] for record in map(json.loads, printed.splitlines())]

    assert read(1, 2, 1, 2, 2) == [1, 2, 1, 2, 2] and read(1, 2, end="") == [1, 2]
    assert read(3, 9, 4) == [-2, 3, -5, 9, -3, 4]
    assert "no record of 'bxo'" in cordon("logs", "--file", "f", "--denied", "bxo", code=1).stderr
    cordon("logs", "--file", "f", "--denied", "box")


def test_audit_of_an_inspection_has_its_traffic_and_leaves_its_verdict(cordon, origin):
    script = f"curl -s {origin.url}/a; echo >/dev/udp/192.0.2.20/161"
    reports = [cordon.json("inspect", "--policy", cordon.file("p.ini", policy), "--", "bash", "-c", script) for policy in (origin.policy(), audited(origin))]
    assert [[event["action"] for event in report["network"]] for report in reports] == [["dns", "connect", "http", "datagram"]] * 2
    assert [(record["protocol"], record["port"]) for record in records_in(cordon.home / "audit.jsonl") if record.get("decision") == "deny"] == [("udp", 161)]


def test_syslog_gets_every_record_and_traffic_stops_while_it_is_gone(cordon, origin):
    path, received = cordon.home / "log", []

    def listen():
        server = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        server.bind(str(path))
        threading.Thread(target=lambda: received.extend(iter(lambda: server.recv(1 << 16), b"")), daemon=True).start()
        return server

    server = listen()
    box = cordon.create(audited(origin, f"to = syslog:{path}"))
    box("curl", "-s", origin.url + "/before")
    server.shutdown(socket.SHUT_RDWR), server.close(), path.unlink()
    box("true")
    assert "cannot write the audit" in box("curl", "-sm2", origin.url + "/stopped", code=None).stderr
    with listen() as server:
        eventually(lambda: box("curl", "-sm2", origin.url + "/after", code=None).returncode == 0)
        cordon("delete", "box")
        eventually(lambda: b"deleting" in received[-1])
        server.shutdown(socket.SHUT_RDWR)
    assert origin.seen == ["GET /before", "GET /after"]
    assert [json.loads(line.split(b": ", 1)[1])["seq"] for line in received] == list(range(1, len(received) + 1))


def test_syslog_that_stops_reading_stops_the_traffic_and_costs_the_journal_nothing(cordon, plain):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as server:
        server.bind(str(cordon.home / "log"))
        box = cordon.create(audited(plain, f"to = syslog:{cordon.home}/log"))
        assert "cannot write the audit" in box("curl", "-sm5", "--fail-early", plain.url + "/[1-100000]", code=None).stderr
    cordon("stop", "box")
    assert len(box.logs(kind="http")) >= len(plain.seen) > 0 and box.logs(event="egress-ended") == []


def test_audit_that_cannot_be_written_or_that_the_sandbox_could_rewrite_is_refused(cordon):
    cordon.file("closed/audit.jsonl", "", 0o400), cordon.file("open/file", "")
    run = lambda policy, *options, code=125: cordon("run", "--policy", cordon.file("p.ini", policy), *options, "--", "true", code=code).stderr
    assert "cannot write the audit" in run("[audit]\nto = closed/audit.jsonl")
    assert "folder that exists" in run("[audit]\nto = missing/audit.jsonl")
    assert "could rewrite" in run("[audit]\nto = open/audit.jsonl\n[filesystem]\nwrite = open")
    assert "could rewrite" in run("[audit]\nto = open/audit.jsonl", "--mount", "open")
    assert "to = FILE" in run("[audit]\ncapture = headers")
    assert run("[audit]\nto = open/audit.jsonl\n[filesystem]\nread = open", code=0) == ""


def test_audit_in_a_project_is_never_applied(cordon):
    cordon.file("app/notes", "")
    box = cordon.create("[audit]\nto = app/audit.jsonl\n", "box", "--project", "app")
    box.sh("echo forged | tee audit.jsonl >notes"), cordon("apply", "box", "--force", code=None)
    assert records_in(cordon.home / "app/audit.jsonl") and (cordon.home / "app/notes").read_text() == "forged\n"


@pytest.mark.parametrize("capture", ["nothing", "headers", "bodies"])
def test_capture_is_bounded_has_no_secret_and_stays_out_of_the_journal(cordon, origin, capture):
    cordon.env["TOKEN"] = TOKEN
    box = cordon.create(audited(origin, "to = audit.jsonl", f"capture = {capture}") + "[secret TOKEN]\nfrom = env:TOKEN\nhost = api.test\nquery = key\n")
    box.sh(f'seq 100000 | curl -s --data-binary @- -H "Authorization: Bearer $TOKEN" "{origin.url}/?key=$TOKEN"')
    (record,) = [record for record in records_in(cordon.home / "audit.jsonl") if record["kind"] == "http"]
    assert TOKEN in origin.requests[0].headers["Authorization"] and TOKEN not in (cordon.home / "audit.jsonl").read_text()
    assert ("placeholder" in record.get("request_headers", ""), "response_headers" in record) == (capture != "nothing",) * 2
    assert (record.get("request_body", "")[:4], "sha256" in record.get("response_body", "")) == (("1\n2\n", True) if capture == "bodies" else ("", False))
    assert len(record.get("request_body", "")) <= 16384 and "request_headers" not in box.logs(kind="http")[0]


def test_all_merges_the_journals_by_time_and_follows_new_sandboxes(cordon):
    first, second = cordon.create(None, "first"), cordon.create(None, "second")
    first("echo", "1"), second("echo", "2"), first("echo", "3")
    lines = [line.split() for line in cordon("logs", "--all").stdout.splitlines() if "echo" in line]
    assert [(line[1], line[-1]) for line in lines] == [("first", "1"), ("second", "2"), ("first", "3")]
    with cordon.spawn("logs", "--all", "-n", "0", "--tail") as follower:
        cordon.create(None, "third")
        eventually(lambda: cordon("exec", "third", "true") and follower.poll() is None)
        assert b" third " in follower.stdout.readline()
        follower.terminate()


def test_ocsf_gives_each_record_its_class(cordon, origin):
    box = cordon.create(origin.policy())
    box.sh(f"curl -sd x {origin.url}/a; curl -s telnet://192.0.2.20:2222 || :")
    events = [json.loads(line) for line in cordon("logs", "box", "--format", "ocsf").stdout.splitlines()]
    by_kind = {event["unmapped"]["kind"]: event for event in events}
    assert [event["unmapped"] for event in events] == box.logs()
    assert {kind: event["type_uid"] for kind, event in by_kind.items()} == {"lifecycle": 99, "dns": 400301, "http": 400206, "connect": 400105, "exec": 100702}
    assert (by_kind["http"]["http_response"], by_kind["connect"]["action_id"], by_kind["connect"]["dst_endpoint"]["port"]) == ({"code": 200}, 2, 2222)
    assert "use json, ocsf" in cordon("logs", "box", "--format", "cef", code=2).stderr
