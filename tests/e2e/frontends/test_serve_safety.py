"""Who gets into cordon serve, what they can reach, and what the server survives."""

import json
import os
import re
import resource
import shutil
import socket
import threading
import time

import pytest
from e2b_server import Refusal, Sandbox, Server, events
from harness import Box, eventually, free_port
from servers import Authority


@pytest.fixture
def server(cordon):
    with Server(cordon) as started:
        yield started


def new_key(cordon, name, *options):
    return cordon("serve", "key", "create", name, *options).stdout.strip()


def connect(server, head=b""):
    client = socket.create_connection(("127.0.0.1", server.port), timeout=30)
    client.sendall(head)
    return client


def head_for(box, line, more=""):
    return f"{line} HTTP/1.1\r\nHost: a\r\nE2b-Sandbox-Id: {box.id}\r\nX-Access-Token: {box.token}\r\n{more}\r\n".encode()


def test_nobody_gets_in_without_a_key_or_that_sandboxs_token(cordon, server):
    box, other = server.create(), server.create()
    box.sh("echo mine >note")
    for method, path in (("POST", "/sandboxes"), ("GET", "/v2/sandboxes"), ("DELETE", box.path), ("GET", "/metrics")):
        assert all(server(method, path, status=401, key=key)["code"] == 401 for key in ("", "e2b_" + "0" * 40, box.token))
    for port, path in ((49983, "/files?path=note"), (49983, "/health"), (49999, "/contexts"), (8000, "/")):
        assert [box.open("GET", path, port=port, X_Access_Token=token).status for token in ("", other.token, server.key)] == [401] * 3
    assert server.open("GET", "/files?path=note&signature=v1_guess").status == 401
    assert box.open("GET", "/files?path=note").read() == b"mine\n"
    assert [server.open("GET", path).status for path in ("/health", "/ready")] == [200, 200]
    assert b"cordon_sandboxes_running 2\n" in server.open("GET", "/metrics", Authorization=f"Bearer {server.key}").read()
    assert "--public-ports" in server("POST", "/sandboxes", {"network": {"allowPublicTraffic": True}}, status=403)["message"]
    assert cordon.shell(f"grep -r {server.key[4:]} .").stdout == ""


def test_key_sees_only_its_own_and_never_the_operators(cordon, server):
    cordon.create(None, "box", "--agent", "ada")
    box, bob = server.create(), new_key(cordon, "bob")
    snapshot = server("POST", box.path + "/snapshots", {"name": "saved"})["snapshotID"]
    assert (server.ids(), server.ids(key=bob), server("GET", "/snapshots", key=bob)) == ([box.id], [], [])
    for method, end in (("GET", ""), ("DELETE", ""), ("POST", "/connect"), ("POST", "/fork"), ("POST", "/pause"), ("GET", "/metrics")):
        server(method, box.path + end, status=404, key=bob), server(method, "/sandboxes/box" + end, status=404)
    for template in (snapshot, "saved", box.id, "box", "coder", str(cordon.file("own.ini", "")), "../base"):
        server("POST", "/sandboxes", {"templateID": template}, status=404, key=bob)
    server("DELETE", f"/templates/{snapshot}", status=404, key=bob)
    assert server.create(snapshot).sh("echo hello") == "hello\n"


def test_revoking_a_key_ends_its_tokens_and_streams_and_a_new_one_takes_over(cordon, server):
    box = server.create()
    stream = box.start("sleep 972")
    assert "start" in next(events(stream))["event"]
    cordon("serve", "key", "delete", "ada")
    server("GET", box.path, status=401)
    assert box.open("GET", "/health").status == 502 and server.open("GET", "/ready").status == 503
    with pytest.raises(Exception, match="IncompleteRead|reset"):
        stream.read()
    token = server("GET", box.path, key=new_key(cordon, "ada"))["envdAccessToken"]
    assert [box.open("GET", "/health", X_Access_Token=given).status for given in (box.token, token)] == [401, 204]


