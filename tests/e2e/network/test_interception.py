"""P4 to P6: names, addresses and certificates, explained denials, and egress's own failures."""

import errno
import os
import resource
import shlex
import signal
import threading
import time
from pathlib import Path

import pytest
from harness import PATIENCE, eventually, fetch

CONNECT = """
    import socket, sys
    host, port = sys.argv[1], int(sys.argv[2])
    print(socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET).connect_ex((host, port)))
"""


def test_denied_request_gets_a_403_whose_fix_works_without_a_restart(cordon, origin):
    box = cordon.create(origin.policy("access = read-only"))
    keeper = box.keeper()
    assert fetch(box, origin.url)[0] == 200
    status, denial = fetch(box, "-d", "x", origin.url + "/$(reboot)")
    assert (status, denial["error"], origin.seen) == (403, "policy_denied", ["GET /"])
    assert "POST /$(reboot)" in denial["detail"] and "reboot" not in denial["fix"]
    assert [record["method"] for record in box.logs("--denied")] == ["POST"]
    cordon(*shlex.split(denial["fix"])[1:])
    assert fetch(box, "-d", "x", origin.url)[0] == 200 and box.keeper() == keeper


def test_failed_command_gets_one_line_about_its_own_denial(cordon, box):
    hint = box("curl", "-sf", "https://api.test/", code=22).stderr
    assert hint.count("\n") == 1 and "cordon policy allow box api.test:443 --access read-only" in hint
    assert box("curl", "-s", "https://api.test/").stderr == box("false", code=1).stderr == ""
    (denial,) = cordon.json("exec", "box", "curl -s https://api.test/a")["denials"]
    assert (denial["host"], denial["path"], denial["binary"]) == ("api.test", "/a", "/usr/bin/curl")


def test_throwaway_is_told_why_over_tls_too(cordon, origin):
    script = "import sys, urllib.request as u; print(u.urlopen(sys.argv[1]).status)"
    denied = cordon("run", "--", "python3", "-c", script, "https://api.test/", code=1)
    assert "HTTP Error 403" in denied.stderr and "host = api.test" in denied.stderr
    assert cordon("run", "--policy", cordon.file("p.ini", origin.policy()), "--", "python3", "-c", script, origin.url).stdout == "200\n"


def test_other_denied_connections_fail_at_once(cordon, origin):
    box = cordon.create(origin.policy())
    for host, port in [("api.test", 22), ("other.test", origin.port), ("192.0.2.1", 443), ("::ffff:192.0.2.1", 80), ("2001:db8::1", 443)]:
        assert int(box.python(CONNECT, host, port)) == errno.EACCES
    assert int(box.python(CONNECT, "api.test", origin.port)) == 0
    assert [record["host"] for record in box.logs(kind="connect", decision="deny")] == [
        "api.test", "other.test", "192.0.2.1", "192.0.2.1", "2001:db8::1"]
    assert origin.connections == 0


def test_denied_name_or_request_causes_no_lookup_outside(cordon, origin, resolver):
    resolver.addresses["a.wild.test"] = "127.0.0.1"
    box = cordon.create(origin.policy("access = read-only", host="*.wild.test", address="private = 127.0.0.1"))
    box.sh("getent hosts secret.evil.test; curl -s https://secret.evil.test")
    assert fetch(box, "-d", "x", f"https://secret.wild.test:{origin.port}")[0] == 403
    assert resolver.asked == [] and box.logs(kind="dns", host="secret.evil.test", decision="deny")
    assert fetch(box, f"https://a.wild.test:{origin.port}")[0] == 200
    status, failure = fetch(box, f"https://missing.wild.test:{origin.port}")
    assert status == 502 and "cannot look up missing.wild.test" in failure["detail"]
    assert set(resolver.asked) == {"a.wild.test", "missing.wild.test"}  # and no search domain


