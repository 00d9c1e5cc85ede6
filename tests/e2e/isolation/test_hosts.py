"""P1: on a host that lacks something, the start is refused, and doctor says how to mend it."""

import errno
import json
import os
import signal
import subprocess

import pytest
from harness import Box, eventually

WITHOUT = """
#include <seccomp.h>
#include <stdlib.h>
#include <unistd.h>
int main(int argc, char **argv)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
	int code = atoi(argv[2]);

	seccomp_rule_add(filter, code ? SCMP_ACT_ERRNO(code) : SCMP_ACT_NOTIFY, seccomp_syscall_resolve_name(argv[1]), 0);
	if (seccomp_load(filter) < 0 || (!code && dup2(seccomp_notify_fd(filter), 50) < 0))
		return 99;
	return execvp(argv[3], argv + 3);
}
"""


@pytest.fixture(scope="module")
def without(tmp_path_factory):
    """`without CALL ERRNO COMMAND...` plays a host that refuses CALL, or with 0 has a listener for it."""
    program = tmp_path_factory.mktemp("without") / "without"
    subprocess.run(["cc", "-x", "c", "-", "-o", program, "-lseccomp"], input=WITHOUT, text=True, check=True)
    return program


def test_doctor_passes_here(cordon):
    report = cordon.json("doctor", "check")
    assert report["ok"] and {"namespaces", "landlock", "seccomp", "broker", "sandbox"} <= {c["name"] for c in report["checks"]}


@pytest.mark.parametrize("call, code, check, remedy", [
    ("landlock_create_ruleset", errno.ENOSYS, "landlock", "waive = landlock"),
    ("landlock_create_ruleset", errno.EOPNOTSUPP, "landlock", "lsm="),
    ("landlock_restrict_self", errno.EPERM, "sandbox", "Landlock"),
    ("seccomp", errno.EINVAL, "seccomp", "CONFIG_SECCOMP_FILTER"),
    ("reboot", 0, "seccomp", "waive = broker"),
    ("pidfd_getfd", errno.EPERM, "broker", "ptrace_scope"),
    ("fsopen", errno.EPERM, "mounts", "cannot"),
    ("unshare", errno.ENOSPC, "sandbox", "user.max_net_namespaces"),
    ("capset", errno.EPERM, "sandbox", "capabilities"),
])
def test_missing_layer_stops_the_start(cordon, without, call, code, check, remedy):
    host = f"{without} {call} {code} cordon"
    doctor = cordon.shell(f"{host} doctor check")
    assert doctor.returncode == 1
    assert [line for line in doctor.stdout.splitlines() if line.split()[:2] == ["failed", check] and remedy in line]
    for command, status in (("run -- echo ran", 125), ("create box -- echo ran", 1)):
        result = cordon.shell(f"{host} {command}")
        assert (result.returncode, result.stdout) == (status, "") and remedy in result.stderr
    assert list(cordon.state.glob("sandboxes/*")) == []


def test_waived_landlock_starts_and_get_says_what_is_missing(cordon, without):
    host = f"{without} landlock_create_ruleset {errno.ENOSYS} cordon"
    cordon.file("home.ini", "[policy]\nwaive = landlock\n[filesystem]\nread = ~")
    assert "waive = sockets" in cordon.shell(f"{host} create box --policy home.ini").stderr
    cordon.file("home.ini", "[policy]\nwaive = landlock, sockets\n[filesystem]\nread = ~")
    assert cordon.shell(f"{host} create box --policy home.ini -- echo ran").stdout == "ran\n"
    report = cordon("get", "box").stdout
    assert "NOT ENFORCED" in report and "REACHABLE" in report
    cordon("stop", "box")
    assert cordon.json("start", "box")["enforced"]["landlock"]  # a waiver does not switch off what the host has


@pytest.mark.parametrize("setup, remedy", [
    ("echo 0 >/proc/sys/user/max_user_namespaces", "user.max_user_namespaces"),  # this namespace's own
    ("mount --bind /dev/null /proc/loadavg", "parts of the host's /proc are masked"),
])
def test_container_that_forbids_something_is_told_what_to_change(cordon, setup, remedy):
    result = cordon.shell(f"unshare -rm sh -c 'cordon run -- echo before; {setup}; cordon run -- echo after'")
    assert result.stdout == "before\n" and remedy in result.stderr