def test_keys_are_listed_and_a_damaged_file_admits_nobody(cordon, server):
    new_key(cordon, "bob", "--sandboxes", "2", "--memory", "3G")
    assert cordon.json("serve", "key", "list")["keys"][1] == {"name": "bob", "sandboxes": 2, "memory": 3 << 30}
    for words, said in ((["create", "bob"], "already"), (["create", "a b"], "cannot name"), (["delete", "eve"], "no key 'eve'")):
        assert said in cordon("serve", "key", *words, code=1).stderr
    text = (cordon.state / "keys").read_text()
    (cordon.state / "keys").write_text(text + "half a line\n")
    server("GET", "/sandboxes", status=401)
    assert "keys:4" in server.log.read_text() and "keys:4" in cordon("serve", "key", "create", "eve", code=1).stderr
    (cordon.state / "keys").write_text(text.replace("\n", "\r\n"))
    assert server.ids() == []


@pytest.mark.parametrize("quota, options, status", [(["--sandboxes", "2"], [], 429), (["--memory", "2G"], [], 429), ([], ["--budget", "2G"], 503)])
def test_quota_and_budget(cordon, quota, options, status):
    with Server(cordon, *options, key=new_key(cordon, "ada", *quota)) as server:
        box = server.create()
        assert [list(result) for result in server("POST", box.path + "/fork", {"count": 2})] == [["error"], ["sandbox"]]
        server("POST", "/sandboxes", {}, status=status), server("DELETE", box.path), server.create()


def test_request_narrows_the_network_and_cannot_widen_it(cordon, plain):
    with Server(cordon, "--policy", cordon.file("web.ini", plain.policy(host="api.test other.test"))) as server:
        reached = lambda box: box.sh(f"for host in api other third; do curl -sf -o /dev/null http://$host.test:{plain.port} && echo $host; done").split()
        box = server.create("web")
        assert reached(box) == ["api", "other"] and reached(server.create("web", allow_internet_access=False)) == []
        for rules, left in (({"denyOut": ["api.test"]}, ["other"]), ({"denyOut": ["127.0.0.0/8"]}, []), ({}, ["api", "other"]),
                            ({"denyOut": ["0.0.0.0/0"], "allowOut": ["api.test"]}, ["api"]), ({"denyOut": ["0.0.0.0/0"], "allowOut": ["*.test"]}, ["api", "other"])):
            server("PUT", box.path + "/network", rules)
            assert reached(box) == left
        assert "can only narrow" in server("PUT", box.path + "/network", {"allowOut": ["third.test"]}, status=403)["message"]
        for body in ({"network": {"denyOut": ["a\n[filesystem]\nread = /"]}}, {"network": {"rules": {"api.test": []}}}, {"volumeMounts": [{"path": "/"}]},
                     {"envVars": {"A=B": ""}}, {"metadata": {"a": 1}}, {"timeout": -1}):
            server("POST", "/sandboxes", {"templateID": "web", **body}, status=400)


def test_server_does_not_start_where_it_would_be_exposed(cordon):
    port = free_port()
    way_in = lambda allowed: cordon.file("base.ini", f"[egress host]\nhost = host.cordon.internal\nport = {allowed}\nprotocol = tcp\n")
    assert "--tls-cert" in cordon("serve", "--listen", f"0.0.0.0:{port}", code=1).stderr
    with pytest.raises(Refusal, match="could reach this server"):
        Server(cordon, "--policy", way_in(port), port=port)
    with Server(cordon, "--policy", way_in(port + 1), port=port, key=new_key(cordon, "bob")) as server:
        assert server.create().sh(f"for host in localhost host.cordon.internal 192.0.2.10; do curl -s $host:{port}/health; done") == ""
        assert "another 'cordon serve'" in cordon("serve", "--listen", f"127.0.0.1:{free_port()}", code=1).stderr


def test_renewed_certificate_is_taken_up_and_a_broken_one_is_not(cordon):
    (cordon.home / "renewed").mkdir()
    first, second = Authority(cordon.home), Authority(cordon.home / "renewed")
    with Server(cordon, "--tls-cert", first.certificate, "--tls-key", first.key) as server:
        def is_trusted_by(authority):
            return cordon.shell(f"curl -sf --cacert {authority.root} https://127.0.0.1:{server.port}/health").returncode == 0

        second.certificate.replace(first.certificate)
        eventually(lambda: "--tls-key: cannot use" in server.log.read_text())
        assert is_trusted_by(first) and not is_trusted_by(second)
        second.key.replace(first.key)
        eventually(lambda: is_trusted_by(second))
        assert not is_trusted_by(first)


