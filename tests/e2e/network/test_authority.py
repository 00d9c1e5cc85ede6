"""A CA or a trust store that cannot be used is replaced at the next start, and a sound one never is."""

import os
import subprocess
import time

import pytest

DAY = 24 * 60 * 60
HANDSHAKE = ["curl", "-sS", "https://denied.test/"]  # the 403 comes over TLS, and curl verifies that


def openssl(*words, **options):
    return subprocess.run(["openssl", *words], check=True, capture_output=True, text=True, **options).stdout


def date_files(folder, days):
    for path in folder.rglob("*"):
        os.utime(path, (time.time() + days * DAY,) * 2, follow_symlinks=False)


def made_with_clock_off_by(days):
    """Leaves the folder as Cordon would have then, with a CA that lasts 20 years."""
    def spoil(folder):
        work, (start, end) = folder / "work", (time.gmtime(time.time() + (days + later) * DAY) for later in (-2, 20 * 365))
        work.mkdir()
        (work / "index").touch()
        (work / "settings").write_text("[ca]\ndefault_ca = own\n[own]\ndatabase = index\nnew_certs_dir = .\nrand_serial = yes\ndefault_md = sha256\n"
                                       "policy = names\ncopy_extensions = copy\n[names]\ncommonName = supplied\n")
        openssl("req", "-new", "-key", "../key.pem", "-subj", "/CN=Cordon sandbox CA", "-addext", "basicConstraints=critical,CA:TRUE",
                "-out", "request", cwd=work)
        made = openssl("ca", "-batch", "-notext", "-selfsign", "-config", "settings", "-keyfile", "../key.pem", "-in", "request",
                       "-startdate", time.strftime("%Y%m%d%H%M%SZ", start), "-enddate", time.strftime("%Y%m%d%H%M%SZ", end), cwd=work)
        old = openssl("x509", "-in", folder / "key.pem")
        for name in ("key.pem", "public/cordon-ca.pem", "public/ca-certificates.crt"):
            (folder / name).write_text((folder / name).read_text().replace(old, made))
        date_files(folder, max(days, 0))
    return spoil


def swap_key(folder):
    key = openssl("genpkey", "-algorithm", "EC", "-pkeyopt", "ec_paramgen_curve:P-256")
    (folder / "key.pem").write_text(key + openssl("x509", "-in", folder / "key.pem"))


def shift_period(by_days):
    """The stamp as it would be had the clock jumped after it was written: no file that it describes has changed."""
    def spoil(folder):
        period, rest = (folder / "stamp").read_text().split("\n", 1)
        (folder / "stamp").write_text(" ".join(str(int(moment) + by_days * DAY) for moment in period.split()) + "\n" + rest)
    return spoil


SPOILED_CA = {
    "not yet valid": made_with_clock_off_by(400),
    "expired": made_with_clock_off_by(-21 * 365),
    "cut short": lambda folder: os.truncate(folder / "key.pem", 300),
    "missing": lambda folder: (folder / "key.pem").unlink(),
    "unreadable": lambda folder: (folder / "key.pem").chmod(0),
    "another key": swap_key,
}
SOUND_CA = {
    "untouched": lambda folder: None,
    "made a day ahead": made_with_clock_off_by(1),
    "empty bundle": lambda folder: os.truncate(folder / "public/ca-certificates.crt", 0),
    "no bundle": lambda folder: (folder / "public/ca-certificates.crt").unlink(),
}


@pytest.fixture(params=["own", "shared"])
def sandbox(cordon, request):
    """The CA's folder, and a function that starts a sandbox with it and has a client verify a certificate."""
    def start():
        if request.param == "own":
            said = cordon("exec", "box", "--", *HANDSHAKE).stdout
            cordon("stop", "box")
        else:
            said = cordon("run", "--", *HANDSHAKE).stdout
        assert "policy_denied" in said

    folder = (cordon.create().folder if request.param == "own" else cordon.state) / "authority"
    start()
    return folder, start


@pytest.mark.parametrize("how", SPOILED_CA)
def test_unusable_ca_is_replaced_once(sandbox, how):
    folder, start = sandbox
    SPOILED_CA[how](folder)
    start()
    written = {path: path.stat().st_ctime_ns for path in folder.rglob("*")}
    start()
    assert {path: path.stat().st_ctime_ns for path in folder.rglob("*")} == written


@pytest.mark.parametrize("how", SOUND_CA)
def test_sound_ca_is_kept_and_its_stores_are_mended(sandbox, how):
    folder, start = sandbox
    SOUND_CA[how](folder)
    key = (folder / "key.pem").read_text()
    start()
    assert (folder / "key.pem").read_text() == key


