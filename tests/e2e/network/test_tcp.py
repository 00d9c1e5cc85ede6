"""Raw TCP: truthful scans, real clients, and forwarded ports."""

import errno
import glob
import os
import re
import shlex
import signal
import socket
import subprocess
import threading
import urllib.request

import pytest
from harness import PATIENCE, eventually, free_port, is_listening

TARGET, NEIGHBOUR = "192.0.2.20", "192.0.2.21"  # see tests/target.py
IP_MINTTL = 21


def tcp(port, host="db.test", address="127.0.0.1"):
    return f"[egress raw]\nprotocol = tcp\nhost = {host}\nport = {port}\naddress = {address}\n"


def touched():
    with socket.create_connection((TARGET, 9)) as report:
        return report.recv(99).decode()


def ports(report):
    return re.findall(r"^\d+/tcp.*", report, re.M)


def test_scan_finds_what_the_host_would_and_touches_nothing_out_of_scope(cordon):
    scan = ["nmap", "-n", "-Pn", "-sV", "-p", "2222,2223,4444,8080"]
    on_host = ports(subprocess.run([*scan, TARGET], capture_output=True, text=True).stdout)
    assert [line.split()[1] for line in on_host] == ["open", "closed", "filtered", "open"] and "nginx 1.2.3" in on_host[3]
    touched()
    cordon("policy", "allow", "security-sandbox", f"{TARGET}:1-65535", "--protocol", "tcp")
    assert ports(cordon("exec", "security-sandbox", "--", *scan, TARGET).stdout) == on_host
    assert " open " not in cordon("exec", "security-sandbox", "--", *scan, NEIGHBOUR).stdout
    assert touched() == TARGET
    wide = cordon("exec", "security-sandbox", "--", "nmap", "-p", "1000-9000", TARGET).stdout
    assert [line.split()[0] for line in ports(wide)] == ["2222/tcp", "4444/tcp", "8080/tcp"]


def test_slow_target_stalls_nobody_and_is_reached_when_it_answers(cordon):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        server.setsockopt(socket.IPPROTO_IP, IP_MINTTL, 255)
        process = cordon.create(tcp(port)).spawn("python3", "-uc", f"""
import select, socket
s = socket.socket(); s.setblocking(False)
print(s.connect_ex(("db.test", {port})), select.select([], [s], [], 2.5)[1])
select.select([], [s], []); s.setblocking(True); print(s.recv(9))""")
        assert process.stdout.readline().decode() == f"{errno.EINPROGRESS} []\n"
        server.setsockopt(socket.IPPROTO_IP, IP_MINTTL, 0)
        server.accept()[0].sendall(b"late")
        assert process.stdout.read() == b"b'late'\n"


def test_dial_is_dropped_when_its_caller_gives_up(cordon):
    box = cordon.create(tcp(4444, address=TARGET))
    assert box.python("import socket; s = socket.socket(); s.settimeout(0.2); print(s.connect_ex(('db.test', 4444)))") == "11\n"
    eventually(lambda: "gave up" in str(box.logs(kind="connect", protocol="tcp")))


@pytest.mark.parametrize("host, address", [("db.test", "127.0.0.1"), ("2001:db8::5", "::1")])
def test_bytes_pass_both_ways_and_each_half_closes_by_itself(cordon, host, address):
    def reverse(server):
        with server.accept()[0] as connection, connection.makefile("rb") as stream:
            connection.sendall(stream.read()[::-1])

    data = os.urandom(30 << 20)
    with socket.create_server((address, 0), family=socket.AF_INET6 if ":" in address else socket.AF_INET) as server:
        port = server.getsockname()[1]
        threading.Thread(target=reverse, args=(server,), daemon=True).start()
        assert cordon.create(tcp(port, host, address)).python("""
            import socket, sys
            s = socket.create_connection(sys.argv[1:]); s.sendall(sys.stdin.buffer.read()); s.shutdown(socket.SHUT_WR)
            sys.stdout.buffer.write(s.makefile("rb").read())
        """, host, port, input=data, text=False) == data[::-1]


def test_urgent_byte_does_not_end_the_stream(cordon):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        client = cordon.create(tcp(port)).spawn("bash", "-c", f"cat </dev/tcp/db.test/{port}")
        with server.accept()[0] as connection:
            connection.sendall(b"before\n")
            assert client.stdout.readline() == b"before\n"
            connection.send(b"!", socket.MSG_OOB)
            connection.sendall(b"after")
        assert client.stdout.read() == b"after"


def test_name_that_leads_to_a_private_address_is_not_dialled(cordon, resolver):
    resolver.addresses["db.test"] = TARGET
    box = cordon.create(tcp(2222, address=""))
    touched()
    banner = ["bash", "-c", "head -1 </dev/tcp/db.test/2222"]
    hint = box(*banner, code=1).stderr
    assert touched() == "" and f"--protocol tcp --address {TARGET}" in hint
    cordon(*shlex.split(hint.split("to allow it: cordon ")[1]))
    assert box(*banner).stdout.startswith("SSH-2.0")


def test_redis_works_by_name_once_the_printed_command_is_pasted(cordon, daemon, box):
    port = daemon("redis-server", "--port", "PORT", "--bind", "127.0.0.1", "--save", "")
    ping = ["redis-cli", "-h", "db.test", "-p", port, "ping"]
    fix = box(*ping, code=1).stderr.split("to allow it: cordon ")[1]
    cordon(*shlex.split(fix), "--address", "127.0.0.1")
    assert box(*ping).stdout == "PONG\n"