def test_key_from_a_pipe_is_read_once(cordon):
    authority, pipe = Authority(cordon.home), cordon.home / "key.pipe"
    os.mkfifo(pipe)
    threading.Thread(target=pipe.write_text, args=[authority.key.read_text()], daemon=True).start()
    with Server(cordon, "--tls-cert", authority.certificate, "--tls-key", pipe) as server:
        authority.certificate.touch()
        time.sleep(1.5)  # the files are looked at every second
        assert cordon.shell(f"curl -sfm20 --cacert {authority.root} https://127.0.0.1:{server.port}/health").returncode == 0


def test_calls_are_journalled_under_the_key_and_no_token_goes_in(cordon, server):
    box = server.create()
    box.rpc("Filesystem/MakeDir", path="made"), box.sh("exit 3"), server("POST", box.path + "/timeout", {"timeout": 99})
    stream = box.start("""python3 -uc 'import socket; s = socket.create_server(("", 8000)); print(flush=True); c = s.accept()[0]
c.sendall(b"HTTP/1.0 200 OK\\r\\n\\r\\n" + c.recv(9999))'""")
    assert [next(events(stream)) for _ in range(2)]
    echoed = box.open("GET", "/page", port=8000, X_API_Key=server.key, X_Own="kept").read().decode()
    assert "kept" in echoed and box.token not in echoed and server.key not in echoed
    journal = Box(cordon, box.id)
    assert journal.logs(kind="call", by="ada")[0]["argv"] == ["POST", "/filesystem.Filesystem/MakeDir", "made"]
    assert journal.logs(kind="exec", by="ada", exit_code=3)[0]["argv"][-1] == "exit 3"
    assert [record["detail"] for record in journal.logs(event="called")] == ["ada: POST /v2/sandboxes", f"ada: POST {box.path}/timeout"]
    calls = [json.loads(line) for line in server.log.read_text().splitlines()[1:]]
    assert len(calls) >= 5 and {(call["key"], call["sandbox"]) for call in calls} == {("ada", box.id)}


def test_after_a_kill_every_sandbox_and_process_is_still_there_and_timeouts_hold(cordon, server):
    box, paused, brief = server.create(metadata={"a": "b"}), server.create(), server.create(timeout=1)
    pid = next(events(box.start("sleep 973")))["event"]["start"]["pid"]
    server("POST", paused.path + "/pause")
    before = server("GET", box.path)
    server.process.kill(), server.process.wait(), server.start()
    assert server("GET", box.path) == before and server.ids("state=paused") == [paused.id]
    assert [process["pid"] for process in box.rpc("Process/List")["processes"]] == [pid]
    eventually(lambda: not Box(cordon, brief.id).folder.exists())
    cordon("delete", paused.id)
    eventually(lambda: server.ids() == [box.id])


def test_newer_terms_are_refused(cordon, server):
    terms = Box(cordon, server.create().id).folder / "kept"
    server.process.kill(), server.process.wait()
    terms.write_text(terms.read_text().replace('"served":1', '"served":2'))
    with pytest.raises(Refusal, match="newer Cordon"):
        server.start()


def test_timeout_pauses_and_a_call_resumes_only_what_asked_for_that(server):
    resuming, sleeping = (server.create(timeout=0.3, autoPause=True, autoResume={"enabled": enabled}) for enabled in (True, False))
    eventually(lambda: len(server.ids("state=paused")) == 2)
    assert sleeping.rpc("Process/List", status=502)["code"] == "unavailable" and resuming.rpc("Process/List") == {"processes": []}
    assert resuming.sh("sleep 0.4; echo awake") == "awake\n"
    server("POST", sleeping.path + "/connect", {"timeout": 60}, status=201)
    assert sleeping.sh("echo awake") == "awake\n"


