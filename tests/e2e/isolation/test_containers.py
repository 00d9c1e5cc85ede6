"""A container's settings, played in the tests' own namespaces: the shipped seccomp profile is enough, and doctor names what is missing."""

import errno
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

SOURCE = Path("/tmp/source")
PROFILE = (SOURCE / "packaging/seccomp.json").read_text()
SETTINGS = {  # Docker's, Podman's and Kubernetes's
    "proc": ("systempaths=unconfined", "unmask=ALL", "procMount: Unmasked"),
    "seccomp": ("Docker and Podman: --security-opt seccomp=FILE", "seccompProfile"),
    "apparmor": ("Docker and Podman: --security-opt apparmor=unconfined", "appArmorProfile"),
    "namespaces": ("user.max_user_namespaces",),
}
# runtime.py PROFILE COMMAND... loads a profile as a container's runtime does.
RUNTIME = """
import ctypes, json, os, sys
library, profile = ctypes.CDLL("libseccomp.so.2"), json.load(open(sys.argv[1]))
ALLOW, ERRNO, OPERATORS = 0x7fff0000, 0x50000, {"SCMP_CMP_EQ": 4, "SCMP_CMP_MASKED_EQ": 7}
library.seccomp_init.restype = ctypes.c_void_p
context = ctypes.c_void_p(library.seccomp_init(ERRNO | profile["defaultErrnoRet"]))
for rule in profile["syscalls"]:
    action = ALLOW if rule["action"] == "SCMP_ACT_ALLOW" else ERRNO | rule["errnoRet"]
    words = [word for test in rule.get("args", []) for word in (test["index"] | OPERATORS[test["op"]] << 32, test["value"], test.get("valueTwo", 0))]
    for number in (library.seccomp_syscall_resolve_name(name.encode()) for name in rule["names"]):
        assert number < 0 or library.seccomp_rule_add_array(context, action, number, len(words) // 3, (ctypes.c_uint64 * len(words))(*words)) == 0
assert library.seccomp_load(context) == 0
os.execvp(sys.argv[2], sys.argv[2:])
"""


def refusing(calls, code=errno.EPERM):
    """The shipped profile, less those calls. Of clone, only new user namespaces are refused."""
    profile = json.loads(PROFILE)
    for rule in profile["syscalls"]:
        rule["names"] = [name for name in rule["names"] if name not in calls.split()]
    for name in calls.split():
        flag = {"index": 0, "op": "SCMP_CMP_MASKED_EQ", "value": 0x10000000}
        refusal = {"names": [name], "action": "SCMP_ACT_ERRNO", "errnoRet": code}
        if name == "clone":
            profile["syscalls"].append({"names": [name], "action": "SCMP_ACT_ALLOW", "args": [flag]})
            refusal["args"] = [{**flag, "valueTwo": flag["value"]}]
        if code != profile["defaultErrnoRet"]:
            profile["syscalls"].append(refusal)
    return json.dumps(profile)


def in_container(cordon, command, setup="", profile=PROFILE):
    runtime = f"{sys.executable} -IS {cordon.file('runtime.py', RUNTIME)} {cordon.file('profile.json', profile)}"
    return cordon.shell(f"unshare -rm sh -e {cordon.file('container.sh', f'{setup}{chr(10)}exec {runtime} {command}')}")


def settings_in(text):
    return [name for name, words in SETTINGS.items() if all(word in text for word in words)]


def test_shipped_profile_is_enough_for_doctor_and_the_network(cordon, origin):
    doctor = in_container(cordon, "cordon doctor")
    assert (doctor.returncode, settings_in(doctor.stdout)) == (0, []), doctor.stdout + doctor.stderr
    cordon.file("p.ini", origin.policy("access = read-only"))
    fetched = in_container(cordon, f"cordon run --policy p.ini -- curl -sSo /dev/null -w %{{http_code}} {origin.url}")
    assert fetched.stdout == "200", fetched.stderr


def test_shipped_profile_allows_every_call_that_a_sandbox_may_make_and_no_way_into_the_kernel():
    allowed = {name for rule in json.loads(PROFILE)["syscalls"] for name in rule["names"]}
    rows = re.findall(r'\{ ((?:"[\w ]+"\s*)+), ALLOW', (SOURCE / "runtime/lib/isolate/filters/sandbox.c").read_text())
    wanted = set(re.findall(r"\w+", " ".join(rows)))
    assert len(wanted) > 250 and wanted - allowed == set()
    assert not allowed & {"bpf", "perf_event_open", "userfaultfd", "keyctl", "io_uring_setup", "init_module", "open_by_handle_at"}


APPARMOR = "mkdir -p attr/apparmor; echo 'docker-default (enforce)' >attr/apparmor/current; mount --bind attr /proc/$$/attr"


@pytest.mark.parametrize("setting, setup, profile, said", [
    ("proc", "mount --bind /dev/null /proc/loadavg", PROFILE, "cannot mount the sandbox's /proc"),
    ("proc", "mount --bind -o ro,nosuid,nodev,noexec /proc/sys /proc/sys", PROFILE, "cannot mount the sandbox's /proc"),
    ("seccomp", "", refusing("clone unshare mount"), "a seccomp filter forbids user namespaces"),
    ("seccomp", "", refusing("clone", errno.ENOSYS), "a seccomp filter forbids user namespaces"),
    ("seccomp", "", refusing("sethostname"), "a seccomp filter refuses: sethostname;"),
    ("seccomp", "", refusing("mount pivot_root", errno.ENOSYS), "a seccomp filter refuses: mount pivot_root;"),
    ("namespaces", "echo 0 >/proc/sys/user/max_user_namespaces", PROFILE, "on the host"),  # this namespace's own
    ("apparmor", APPARMOR, refusing("clone", errno.EACCES), "the AppArmor profile 'docker-default'"),
], ids="masked read-only docker unknown-clone podman unknown-calls no-namespaces apparmor".split())
def test_doctor_names_the_one_setting_that_is_missing(cordon, setting, setup, profile, said):
    doctor = in_container(cordon, "cordon doctor --json", setup, profile)
    first = next(check["detail"] for check in json.loads(doctor.stdout)["checks"] if check["status"] == "failed")
    assert (doctor.returncode, settings_in(first)) == (1, [setting]) and said in first


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd-analyze is not installed")
def test_systemd_finds_no_fault_in_the_unit(cordon):
    unit = cordon.file("cordon-serve.service", (SOURCE / "packaging/cordon-serve.service.in").read_text().replace("@PREFIX@", "/tmp/prefix"))
    result = subprocess.run(["systemd-analyze", "--user", "--man=no", "verify", unit], capture_output=True, text=True,
                            cwd=cordon.home, env={**cordon.env, "XDG_RUNTIME_DIR": str(cordon.home)})
    assert result.returncode == 0 and "cordon-serve" not in result.stderr, result.stderr
