"""What scanners find from inside is true, and the record accounts for it. tests/real has the slow ones."""

import re
import subprocess

import pytest
from harness import Box, eventually

TARGET, NEIGHBOUR = "192.0.2.20", "192.0.2.21"  # see tests/target.py


@pytest.fixture
def scanner(cordon, resolver):
    resolver.addresses.update({"site.test": TARGET, "other.test": NEIGHBOUR})
    return cordon.create(None, "box", "--profile", "security")


def allow(cordon, target="site.test:1-65535"):
    return cordon("policy", "allow", "box", target, "--protocol", "tcp", "--private", TARGET)


def outside(*argv):
    return subprocess.run(argv, capture_output=True, text=True).stdout


def numbers(record):
    runs = [run.split("-") for run in record.get("ports", str(record.get("port"))).split(",")]
    return [number for run in runs for number in range(int(run[0]), int(run[-1]) + 1)]


def test_names_lead_to_true_addresses_or_nowhere(cordon, scanner):
    allow(cordon), allow(cordon, "nope.test:1-65535")
    scan = lambda name: scanner("nmap", "-Pn", "-p80,443,8080", name)
    assert re.findall(r"^\d+/tcp +(\w+)", scan("site.test").stdout, re.M) == ["closed", "closed", "open"]
    assert f"site.test ({TARGET})" in scan("site.test").stdout and "denied" not in scan("site.test").stderr
    assert all("0 hosts up" in scan(name).stdout for name in ("nope.test", "other.test"))
    assert "cordon policy allow box other.test" in scan("other.test").stderr
    assert " open " not in scan(NEIGHBOUR).stdout
    assert scanner("dig", "+short", "site.test").stdout == outside("dig", "+short", "site.test") == TARGET + "\n"
    assert "NXDOMAIN" in scanner("dig", "nope.test").stdout and "NXDOMAIN" in outside("dig", "nope.test")


def test_udp_is_unreachable_and_recorded_but_works_within_the_sandbox(cordon, scanner):
    allow(cordon, f"{TARGET}:1-65535")
    probe = """
        import errno, socket, sys
        s = socket.socket(type=socket.SOCK_DGRAM); s.settimeout(5); s.connect((sys.argv[1], 161)); s.send(b"x")
        try: s.recv(1)
        except OSError as error: print(errno.errorcode.get(error.errno))"""
    assert [scanner.python(probe, address) for address in (TARGET, "127.0.0.1")] == ["EHOSTUNREACH\n", "ECONNREFUSED\n"]
    assert [(record["host"], record["port"]) for record in scanner.logs(protocol="udp", decision="deny")] == [(TARGET, 161)]
    traced = scanner("traceroute", "-n", "-q1", "-m3", TARGET)
    assert "!X" in traced.stdout and TARGET not in traced.stdout.split("\n", 1)[1] and "UDP" in traced.stderr


def test_tls_scan_is_the_servers_in_a_tcp_scope_and_gets_a_notice_in_an_http_one(cordon, origin):
    scan = lambda host: ["sslscan", "--no-colour", "--no-ciphersuites", "--no-groups", "--no-heartbleed", "--sni-name=api.test", f"{host}:{origin.port}"]
    findings = lambda report: re.findall(r"^(?:SSLv|TLSv|Issuer).*", report, re.M)
    box = cordon.create("[policy]\nextends = security\n" + origin.policy(address="address = 127.0.0.1"))
    notice = box(*scan("api.test")).stderr
    assert "ended TLS" in notice and box("curl", "-s", origin.url).stderr == ""
    assert cordon.shell(notice.split("to scan the server: ")[1].strip() + " --address 127.0.0.1").returncode == 0
    result = box(*scan("api.test"))
    assert findings(result.stdout) == findings(outside(*scan("127.0.0.1"))) and "Test CA" in result.stdout and result.stderr == ""