def test_polled_watcher_as_the_python_sdk_uses_it(server):
    box = server.create()
    watcher = box.rpc("Filesystem/CreateWatcher", path="~")
    box.sh("mkdir made; rmdir made")
    assert [event["type"] for event in box.rpc("Filesystem/GetWatcherEvents", **watcher)["events"]] == ["EVENT_TYPE_CREATE", "EVENT_TYPE_REMOVE"]
    box.rpc("Filesystem/RemoveWatcher", **watcher), box.rpc("Filesystem/GetWatcherEvents", status=404, **watcher)


def test_upload_that_is_cut_short_leaves_the_old_file(server):
    box = server.create()
    assert box.open("POST", "/files?path=note", b"old").status == 200
    with connect(server, f"POST /files?path=note HTTP/1.1\r\nHost: a\r\nE2b-Sandbox-Id: {box.id}\r\nX-Access-Token: {box.token}\r\n"
                 "Expect: 100-continue\r\nContent-Length: 9\r\n\r\n".encode()) as client:
        assert b" 100 " in client.recv(99)
        client.sendall(b"new")
    for headers in ({"Content_Encoding": "gzip"}, {"Content_Type": "multipart/form-data; boundary=x"}):
        assert box.open("POST", "/files?path=note", b"new", **headers).status == 400
    assert box.sh("ls -A; cat note") == "note\nold"


def test_malformed_and_oversized_requests_are_refused(server):
    key = f"X-API-Key: {server.key}\r\n"
    for head, status in (("nonsense\r\n\r\n", 400), ("GET / HTTP/1.1\r\nHost: a\r\nA: " + "a" * 70000, 431), ("GET / HTTP/1.1\n\n", 400),
                         (f"POST /sandboxes HTTP/1.1\r\nHost: a\r\n{key}Content-Length: 5000000\r\n\r\n", 413),
                         (f"POST /sandboxes HTTP/1.1\r\nHost: a\r\n{key}Transfer-Encoding: chunked\r\n\r\n500000\r\n" + "a" * 0x500000, 413),
                         (f"POST /sandboxes HTTP/1.1\r\nHost: a\r\n{key}Content-Length: 1\r\n\r\n[", 400),
                         (f"GET /sandboxes HTTP/1.1\r\nHost: a\r\n{key}\r\n", 200)):
        with connect(server, head.encode()) as client:
            assert client.recv(12) == b"HTTP/1.1 %d" % status


def test_slow_clients_cost_only_themselves_and_are_cut_off(server):
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    box = server.create()
    stalled, began = box.start("yes"), time.monotonic()
    silent = [connect(server, b"GET / HT") for _ in range(4200)]
    assert box.sh("echo served") == "served\n" and silent[0].recv(1) == b"" and time.monotonic() - began < 9
    with open(f"/proc/{server.process.pid}/status") as status:
        assert int(status.read().split("RssAnon:")[1].split()[0]) < 400_000
    assert silent[-1].recv(1) == b"" and time.monotonic() - began > 9 and stalled.read(1 << 20)