@pytest.mark.parametrize("days", [400, -21 * 365])
def test_ca_is_checked_again_when_the_clock_leaves_its_period(sandbox, days):
    folder, start = sandbox
    period = (folder / "stamp").read_text().split("\n")[0]
    shift_period(days)(folder)
    start()
    assert (folder / "stamp").read_text().split("\n")[0] == period


def test_running_sandbox_keeps_its_ca_until_it_stops(cordon, box):
    box(*HANDSHAKE)
    SPOILED_CA["cut short"](box.folder / "authority")
    said = cordon("policy", "set", "box", "--profile", "coder", code=1).stderr
    assert "key.pem is damaged" in said and "stop the sandbox" in said
    box(*HANDSHAKE)
    cordon("stop", "box")
    cordon("policy", "set", "box", "--profile", "coder")
    box(*HANDSHAKE)


def test_key_damaged_before_the_first_handshake_is_named_in_the_journal(cordon, box):
    SPOILED_CA["cut short"](box.folder / "authority")
    assert box(*HANDSHAKE, code=None).returncode != 0
    assert "key.pem is damaged" in cordon("logs", "box", "--denied").stdout
    cordon("stop", "box")
    assert "policy_denied" in box(*HANDSHAKE).stdout


def spares(cordon):
    return sorted((cordon.state / "trust").glob("spare*"))


def test_no_two_sandboxes_get_one_key_even_at_once_and_across_batches(cordon):
    cordon.file("host.ini", "[egress api]\nhost = api.test\naccess = read-only\n")
    made = cordon.shell("seq 40 | xargs -P8 -I@ cordon run --policy host.ini -- openssl x509 -in /etc/ssl/certs/cordon-ca.pem -noout -pubkey").stdout
    assert len(set(made.split("-----BEGIN PUBLIC KEY-----")[1:])) == 40
    assert 0 < len(spares(cordon)) < 32 and {path.stat().st_mode & 0o777 for path in spares(cordon)} == {0o600}


@pytest.mark.parametrize("spoil", [lambda path: os.truncate(path, 0), lambda path: path.write_text(path.read_text().replace("\nMIG", "\nAAA", 1)),
                                   lambda path: path.rename(path.with_name(f"spare 0 1 {path.name.split()[-1]}"))],
                         ids=["emptied by a power cut", "damaged", "made with a wrong clock"])
def test_spoiled_spare_keys_are_passed_over(cordon, box, spoil):
    spoiled = {path.read_text() for path in spares(cordon)}
    for path in spares(cordon):
        spoil(path)
    other = cordon.create(None, "other")
    assert "policy_denied" in other(*HANDSHAKE).stdout
    assert spoiled and (other.folder / "authority/key.pem").read_text() not in spoiled


def test_java_and_openssl_stores_hold_the_ca_the_hosts_roots_and_the_policys_whatever_the_umask(cordon, authority):
    roots = open("/etc/ssl/certs/ca-certificates.crt").read().count("BEGIN CERTIFICATE")
    survey = ("cd /etc/ssl/certs; openssl verify -no-CAfile -no-CAstore -CApath . cordon-ca.pem; grep -c BEGIN ca-certificates.crt; "
              "find . -not -perm -o+r; keytool -list -keystore java/cacerts -storepass changeit | grep -c trustedCertEntry")
    cordon.file("own.ini", "[egress api]\nhost = api.test\naccess = read-only\n")
    cordon.file("more.ini", f"[network]\nca = {authority.root}\n")
    for policy, count in (("own", 1), ("more", 2), ("own", 1)):  # the last with the host's part already built
        said = cordon.shell(f"umask 077; cordon run --policy {policy}.ini '{survey}'").stdout
        assert said.split("\n") == ["cordon-ca.pem: OK", str(roots + count), str(roots + count), ""]


def test_grant_over_one_of_the_stores_finds_it_there(cordon):
    cordon.file("p.ini", "[filesystem]\nread = /etc/ssl/certs/ca-certificates.crt\n[egress api]\nhost = api.test\naccess = read-only\n")
    line = "sha256sum /etc/ssl/certs/ca-certificates.crt"
    assert cordon.shell(f"for _ in $(seq 20); do cordon run --policy p.ini -- {line}; done").stdout == cordon.shell(line).stdout * 20


def test_stores_that_cannot_be_written_are_explained(cordon, box):
    said = cordon.shell("ulimit -f 100; cordon policy set box --profile coder").stderr
    assert "trust stores in the state folder: File too large" in said and "run it again" in said
    (cordon.state / "trust").chmod(0o500)
    assert "'trust' in the state folder: Permission denied; remove it" in cordon("create", "other", code=1).stderr
    (cordon.state / "trust").chmod(0o700)
    cordon("policy", "set", "box", "--profile", "coder"), cordon("create", "other")