@pytest.mark.parametrize("address", ["127.0.0.1", "::ffff:127.0.0.1", "0.0.0.0", "::1"])
def test_name_that_resolves_to_this_machine_needs_a_grant(cordon, origin, resolver, address):
    resolver.addresses["api.test"] = address
    status, denial = fetch(cordon.create(origin.policy(address="private = 10.0.0.0/8")), origin.url)
    assert (status, origin.connections) == (403, 0) and "--address" in denial["fix"]
    resolver.addresses["api.test"] = "127.0.0.1"
    assert fetch(cordon.create(origin.policy(address="private = 127.0.0.0/8"), "granted"), origin.url)[0] == 200


def test_name_under_home_arpa_resolves_and_a_reverse_lookup_does_not(cordon, plain):
    box = cordon.create(plain.policy(host="nas.home.arpa"))
    assert fetch(box, f"http://nas.home.arpa:{plain.port}")[0] == 200
    for name in ("20.2.0.192.in-addr.arpa", "0.2.ip6.arpa"):
        box("getent", "ahostsv4", name, code=2)


def test_literal_address_can_be_allowed(cordon, plain):
    box = cordon.create(plain.policy(host="192.0.2.0/24 2001:db8::1"))
    for host in ("192.0.2.7", "[2001:db8::1]"):
        assert fetch(box, f"http://{host}:{plain.port}")[1]["headers"]["Host"] == f"{host}:{plain.port}"


def test_host_header_and_sni_have_to_name_the_connections_host(cordon, origin):
    box = cordon.create(origin.policy(host="api.test other.test"))
    assert fetch(box, "-H", f"Host: API.test.:{origin.port}", origin.url)[0] == 200
    assert fetch(box, "-H", f"Host: other.test:{origin.port}", origin.url)[0] == 403
    assert fetch(box, "-H", "Host: api.test:1", origin.url)[0] == 403
    box("curl", "-sk", "--connect-to", f"::api.test:{origin.port}", "-H", "Host: api.test", "https://other.test", code=35)
    assert len(origin.seen) == 1
    eventually(lambda: "TLS asked for 'other.test'" in box.logs("--denied")[-1]["detail"])


def test_servers_certificate_is_verified(cordon, origin):
    unknown = cordon.create(origin.policy().replace("ca =", "# ca ="), "unknown")
    status, failure = fetch(unknown, "-k", origin.url)
    assert status == 502 and "ca = FILE" in failure["detail"]
    box = cordon.create(origin.policy(host="api.test misnamed.test 192.0.2.21"))
    assert "hostname mismatch" in fetch(box, f"https://misnamed.test:{origin.port}")[1]["detail"]
    assert "IP address mismatch" in fetch(box, f"https://192.0.2.21:{origin.port}")[1]["detail"]
    assert origin.seen == [] and fetch(box, origin.url)[0] == 200


def test_server_that_is_down_is_a_502(cordon, origin):
    box = cordon.create(origin.policy())
    origin.close()
    status, failure = fetch(box, origin.url)
    assert (status, failure["error"]) == (502, "upstream_failed") and "Connection refused" in failure["detail"]


def test_binary_rule_admits_the_program_and_its_descendants(cordon, origin):
    box = cordon.create(origin.policy("access = full", "binary = /usr/bin/python3"))
    assert "/usr/bin/curl" in fetch(box, origin.url)[1]["detail"]
    box.sh("cp /usr/bin/curl python3")
    box("./python3", "-sf", origin.url, code=22)
    assert origin.seen == []
    box.python("import subprocess, sys; subprocess.run(['sh', '-c', 'curl -sf $0; exit $?', sys.argv[1]], check=True)", origin.url)


def test_audit_passes_and_logs_what_it_would_deny(cordon, origin):
    box = cordon.create(origin.policy("access = read-only", "enforcement = audit"))
    assert fetch(box, origin.url)[0] == fetch(box, "-X", "DELETE", origin.url)[0] == 200
    (record,) = box.logs("--denied")
    assert (record["method"], record["decision"], record["audit"]) == ("DELETE", "allow", True)