@pytest.mark.parametrize("call, code", [("reboot", 0), ("pidfd_getfd", errno.EPERM)])
def test_waived_broker_gives_proxy_variables_and_http_rules_only(cordon, without, origin, plain, call, code):
    policy = "[policy]\nwaive = broker\n" + origin.policy("access = read-only", f"port = {plain.port}")
    assert cordon.shell(f"{without} {call} {code} cordon create box --policy {cordon.file('p.ini', policy)}").returncode == 0
    box = Box(cordon, "box")
    codes = "curl -so /dev/null -w '%{http_code} '"
    assert box.sh(f"{codes} {origin.url}; {codes} {plain.url}; {codes} -d x {origin.url}; {codes} https://other.test") == "200 200 403 403 "
    box("curl", "-s", "--noproxy", "*", origin.url, code=7)
    assert not cordon.json("get", "box")["enforced"]["broker"]
    assert "needs the broker" in cordon("policy", "allow", "box", "api.test:22", "--protocol", "tcp", code=1).stderr


def on_changed_host(cordon, setup, command):
    """The changes are mounts, in a namespace of their own."""
    return cordon.shell(f"unshare -rm sh {cordon.file('host.sh', f'set -e; {setup}; {command}')}")


@pytest.mark.parametrize("setting, restricting, remedy", [
    ("apparmor_restrict_unprivileged_userns", 1, "cordon.apparmor"),
    ("unprivileged_userns_clone", 0, "kernel.unprivileged_userns_clone=1"),
])
def test_doctor_names_the_setting_that_restricts_user_namespaces(cordon, without, setting, restricting, remedy):
    for value in (0, 1):
        setup = f"mount -t tmpfs none /proc/sys/kernel; echo {value} >/proc/sys/kernel/{setting}"
        doctor = on_changed_host(cordon, setup, f"{without} fsopen {errno.EACCES} cordon doctor")
        assert doctor.returncode == 1 and (remedy in doctor.stdout) == (value == restricting)


def test_host_needs_neither_securityfs_nor_a_resolv_conf(cordon, origin):
    cordon.file("p.ini", origin.policy("access = read-only"))
    setup = ("mount -t tmpfs none /sys/kernel; mkdir etc; cp -RP /etc/passwd etc; "
             "mkdir etc/ssl; cp -RP /etc/ssl/certs etc/ssl; ln -s /run/nowhere/stub-resolv.conf etc/resolv.conf; mount --bind etc /etc")
    result = on_changed_host(cordon, setup, f"cordon create box --policy p.ini -- curl -fsS -o /dev/null {origin.url}; "
                                            "cordon get box --json; cordon delete box >/dev/null")
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout)["enforced"]["landlock"]


def test_javas_store_follows_a_host_that_loses_its_roots(cordon, box):
    result = on_changed_host(cordon, "mount -t tmpfs none /etc/ssl/certs", "cordon run -- od -An -tx1 -N12 /etc/ssl/certs/java/cacerts")
    assert "".join(result.stdout.split()) == "feedfeed" "00000002" "00000001", result.stderr  # JKS 2, with one entry


@pytest.mark.parametrize("bundle, folders", [
    ("etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", "etc/pki/tls/certs"),  # Fedora
    ("etc/ca-certificates/extracted/tls-ca-bundle.pem", ""),  # Arch
    ("etc/ssl/cert.pem", ""),  # Alpine
    (None, ""),
])
def test_roots_are_found_where_each_distribution_keeps_them(cordon, origin, bundle, folders):
    """The origin's root is the host's own here, and is in no policy."""
    cordon.file("p.ini", f"[egress a]\nhost = api.test\nport = {origin.port}\naddress = 127.0.0.1\naccess = read-only")
    setup = f"mkdir -p etc/ssl {folders}; cp -RP /etc/passwd /etc/alternatives etc; "
    setup += f"install -Dm644 {origin.authority.root} {bundle}; " if bundle else ""
    script = f"cordon doctor --json; cordon run --policy p.ini -- curl -fsS -o /dev/null --cacert /{bundle or 'etc/ssl/cert.pem'} {origin.url}"
    result = on_changed_host(cordon, setup + "mount --bind etc /etc", script)
    (roots,) = [check for check in json.loads(result.stdout)["checks"] if check["name"] == "roots"]
    assert (result.returncode, roots["status"]) == ((0, "ok") if bundle else (22, "warning")), result.stderr


def test_list_stays_truthful_when_the_runtime_folder_is_unset_or_removed(cordon):
    runtime = cordon.home / "runtime"
    runtime.mkdir(0o700)
    cordon.env["XDG_RUNTIME_DIR"] = str(runtime)
    alive, killed = cordon.create(name="alive"), cordon.create(name="killed")
    runtime.rmdir()
    os.kill(killed.keeper(), signal.SIGKILL)
    eventually(lambda: killed.status() == "stopped")
    for _ in ("removed", "unset"):
        assert [row["name"] for row in cordon.json("list")["sandboxes"] if row["status"] == "running"] == ["alive"]
        assert alive.sh("echo here") == "here\n"
        cordon.env.pop("XDG_RUNTIME_DIR", None)
