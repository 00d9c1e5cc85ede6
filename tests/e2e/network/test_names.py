"""What names resolve to inside, which of them are looked up outside, and how they are dialled."""

import json
import os
import socket
import struct
import subprocess

import pytest
from harness import fetch
from servers import Resolver

TXT, SRV, HTTPS = 16, 33, 65
FAR = "192.0.2.20"
REAL = "[network]\nanswers = real\nprivate = 127.0.0.0/8 192.0.2.0/24\n"


def dig(box, *words):
    return box("dig", "+short", *words).stdout.strip()


@pytest.mark.parametrize("answers", ["fake", "real"])
def test_only_an_allowed_name_is_looked_up_whatever_the_type(cordon, resolver, answers):
    resolver.addresses = {"db.test": FAR, "denied.test": FAR}
    resolver.records = {("_mongodb._tcp.db.test", SRV): struct.pack("!3H", 0, 5, 27017) + b"\2db\4test\0",
                        ("db.test", TXT): b"\5hello", ("db.test", HTTPS): b"\0\1\0", ("denied.test", TXT): b"\2no"}
    box = cordon.create(f"[network]\nanswers = {answers}\n[egress db]\nhost = db.test\nprotocol = tcp\n")
    for name in ("denied.test", "_x._tcp.denied.test", "data.db.test", "_a._b._c.db.test", "db.test.denied.test"):
        assert dig(box, *(word for kind in ("AAAA", "TXT", "SRV", "MX", "NS", "TYPE999") for word in (name, kind))) == ""
        assert dig(box, name, "A") != FAR
    assert dig(box, "db.test", "HTTPS") == "" and resolver.asked == []
    assert (dig(box, "_mongodb._tcp.db.test", "SRV"), dig(box, "db.test", "TXT")) == ("0 5 27017 db.test.", '"hello"')
    assert "NXDOMAIN" in box("dig", "_none._tcp.db.test", "SRV").stdout
    assert {record["host"] for record in box.logs(kind="dns", decision="allow")} == set(resolver.asked)
    assert (dig(box, "db.test", "A") == FAR) == (answers == "real")


def test_name_that_can_never_exist_is_not_found(box):
    box("getent", "hosts", "nope.invalid", code=2)
    box("getent", "ahostsv4", "nope.test")


def test_real_answers_lead_to_the_same_rules(cordon, resolver, origin):
    resolver.addresses = {"far.test": FAR, "twin.test": FAR, "denied.test": FAR, "api.test": "127.0.0.1"}
    box = cordon.create(REAL + f"ca = {origin.authority.root}\n[egress far]\nhost = far.test gone.test\nport = 8080\nallow = GET /far\n"
                        "[egress twin]\nhost = twin.test\nport = 8080\nallow = GET /twin\n"
                        "[egress ssh]\nhost = far.test\nport = 2222\nprotocol = tcp\n"
                        f"[egress api]\nhost = api.test\nport = {origin.port}\naccess = full\n")

    def status(host, path, *more):
        return box("curl", "-so/dev/null", "-w%{http_code} %{remote_ip}", *more, f"http://{host}:8080/{path}").stdout.split()[0]

    assert box.python("import socket; print(socket.gethostbyname('far.test'))") == FAR + "\n"
    assert [status(host, path) for host in ("far.test", "twin.test") for path in ("far", "twin")] == ["200", "403", "403", "200"]
    assert status("far.test", "far", "--resolve", f"far.test:8080:{FAR}") == "200"  # twin.test was looked up last
    assert [status(FAR, "far"), status("denied.test", "far", "--resolve", f"denied.test:8080:{FAR}")] == ["403", "403"]
    assert box.python("import socket; print(socket.create_connection(('far.test', 2222)).recv(3))") == "b'SSH'\n"
    assert fetch(box, origin.url)[0] == 200  # the host's loopback is not the sandbox's
    box("getent", "hosts", "gone.test", code=2)
    assert "cordon policy allow box denied.test" in box("curl", "https://denied.test", code=6).stderr
    assert "denied.test" not in resolver.asked


@pytest.mark.parametrize("order", ["raw.test web.test", "web.test raw.test"])
def test_raw_and_inspected_names_on_one_address_are_kept_apart(cordon, resolver, order):
    resolver.addresses = {"raw.test": FAR, "web.test": FAR}
    box = cordon.create(REAL + "[egress raw]\nhost = raw.test\nport = 8080\nprotocol = tcp\n"
                        "[egress web]\nhost = web.test\nport = 8080\naccess = full\ndeny = GET /admin\n")
    found = {name: dig(box, name) for name in order.split()}
    codes = {name: box("curl", "-so/dev/null", "-w%{http_code}", "--resolve", f"{name}:8080:{address}", f"http://{name}:8080/admin").stdout
             for name, address in found.items()}
    assert codes == {"raw.test": "200", "web.test": "403"}


