"""What a TLS handshake that fails, or is abandoned, means for a verdict and for the journal."""

import pytest
from harness import eventually
from test_inspect import HONEYPOT, events, inspect, output, rules

CURL = "curl -s --tls-max 1.{minor} --capath /nowhere --cacert $CA https://c.test/"
OPENSSL = "openssl s_client -tls1_{minor} -no-CApath -no-CAstore -CAfile $CA -verify_return_error c.test:443 </dev/null"
PYTHON = """python3 -c 'import socket, ssl, sys
context = ssl.create_default_context(cafile=sys.argv[1])
context.maximum_version = ssl.TLSVersion.TLSv1_{minor}
context.wrap_socket(socket.create_connection(("c.test", 443)), server_hostname="c.test")' $CA"""
NODE = """node --tls-max-v1.{minor} -e 'require("https").get("https://c.test/", {{ca: fs.readFileSync(process.argv[1])}}, r => r.resume())' $CA"""
GIT = "GIT_SSL_CAPATH=/nowhere GIT_SSL_CAINFO=$CA git -c http.sslVersion=tlsv1.{minor} ls-remote https://c.test/r"

# Goes as far as its first argument says with a client that trusts the sandbox, then does as its second says.
LEAVING = """
import socket, ssl, struct, sys
incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
context = ssl.create_default_context()
context.maximum_version = ssl.TLSVersion["TLSv1_" + sys.argv[3]]
tls = context.wrap_bio(incoming, outgoing, server_hostname="c.test")
def step():
    try:
        return tls.do_handshake() or True
    except ssl.SSLWantReadError:
        return False
step()
peer, hello = socket.create_connection(("c.test", 443)), outgoing.read()
peer.sendall(hello[:20] if sys.argv[1] == "half-hello" else hello)
if sys.argv[1] == "certificate":
    peer.recv(1 << 16)
while sys.argv[1] == "finished" and not step():
    peer.sendall(outgoing.read())
    incoming.write(peer.recv(1 << 16))
peer.sendall(outgoing.read())
if sys.argv[2] == "reset":
    peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
elif sys.argv[2] != "close":
    peer.sendall(bytes.fromhex("1503030002" + sys.argv[2]))
"""
CLOSE_NOTIFY, USER_CANCELED, UNKNOWN_CA = "0100", "025a", "0230"

# GnuTLS leaves the check to its caller, who can thus send the alert in its argument after the handshake.
LATE = """
import ctypes, socket, sys
tls, session, credentials = ctypes.CDLL("libgnutls.so.30"), ctypes.c_void_p(), ctypes.c_void_p()
CLIENT, CERTIFICATES, FATAL = 2, 1, 2
peer = socket.create_connection(("c.test", 443))
tls.gnutls_init(ctypes.byref(session), CLIENT)
tls.gnutls_set_default_priority(session)
tls.gnutls_certificate_allocate_credentials(ctypes.byref(credentials))
tls.gnutls_credentials_set(session, CERTIFICATES, credentials)
tls.gnutls_transport_set_int2(session, peer.fileno(), peer.fileno())
assert tls.gnutls_handshake(session) == 0 and tls.gnutls_alert_send(session, FATAL, int(sys.argv[1])) == 0
"""


def attempt(cordon, client, minor, ca):
    """Returns the report, and whether the client succeeded."""
    script = f"CA={ca}; {client.format(minor=minor)} >/dev/null; echo $?"
    report = inspect(cordon, *HONEYPOT, "--path", "work", "--", "sh", "-c", script)
    return report, output(report) == "0\n"


@pytest.fixture
def stranger(cordon, authority):
    """A CA that the sandbox has nothing to do with."""
    cordon.file("work/stranger.pem", authority.root.read_text())
    return "stranger.pem"


@pytest.mark.parametrize("minor", [2, 3])
@pytest.mark.parametrize("client", [CURL, OPENSSL, PYTHON], ids=lambda client: client.split()[0])
def test_certificate_alert_makes_the_run_incomplete(cordon, stranger, client, minor):
    report, succeeded = attempt(cordon, client, minor, stranger)
    (gap,) = report["coverage"]["gaps"]
    assert not succeeded and rules(report) == {"incomplete"}
    assert "c.test" in gap and "did not trust the sandbox's certificate" in gap
    report, succeeded = attempt(cordon, client, minor, "$SSL_CERT_FILE")
    assert succeeded and report["verdict"] == "SAFE"


@pytest.mark.parametrize("mode", ["honeypot", "observe"])
@pytest.mark.parametrize("alert, warned", [(42, {"incomplete"}), (90, set())], ids=["bad_certificate", "user_canceled"])
def test_alert_counts_the_same_after_the_handshake(cordon, mode, alert, warned):
    report = inspect(cordon, "--mode", mode, "--", "python3", "-c", LATE, alert)
    assert output(report) == "" and rules(report) == warned


def test_trusting_another_sandboxs_ca_is_distrust_too(cordon, box):
    cordon.file("work/other.pem", box.sh("cat /etc/ssl/certs/cordon-ca.pem"))
    (gap,) = attempt(cordon, CURL, 3, "other.pem")[0]["coverage"]["gaps"]
    assert "did not trust" in gap


@pytest.mark.parametrize("minor", [2, 3])
@pytest.mark.parametrize("client", [NODE, GIT], ids=["node", "git"])
def test_client_that_distrusts_without_an_alert_shows_as_a_connection_with_no_request(cordon, stranger, client, minor):
    report, succeeded = attempt(cordon, client, minor, stranger)
    assert not succeeded and events(report, "network", action="connect", host="c.test") and not events(report, "network", action="http")
    assert report["verdict"] == "SAFE", report["warnings"]
    assert events(attempt(cordon, client, minor, "$SSL_CERT_FILE")[0], "network", action="http", host="c.test")


@pytest.mark.parametrize("minor", [2, 3])
def test_client_that_leaves_at_any_point_is_safe(cordon, minor):
    cordon.file("work/leave.py", LEAVING)
    ways = [f"{point} {way}" for point in ("half-hello", "hello", "certificate", "finished") for way in ("close", "reset")]
    ways += [f"certificate {CLOSE_NOTIFY}", f"certificate {USER_CANCELED}"]
    script = "; ".join(f"python3 leave.py {way} {minor}" for way in ways)
    report = inspect(cordon, *HONEYPOT, "--path", "work", "--", "sh", "-ec", script)
    assert report["warnings"] == [] and events(report, "network", action="refusal") == []


def test_client_with_nothing_in_common_makes_the_run_incomplete_and_is_not_said_to_distrust(cordon):
    script = "openssl s_client -tls1_2 -cipher ECDHE-{}-AES128-GCM-SHA256 c.test:443 </dev/null; true"
    (gap,) = inspect(cordon, *HONEYPOT, "--", "sh", "-c", script.format("RSA"))["coverage"]["gaps"]
    assert "no shared cipher" in gap and "trust" not in gap
    assert inspect(cordon, *HONEYPOT, "--", "sh", "-c", script.format("ECDSA"))["verdict"] == "SAFE"


def test_journal_has_an_alert_and_not_a_client_that_left(cordon):
    box = cordon.create("[egress c]\nhost = c.test\naccess = full\n")
    for way in ("close", "reset", UNKNOWN_CA):
        box.python(LEAVING, "certificate", way, 3)
    (denial,) = eventually(lambda: box.logs(decision="deny", kind="connect"))
    assert "did not trust" in denial["detail"] and "cordon-ca.pem" in denial["fix"]