def test_connection_that_slips_past_the_broker_reaches_nothing(cordon, plain):
    """TCP Fast Open connects without connect()."""
    box = cordon.create(plain.policy())
    assert box.python("""
        import socket, sys
        for port in (int(sys.argv[1]), 4):
            try:
                s = socket.socket()
                s.sendto(b"GET / HTTP/1.0\\r\\n\\r\\n", socket.MSG_FASTOPEN, (socket.gethostbyname("api.test"), port))
                print(s.recv(99) or "dropped")
            except OSError:
                print("dropped")
    """, plain.port).split() == ["dropped"] * 2
    assert plain.connections == 0 and fetch(box, plain.url)[0] == 200


def test_brokered_socket_cannot_be_connected_anew_to_the_host(cordon, plain):
    box = cordon.create(plain.policy())
    assert int(box.python("""
        import ctypes, socket, sys
        s = socket.create_connection(("api.test", int(sys.argv[1])))
        assert ctypes.CDLL(None).connect(s.fileno(), bytes(16), 16) == 0
        print(s.connect_ex(("127.0.0.1", int(sys.argv[1]))))
    """, plain.port)) == errno.ECONNREFUSED


def test_connects_survive_a_storm_of_signals(cordon, plain):
    box = cordon.create(plain.policy())
    assert box.python("""
        import ctypes, errno, signal, socket, struct, sys
        libc = ctypes.CDLL(None, use_errno=True)
        address = struct.pack("=H", 2) + struct.pack("!H", int(sys.argv[1])) + socket.inet_aton(socket.gethostbyname("api.test"))
        signal.signal(signal.SIGALRM, lambda *_: None); signal.setitimer(signal.ITIMER_REAL, 0.0002, 0.0002)
        for _ in range(300):
            with socket.socket() as s:
                while libc.connect(s.fileno(), address + bytes(8), 16) and ctypes.get_errno() == errno.EINTR: pass
                s.sendall(b"GET / HTTP/1.0\\r\\n\\r\\n")
                print(s.makefile("rb").readline().split()[1].decode())
        signal.setitimer(signal.ITIMER_REAL, 0)
    """, plain.port).split() == ["200"] * 300


def test_socket_that_never_finishes_connecting_does_not_stall_the_keeper(cordon, plain):
    box = cordon.create(plain.policy())
    process = box.spawn("python3", "-uc", f"""
import socket
s = socket.socket(); s.setsockopt(socket.IPPROTO_IP, 21, 255)  # IP_MINTTL: it drops the listener's answer
print(socket.gethostbyname("api.test")); s.connect(("api.test", {plain.port}))""")
    process.stdout.readline()
    assert fetch(box, plain.url)[0] == fetch(box, plain.url)[0] == 200 and process.poll() is None
    process.kill()


def test_killed_egress_comes_back_with_the_same_names_and_rules(cordon, origin):
    box = cordon.create(origin.policy("access = read-only"))
    address = box.sh("getent hosts first.test >/dev/null; getent ahostsv4 api.test").split()[0]
    first = box.child_of_keeper("egress")
    status = Path(f"/proc/{first}/status").read_text()
    assert "Seccomp:\t2" in status and "NoNewPrivs:\t1" in status
    assert not os.access(f"/proc/{first}/mem", os.R_OK) and os.access(f"/proc/{box.keeper()}/mem", os.R_OK)
    os.kill(first, signal.SIGKILL)
    eventually(lambda: box.logs(event="egress-ended"))
    pinned = ["--resolve", f"api.test:{origin.port}:{address}", origin.url]
    assert (fetch(box, *pinned)[0], fetch(box, "-d", "x", *pinned)[0], fetch(box, origin.url)[0]) == (200, 403, 200)


def test_egress_recovers_from_running_out_of_descriptors(cordon, plain):
    def few_descriptors():
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))

    cordon("create", "box", "--policy", cordon.file("p.ini", plain.policy("access = read-only")), preexec_fn=few_descriptors)
    script = """
import os, socket, sys, time
for _ in range(4):
    if os.fork() == 0:
        held = [socket.create_connection(("api.test", int(sys.argv[1]))) for _ in range(40)]
        for s in held:
            try: s.send(b"POST / HTTP/1.1\\r\\nHost: api.test\\r\\n\\r\\nGET / HTTP/1.1\\r\\nHost: api.test\\r\\n\\r\\n")
            except OSError: pass
        time.sleep(1); os._exit(0)
for _ in range(4): os.wait()"""
    cordon("exec", "box", "--", "python3", "-c", script, plain.port)
    assert len(plain.seen) < 160 and "POST /" not in plain.seen
    eventually(lambda: cordon("exec", "box", "--", "curl", "-sf", plain.url, code=None).returncode == 0)