def test_fix_for_a_private_address_admits_no_more_than_the_rules_did(cordon, resolver):
    resolver.addresses = {"far.test": FAR}
    box = cordon.create("[egress far]\nhost = far.test\nport = 8080\nallow = POST /a*\n")
    cordon.shell(fetch(box, "-dx", "http://far.test:8080/a%20b")[1]["fix"]).check_returncode()
    assert box.sh("curl -s -dx http://far.test:8080/a%20b") == "ok"
    cordon("policy", "explain", "box", "POST", "http://far.test:8080/b", code=3)


def test_one_setting_admits_a_private_range_for_every_section(cordon, resolver):
    resolver.addresses = {"far.test": FAR}
    section = "[egress far]\nhost = far.test\nport = 8080\naccess = read-only\n"
    cordon.create(section)("curl", "-f", "http://far.test:8080", code=22)
    assert cordon.create("[network]\nprivate = 192.0.2.0/24\n" + section, "wide").sh("curl -s http://far.test:8080") == "ok"
    cordon("policy", "allow", "box", "far.test:8080", "--private", "192.0.2.0/24")
    cordon("policy", "allow", "box", "far.test:8080", "--private", "10.0.0.0/8")
    assert cordon("exec", "box", "--", "curl", "-s", "http://far.test:8080").stdout == "ok"


def test_vpn_and_proxy_are_named_with_their_settings(cordon, resolver):
    resolver.addresses = {"vpn.test": "198.18.0.7"}
    box = cordon.create("[egress a]\nhost = vpn.test lost.test\naccess = read-only\n")
    assert "private = 198.18.0.0/15" in box("curl", "-f", "http://vpn.test", code=22).stderr
    assert "upstream_proxy" in box("curl", "-f", "http://lost.test", code=22).stderr
    assert "upstream_proxy" in cordon("doctor", env={"https_proxy": "http://127.0.0.1:3128"}, code=None).stdout
    assert "upstream_proxy" not in cordon("doctor", code=None).stdout


def test_hosts_own_service_has_a_name_and_localhost_points_to_it(box, cordon, plain):
    url = f"http://host.cordon.internal:{plain.port}"
    said = cordon("policy", "allow", "box", f"localhost:{plain.port}", "--protocol", "tcp", "--address", "127.0.0.1", code=1).stderr
    assert f"host.cordon.internal:{plain.port}" in said
    box("curl", "-sf", url, code=7)
    cordon("policy", "allow", "box", f"host.cordon.internal:{plain.port}", "--protocol", "tcp")
    assert fetch(box, url)[0] == 200


def test_silent_addresses_do_not_hold_up_a_live_one(cordon, plain):
    """A listener with a full queue drops each SYN. Tried one by one, these would take the whole of curl's patience."""
    silent = [socket.create_server((f"127.0.0.{number}", plain.port), backlog=0) for number in range(2, 10)]
    fillers = [socket.create_connection(listener.getsockname()) for listener in silent]
    addresses = " ".join(listener.getsockname()[0] for listener in silent)
    box = cordon.create(plain.policy(address=f"address = {addresses} 127.0.0.1"))
    assert fetch(box, "--max-time", "15", plain.url)[0] == 200
    for each in silent + fillers:
        each.close()


@pytest.mark.root
def test_lookups_follow_a_resolv_conf_that_is_pointed_elsewhere(cordon, resolver, plain):
    def point_to(name, server):
        os.unlink("/etc/resolv.conf")
        os.symlink(cordon.file(f"{name}/resolv.conf", f"nameserver {server}\n"), "/etc/resolv.conf")

    second = Resolver("127.0.0.2")
    resolver.addresses, second.addresses = {"api.test": "127.0.0.1"}, {"other.test": "127.0.0.1"}
    cordon.home.chmod(0o755)
    layers = cordon.home / "layers"
    cordon.shell(f"mkdir {layers} && mount -t tmpfs none {layers} && mkdir {layers}/upper {layers}/work").check_returncode()
    subprocess.run(["mount", "-t", "overlay", "-o", f"lowerdir=/etc,upperdir={layers}/upper,workdir={layers}/work", "none", "/etc"], check=True)
    try:
        point_to("first", "127.0.0.1")
        box = cordon.create(plain.policy(host="api.test other.test", address="private = 127.0.0.0/8"))
        assert fetch(box, plain.url)[0] == 200
        point_to("second", "127.0.0.2")
        assert json.loads(box.sh(f"curl -s http://other.test:{plain.port}"))["method"] == "GET"
    finally:
        subprocess.run(["umount", "--lazy", "/etc", layers], check=True)
        second.shutdown()
        second.server_close()