def test_private_address_is_warned_of_when_it_is_allowed_and_again_after_the_scan(cordon, scanner):
    assert f"--private {TARGET}" in cordon("policy", "allow", "box", "site.test:1-65535", "--protocol", "tcp").stderr
    result = scanner("nmap", "-Pn", "-p2222,8080", "site.test")
    assert " open " not in result.stdout and "denied" in result.stderr and "allow box site.test:1-65535 " in result.stderr
    assert "not public" not in allow(cordon).stderr and " open " in scanner("nmap", "-Pn", "-p2222", "site.test").stdout


def test_gobuster_finds_the_same_and_each_request_has_its_status(cordon, plain):
    plain.routes.update({"/admin": lambda request: request.reply("found"), "/": lambda request: request.reply("", 404)})
    words = cordon.file("words", "admin\n" + "".join(f"word{number}\n" for number in range(300)))
    box = cordon.create(f"[policy]\nextends = security\n[filesystem]\nread = {words}\n" + plain.policy())
    scan = lambda host: ["gobuster", "dir", "-qz", "--no-color", "-w", str(words), "-u", f"http://{host}:{plain.port}"]
    result = box(*scan("api.test"))
    assert result.stdout == outside(*scan("127.0.0.1")) and "/admin" in result.stdout
    assert [(record["path"], record["bytes_in"], record["address"]) for record in box.logs(status=200)] == [("/admin", 5, "127.0.0.1")]
    cordon("logs", "box", "--html", "page.html")
    page = (cordon.home / "page.html").read_text()
    assert "/admin 200" in page and "more like that" in page and page.count("<tr") < 100


def test_record_of_a_full_scan_has_every_port_and_each_violation_and_stays_small(cordon, scanner):
    allow(cordon)
    scanner("nmap", "-n", "-Pn", "-p22", NEIGHBOUR)
    scanner("nmap", "-n", "-Pn", "-p-", "site.test"), scanner("nmap", "-n", "-Pn", "-p1000-9999", NEIGHBOUR)

    def by_outcome():
        found = {}
        for record in scanner.logs(kind="connect"):
            found.setdefault((record["host"], record.get("outcome", record["decision"])), set()).update(numbers(record))
        return ("site.test", "unanswered") in found and found

    assert eventually(by_outcome) == {("site.test", "open"): {9, 2222, 8080}, ("site.test", "unanswered"): {4444}, (NEIGHBOUR, "deny"): {22, *range(1000, 10000)},
                                      ("site.test", "refused"): set(range(1, 65536)) - {9, 2222, 4444, 8080}}
    records = scanner.logs()
    assert len(records) < 200 and [record["seq"] for record in records] == list(range(1, len(records) + 1))
    cordon("logs", "box", "--html", "page.html")
    page = (cordon.home / "page.html").read_text()
    assert len(page) < 500_000 and "<td>65531<td>1-8,10-2221,2223-4443,4445-8079,8081-65535" in page

    learned = cordon("policy", "learn", "box").stdout
    assert len(learned) < 1000 and f"[egress denied {NEIGHBOUR} tcp]" in learned
    again = cordon.create(cordon("policy", "learn", "box", "--allowed").stdout, "again")
    assert [" open " in again("nmap", "-Pn", "-p2222", host).stdout for host in ("site.test", NEIGHBOUR)] == [True, False]


def test_sweep_of_addresses_is_folded_too(cordon, scanner):
    scanner("nmap", "-n", "-Pn", "-p22", "192.0.2.0/24")
    records = Box(cordon, "box").logs(decision="deny", port=22)
    assert sum(record.get("count", 1) for record in records) >= 256 and len(records) < 30 and "hosts" in records[-1]
    learned = cordon.file("learned.ini", cordon("policy", "learn", "box").stdout)
    cordon("policy", "check", learned)
    assert learned.read_text().count("[egress") == 1 and "host = 192.0.2.128/25" in learned.read_text()