def test_psql_works_by_name(cordon, daemon):
    programs = glob.glob("/usr/lib/postgresql/*/bin")[0]
    subprocess.run([programs + "/initdb", "-NU", "tester", cordon.home / "db"], check=True, capture_output=True)
    port = daemon(programs + "/postgres", "-D", cordon.home / "db", "-p", "PORT", "-k", "")
    box = cordon.create(tcp(port))
    query = ["psql", "-h", "db.test", "-p", port, "-U", "tester", "-Atc", "select 6 * 7", "postgres"]
    eventually(lambda: box(*query, code=None).stdout == "42\n")


def test_ssh_and_git_over_it_work_by_name_and_known_hosts_has_the_real_port(cordon, daemon):
    cordon.shell("for k in host user; do ssh-keygen -qt ed25519 -N '' -f $k; done; git init -q --bare repo.git")
    port = daemon("/usr/sbin/sshd", "-D", "-p", "PORT", "-f", "/dev/null", "-h", cordon.home / "host", "-o", "PidFile=none",
                  "-o", "ListenAddress=127.0.0.1", "-o", "StrictModes=no", "-o", f"AuthorizedKeysFile={cordon.home}/user.pub")
    box = cordon.create(tcp(port), "box", "--upload", "user")
    login = cordon.shell("whoami").stdout.strip() + "@db.test"
    assert box.sh(f"""
        export GIT_SSH_COMMAND='ssh -i user -o StrictHostKeyChecking=accept-new'
        $GIT_SSH_COMMAND -p {port} {login} echo hello
        git clone -q ssh://{login}:{port}{cordon.home}/repo.git
        cut -d' ' -f1 ~/.ssh/known_hosts | sort -u
    """) == f"hello\n[db.test]:{port}\n"


def test_tls_passes_unread_and_the_policys_ca_is_trusted_inside(cordon, origin):
    box = cordon.create(f"[network]\nca = {origin.authority.root}\n" + tcp(origin.port, "api.test"))
    assert "Test CA" in box("curl", "-sfo", "/dev/null", "-w", "%{certs}", origin.url).stdout
    assert box.logs(kind="http") == [] and box.logs(kind="connect", protocol="tcp", decision="allow")


@pytest.mark.parametrize("cause", ["revoke", "egress dies"])
def test_open_connection_is_closed(cordon, cause):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        box = cordon.create(tcp(port))
        process = box.spawn("bash", "-c", f"cat </dev/tcp/db.test/{port}")
        held = server.accept()[0]
        cordon("policy", "allow", "box", "other.test")
        held.sendall(b"still open\n")
        assert process.stdout.readline() == b"still open\n"
        if cause == "revoke":
            cordon("policy", "revoke", "box", "db.test")
        else:
            os.kill(box.child_of_keeper("egress"), signal.SIGKILL)
        process.wait(PATIENCE)
        box("bash", "-c", f": </dev/tcp/db.test/{port}", code=1 if cause == "revoke" else 0)


@pytest.mark.parametrize("bound", ["127.0.0.1", "::1"])
def test_forward_reaches_a_server_inside(cordon, box, bound):
    port = free_port()
    box.sh(f"echo inside >page; python3 -m http.server {port} --bind {bound} &")
    eventually(lambda: box("curl", "-s", f"localhost:{port}", code=None).returncode == 0)
    assert not is_listening(port)
    cordon("forward", "start", port, "box", "-d")
    assert urllib.request.urlopen(f"http://127.0.0.1:{port}/page").read() == b"inside\n"
    assert cordon.json("forward", "list") == {"forwards": [{"sandbox": "box", "address": "127.0.0.1", "port": port, "sandbox_port": port}]}
    assert "Address already in use" in cordon("forward", "start", port, "box", "-d", code=1).stderr
    cordon("forward", "stop", port, "box")
    assert not is_listening(port) and "not forwarded" in cordon("forward", "stop", port, "box", code=1).stderr


@pytest.mark.parametrize("address", ["", "localhost:", "127.0.0.2:", "[::1]:"])
def test_forward_from_another_port_of_the_host(cordon, box, plain, address):
    port = free_port()
    box.detach(f"echo inside >page; python3 -m http.server {plain.port} --bind 127.0.0.1")
    cordon("forward", "start", f"{address}{port}:{plain.port}", "box", "-d")
    eventually(lambda: cordon.shell(f"curl -s {address or 'localhost:'}{port}/page").stdout == "inside\n")
    assert [(one["port"], one["sandbox_port"]) for one in cordon.json("forward", "list")["forwards"]] == [(port, plain.port)]
    cordon("forward", "stop", port, "box")
    for ports in ("0:80", "8080:0", "8080:", "70000:80", "8080:70000", "1:2:3"):
        assert "9000:8080" in cordon("forward", "start", address + ports, "box", "-d", code=1).stderr


def test_forward_in_the_foreground_ends_with_its_caller_and_resets_where_nothing_listens(cordon, box):
    port = free_port()
    process = cordon.spawn("forward", "start", port, "box")
    process.stdout.readline()
    with pytest.raises(ConnectionResetError), socket.create_connection(("127.0.0.1", port)) as visitor:
        visitor.recv(1)
    process.kill()
    eventually(lambda: not is_listening(port))