def test_stand_in_range_can_be_moved(cordon, plain):
    box = cordon.create(plain.policy() + "[network]\nstand_ins = 100.96.0.0/24")
    assert box.sh("getent ahostsv4 api.test").startswith("100.96.0.") and fetch(box, plain.url)[0] == 200


def test_policy_set_cuts_off_only_what_it_no_longer_allows(cordon, origin):
    release = threading.Event()
    origin.routes["/"] = lambda h: h.reply_in_chunks(b"line\n" for wait in (0, PATIENCE) if release.wait(wait) or True)
    box = cordon.create(origin.policy())
    kept, cut = (box.spawn("curl", "-sN", origin.url + path) for path in ("/kept", "/cut"))
    assert kept.stdout.readline() == cut.stdout.readline() == b"line\n"
    cordon("policy", "set", "box", "--policy", cordon.file("bad.ini", "[egress api]"), code=1)
    assert cordon("policy", "set", "box", "--policy", cordon.file("new.ini", origin.policy("allow = GET /kept"))).stderr == ""
    assert cut.wait(PATIENCE) != 0
    release.set()
    assert kept.wait(PATIENCE) == 0
    assert "needs a restart" in cordon("policy", "set", "box", "--profile", "debug").stderr


def test_policy_set_cuts_off_a_response_from_an_address_that_it_no_longer_allows(cordon, plain):
    release = threading.Event()
    plain.routes["/"] = lambda h: h.reply_in_chunks(b"line\n" for wait in (0, PATIENCE) if release.wait(wait) or True)
    box = cordon.create(plain.policy())
    for address, is_whole in (("127.0.0.1", True), ("127.0.0.2", False)):
        release.clear()
        client = box.spawn("curl", "-sN", plain.url)
        assert client.stdout.readline() == b"line\n"
        cordon("policy", "set", "box", "--policy", cordon.file("new.ini", plain.policy(address=f"address = {address}")))
        release.set()
        assert (client.wait(PATIENCE) == 0) == is_whole


def test_limit_on_connections(cordon, plain):
    if resource.getrlimit(resource.RLIMIT_NOFILE)[1] < 5000:
        pytest.skip("the hard limit on descriptors is below the limit on connections")
    assert cordon.create(plain.policy()).python("""
        import resource, socket, sys
        resource.setrlimit(resource.RLIMIT_NOFILE, (5000, 5000))
        address = (socket.gethostbyname("api.test"), int(sys.argv[1]))
        held = [socket.create_connection(address) for _ in range(4096)]
        try: print(socket.create_connection(address).recv(1) or "closed")
        except ConnectionResetError: print("closed")
        held[-1].sendall(b"GET / HTTP/1.0\\r\\n\\r\\n"); print(held[-1].recv(12).decode())
    """, plain.port) == "closed\nHTTP/1.1 200\n"


def test_idle_or_slow_client_is_dropped_and_a_slow_response_is_not(cordon, plain):
    plain.routes["/slow"] = lambda handler: time.sleep(2) or handler.describe()
    box = cordon.create(plain.policy() + "[network]\nidle_timeout = 300ms")
    dropped = [box.spawn("bash", "-c", f"exec 3<>/dev/tcp/api.test/{plain.port}; printf '{sent}' >&3; cat <&3 2>&1")
               for sent in ("", "GET / HTTP/1.1\\r\\nHo")]
    assert fetch(box, plain.url + "/slow")[0] == 200
    assert [b"reset" in client.communicate(timeout=PATIENCE)[0] for client in dropped] == [True, True]