def test_image_is_a_template_under_base_or_the_policy_of_its_name(cordon):
    for path in ["/bin/bash", *re.findall(r"(/\S+) \(0x", cordon.shell("ldd /bin/bash").stdout)]:
        (cordon.home / "app" / path[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, cordon.home / "app" / path[1:])
    cordon.file("app/etc/marker", "image")
    shutil.copytree(cordon.home / "app", cordon.home / "own")
    cordon.file("own/etc/marker", "own")
    policy = cordon.file("own.ini", "[policy]\nextends = base\n[process]\nuser = root\n")
    with Server(cordon, "--image", cordon.home / "app", "--image", cordon.home / "own", "--policy", policy) as server:
        boxes = [server.create(name) for name in ("app", "own")]
        assert [box.sh("echo $(</etc/marker) $UID") for box in boxes] == ["image 1000\n", "own 0\n"]
        assert boxes[0].open("POST", "/files?path=/etc/marker", b"layer").status == 200
        for language, said in (("python", b"'python3' is not in the sandbox"), ("ruby", b"has no 'ruby'")):
            reply = boxes[0].open("POST", "/execute", {"code": "1", "language": language}, port=49999)
            assert reply.status == 404 and said in reply.read()
        twin = Sandbox(server, server("POST", boxes[0].path + "/fork", {})[0]["sandbox"])
        assert twin.sh("echo $(</etc/marker)") == "layer\n"
        image = cordon.json("get", boxes[1].id)["image"]
        server("DELETE", boxes[1].path), cordon("image", "delete", image)
        assert "has been deleted" in server("POST", "/sandboxes", {"templateID": "own"}, status=503)["message"]


@pytest.mark.parametrize("resumes, status, state", [(False, b"502", "paused"), (True, b"200", "running")])
def test_call_whose_body_comes_after_a_pause_leaves_no_sandbox_running_without_a_timeout(cordon, server, resumes, status, state):
    box = server.create(autoPause=True, autoResume={"enabled": resumes})
    with connect(server, head_for(box, "POST /process.Process/List", "Expect: 100-continue\r\nContent-Length: 2\r\n")) as client:
        assert b" 100 " in client.recv(99)
        server("POST", box.path + "/pause")
        client.sendall(b"{}")
        assert client.recv(12)[9:] == status
    assert server("GET", box.path)["state"] == state and (cordon.json("get", box.id)["status"] == "paused") != resumes


def test_reply_is_as_long_as_it_says_for_head_and_for_files_with_a_false_size(server):
    box = server.create()
    with connect(server, head_for(box, "HEAD /files?path=note") + head_for(box, "GET /health", "Connection: close\r\n")) as client:
        assert [part[:12] for part in client.makefile("rb").read().split(b"\r\n\r\n")] == [b"HTTP/1.1 405", b"HTTP/1.1 204", b""]
    box.sh("touch empty")
    for path in ("/sys/devices/system/cpu/online", "/proc/version", "/etc/passwd", "empty"):
        assert box.open("GET", "/files?path=" + path).read().decode() == box.sh("cat " + path)


def test_body_cannot_swell_in_memory_and_a_mistyped_network_is_not_taken_for_open(server):
    assert "values" in server("POST", "/sandboxes", {"more": [{}] * 30000}, status=413)["message"]
    for body in ({"allow_internet_access": "false"}, {"allow_internet_access": 0}, {"network": ["0.0.0.0/0"]}, {"network": {"denyOut": ["a" * 9999]}}):
        assert "; give" in server("POST", "/sandboxes", body, status=400)["message"]
    box = server.create(allow_internet_access=False, network=None, more='\\",[{' * 30000)
    assert server("GET", box.path)["allowInternetAccess"] is False


def test_visitors_to_a_public_port_do_not_use_up_its_keys_requests(cordon):
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with Server(cordon, "--public-ports") as server:
        box = server.create()
        stream = events(box.start("""python3 -uc 'import socket, time; s = socket.create_server(("", 8000), backlog=4000); print(); time.sleep(99)'"""))
        assert [next(stream) for _ in range(2)]
        visitors = [connect(server, f"GET / HTTP/1.1\r\nHost: 8000-{box.id}.test\r\n\r\n".encode()) for _ in range(2100)]
        assert visitors[-1].recv(12) == b"HTTP/1.1 429" and server.ids() == [box.id]


def test_interpreter_that_dies_and_leaves_a_child_starts_anew(server):
    box = server.create()
    run = lambda code: box.open("POST", "/execute", {"code": code}, port=49999).read()
    assert b"[1, 2]" in run("import multiprocessing, os\npool = multiprocessing.Pool(1)\npool.map(abs, [-1, -2])")
    assert b"KernelDied" in run("os.fork() or __import__('time').sleep(974)\nos._exit(1)")
    eventually(lambda: b'"42"' in run("6 * 7"))


def test_metadata_filter_is_bounded(server):
    assert server.ids("metadata=" + "k%3Dv%26" * 64) == []
    assert "65 pairs" in server("GET", "/v2/sandboxes?metadata=" + "k%3Dv%26" * 65, status=400)["message"]
