"""P2 and P3: what a workload cannot see or do, each beside what it can."""

import ctypes
import errno
import os
import platform
import signal
import socket
import struct
import subprocess
from pathlib import Path

import pytest
from isolation import test_hosts
from harness import Box, eventually, helpers_are_gone, state_of

without = test_hosts.without

CALL = """
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>
#define TRY(call) printf("%%d\\n", (call) < 0 ? errno : 0), fflush(stdout)
int main(void) { struct rlimit low = { 8, 8 }; long word[16] = { 1 }; %s }
"""
HIGH = "(1L << 32)"  # the kernel ignores the upper half of an int; a careless filter does not

CALLS = {
    "unshare(CLONE_FILES)": 0,
    "unshare(CLONE_NEWUSER)": errno.EPERM,
    "syscall(SYS_clone, CLONE_NEWUSER | 17, 0, 0, 0, 0)": errno.EPERM,
    "syscall(SYS_clone3, word, 88)": errno.ENOSYS,
    'mount("x", "/tmp", "tmpfs", 0, 0)': errno.EPERM,
    'syscall(SYS_fsopen, "tmpfs", 0)': errno.EPERM,
    "syscall(SYS_io_uring_setup, 1, word)": errno.ENOSYS,
    "syscall(SYS_keyctl, 0, -4, 0)": errno.EPERM,
    "syscall(SYS_bpf, 0, word, 8)": errno.EPERM,
    "socket(AF_INET, SOCK_STREAM, 0)": 0,
    "socket(AF_INET6, SOCK_DGRAM, 17)": 0,
    "socket(AF_NETLINK, SOCK_RAW, 0)": 0,
    "socket(AF_VSOCK, SOCK_STREAM, 0)": errno.EAFNOSUPPORT,
    f"syscall(SYS_socket, {HIGH} | AF_VSOCK, SOCK_STREAM, 0)": errno.EAFNOSUPPORT,
    "socket(AF_ALG, SOCK_SEQPACKET, 0)": errno.EAFNOSUPPORT,
    "socket(AF_NETLINK, SOCK_RAW, 12)": errno.EPROTONOSUPPORT,
    "socket(AF_INET, SOCK_STREAM, 262)": errno.EPROTONOSUPPORT,
    "socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)": 0,
    "socket(AF_INET, SOCK_SEQPACKET, 0)": errno.EPERM,  # SCTP, as the type's default protocol
    "socket(AF_INET6, SOCK_DCCP, 0)": errno.EPERM,
    'open("plain", O_CREAT | O_WRONLY, 0755)': 0,
    'syscall(SYS_openat, AT_FDCWD, "plain", O_RDONLY, 06777)': 0,
    'chmod("plain", 0700)': 0,
    "syscall(SYS_clone, CLONE_NEWNS | 17, 0, 0, 0, 0)": errno.EPERM,
    "syscall(SYS_reboot, 0, 0, 0, 0)": errno.EPERM,
    "syscall(SYS_settimeofday, 0, 0)": errno.EPERM,
    "syscall(SYS_init_module, 0, 0, 0)": errno.EPERM,
    "syscall(SYS_adjtimex, (long[32]){ 0 })": 0,
    "socket(AF_INET, SOCK_RAW, 1)": errno.EPERM,
    "socket(AF_PACKET, SOCK_RAW, 0)": errno.EPERM,
    "syscall(457, 0, 0, 0, 0)": errno.ENOSYS,  # statmount
    "syscall(1000)": errno.ENOSYS,
    'chown("plain", 0, -1)': errno.EPERM,
    'chown("plain", -1, 65534)': errno.EPERM,
    'fchownat(AT_FDCWD, "plain", 1000, -1, 0)': 0,
    "setuid(0)": errno.EPERM,
    "setresgid(-1, 0, -1)": errno.EPERM,
    "setresuid(1000, -1, 1000)": 0,
    "setpriority(PRIO_PROCESS, 0, 5)": 0,
    "setpriority(PRIO_PROCESS, 1, 19)": errno.EPERM,
    "setpriority(PRIO_PGRP, 1, 19)": errno.EPERM,
    "setpriority(PRIO_USER, 0, 19)": errno.EPERM,
    "syscall(SYS_ioprio_set, 1, 1, 3 << 13)": errno.EPERM,
    "sched_setaffinity(1, 8, (void *)word)": errno.EPERM,
    "sched_setscheduler(1, SCHED_IDLE, (void *)(word + 1))": errno.EPERM,
    "prlimit(1, RLIMIT_NOFILE, &low, 0)": errno.EPERM,
    f"syscall(SYS_prlimit64, {HIGH} | 1, RLIMIT_NOFILE, &low, 0)": errno.EPERM,
    "setrlimit(RLIMIT_LOCKS, &low)": errno.EPERM,
    "setrlimit(RLIMIT_NOFILE, &low)": 0,
}


# With these errors where a folder of the host's is writable. Elsewhere they work.
SETTING_IDS = {
    'chmod("plain", 04755)': errno.EPERM,
    'fchmodat(AT_FDCWD, "plain", 02755, 0)': errno.EPERM,
    'fchmod(open("plain", O_RDONLY), 04755)': errno.EPERM,
    'open("setuid", O_CREAT | O_WRONLY, 04755)': errno.EPERM,
    'open(".", O_TMPFILE | O_WRONLY, 04755)': errno.EPERM,
    'creat("setgid", 02755)': errno.EPERM,
    'mknod("node", S_IFREG | 04755, 0)': errno.EPERM,
    'syscall(SYS_openat2, AT_FDCWD, "plain", (long[]){ O_RDONLY, 0, 8 }, 24)': errno.ENOSYS,
}
FCHMODAT2 = 'syscall(452, AT_FDCWD, "plain", 04755, 0)'


@pytest.mark.parametrize("profile, shares", [("coder", True), ("coder", False), ("debug", True)])
def test_system_calls_are_refused_or_allowed(cordon, profile, shares):
    box = cordon.create(None, "box", "--profile", profile, *["--mount", cordon.file("shared/file", "").parent] * shares)
    calls = {'creat("plain", 0600)': 0, **{call: error * shares for call, error in SETTING_IDS.items()}, **{FCHMODAT2: errno.ENOSYS for _ in range(shares)},
             **CALLS, "syscall(SYS_process_vm_readv, getpid(), 0, 0, 0, 0, 0)": 0 if profile == "debug" else errno.EPERM}
    box.compile("calls", CALL % "".join(f"TRY({call});" for call in calls))
    assert dict(zip(calls, map(int, box("./calls").stdout.split()))) == calls


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 has a second ABI in reach of C")
@pytest.mark.parametrize("call, code", [
    ("syscall(SYS_getpid);", 0),
    ("syscall(0x40000000 | SYS_getpid);", 128 + 31),
    ('__asm__ volatile("int $0x80" : : "a"(20));', None),
])
def test_another_abi_kills_the_process(box, call, code):
    box.compile("abi", CALL % call)
    result = box("./abi", code=code)
    assert code is not None or result.returncode in (128 + 31, 128 + 11)  # SIGSEGV: the kernel has none


@pytest.mark.skipif(platform.machine() != "aarch64", reason="only aarch64 runs 32-bit ARM programs")
def test_32_bit_arm_program_is_killed(box):
    header = struct.pack("<4s3B9x2H5I6H", b"\x7fELF", 1, 1, 1, 2, 40, 1, 0x10054, 52, 0, 0x5000000, 52, 32, 1, 0, 0, 0)
    segment = struct.pack("<8I", 1, 0, 0x10000, 0x10000, 96, 96, 5, 0x10000)
    exit_42 = struct.pack("<3I", 0xE3A0002A, 0xE3A07001, 0xEF000000)
    program = box.workspace / "arm"
    program.write_bytes(header + segment + exit_42)
    program.chmod(0o755)
    try:
        assert subprocess.run([program]).returncode == 42
    except OSError:
        pytest.skip("this processor has no 32-bit mode")
    box("./arm", code=128 + 31)


def test_there_are_no_capabilities_and_every_namespace_is_new(box):
    status = dict(line.split(":\t") for line in box.sh("grep -E 'Cap|NoNewPrivs|Seccomp:' /proc/self/status").splitlines())
    assert {status[name] for name in status if name.startswith("Cap")} == {"0" * 16}
    assert (status["NoNewPrivs"], status["Seccomp"]) == ("1", "2")
    for kind in ("user", "mnt", "pid", "net", "ipc", "uts", "cgroup"):
        assert box("readlink", f"/proc/self/ns/{kind}").stdout.strip() != os.readlink(f"/proc/self/ns/{kind}")


def test_no_thread_of_init_has_a_capability_when_the_first_command_runs(cordon):
    for _ in range(10):
        sets = cordon("run", "--", "grep", "-rhs", "--include=status", "^Cap", "/proc/1/task", code=None).stdout.splitlines()
        assert len(sets) >= 5 and {line.split()[1] for line in sets} == {"0" * 16}


def test_host_files_are_out_of_reach_and_the_system_is_read_only(cordon, box):
    secret = cordon.file("secret", "hidden")
    for path in (secret, cordon.state, "/etc/shadow", "/root", "/run/user", "/var/log",  "/sys/class", f"/proc/1/root{secret}", f"/..{secret}"):
        box("ls", path, code=2)
    for folder in ("/", "/usr", "/etc", "/etc/ssl/certs", "/dev", "/home"):
        box("touch", f"{folder}/new", code=1)
    box("touch", "/etc/passwd", code=1)
    box("touch", "/tmp/new", "/var/tmp/new", "/dev/shm/new", "/workspace/new", "/home/sandbox/new")


def test_mounts_hold_alone_on_a_host_without_landlock(cordon, without):
    secret = cordon.file("secret", "hidden")
    cordon.file("shown/file", "")
    cordon.file("p.ini", "[policy]\nwaive = landlock\n[filesystem]\nmount = shown:/mnt:ro")
    assert cordon.shell(f"{without} landlock_create_ruleset {errno.ENOSYS} cordon create box --policy p.ini").returncode == 0
    assert not cordon.json("get", "box")["enforced"]["landlock"]
    assert Box(cordon, "box").sh(f"""
        for path in {secret} /..{secret} /mnt/file /new /etc/passwd /etc/ssl/certs/new /dev/new /tmp/new; do
            if cat $path >/dev/null; then echo read $path; fi
            if touch $path; then echo wrote $path; fi
        done""").splitlines() == ["read /mnt/file", "read /etc/passwd", "wrote /tmp/new"]


def test_each_mount_has_only_the_rights_that_it_needs(cordon):
    written = str(cordon.file("written/file", "").parent)
    cordon.file("shown/hidden/file", "")
    box = cordon.create("[filesystem]\nread = shown\nhide = shown/hidden\nwrite = written")
    mounts = {line.split()[4]: line.split()[5].split(",") for line in box.sh("cat /proc/self/mountinfo").splitlines()}
    devices = {"/proc/keys", *(f"/dev/{name}" for name in "null zero full random urandom tty pts".split())}

    def lacking(option):
        return {path for path in mounts if option not in mounts[path]} - devices

    assert lacking("ro") == {"/proc", "/tmp", "/var/tmp", "/dev/shm", "/workspace", "/home/sandbox", written}
    assert lacking("nosuid") == lacking("nodev") == set()


def test_pipe_of_the_hosts_in_a_read_grant_cannot_be_written(cordon):
    """Only Landlock stops that, and only outside the folders that the sandbox can write."""
    for folder in ("shown", "written"):
        os.mkfifo(cordon.file(f"{folder}/file", "").with_name("pipe"))
    box = cordon.create("[filesystem]\nmount = shown:/mnt/shown:ro\nmount = written:/mnt/written")
    box.sh("exec 3<>/mnt/written/pipe")
    assert "Permission denied" in box("sh", "-c", "exec 3<>/mnt/shown/pipe", code=2).stderr


def test_landlock_is_in_force(box):
    """The mounts already refuse nearly all that it would. But a process can have only 16 domains."""
    box.compile("stack", CALL % """int added = 0;
        while (syscall(SYS_landlock_restrict_self, syscall(SYS_landlock_create_ruleset, word, 8, 0), 0) == 0)
            added++;
        printf("%d", added);""")
    assert 0 < int(box("./stack").stdout) < 16


def test_only_named_variables_enter(cordon):
    caller = {"TOKEN": "hidden", "WANTED": "1", "LC_TIME": "C", "OVERRIDDEN": "caller"}
    policy = cordon.file("p.ini", "[environment]\npass = WANTED LC_* OVERRIDDEN\nset = OVERRIDDEN=policy\nset = A=policy")
    cordon("create", "box", "--policy", policy, "--env", "A=create", "--env", "B=create", env=caller)
    script = "env; cat /proc/*/environ /proc/*/cmdline 2>/dev/null; :"
    seen = cordon("exec", "box", "--env", "B=exec", script, env=caller).stdout
    assert "hidden" not in seen and str(cordon.home) not in seen and "libexec" not in seen
    assert {"WANTED=1", "LC_TIME=C", "OVERRIDDEN=policy", "A=create", "B=exec", "TERM=xterm"} <= set(seen.split("\n"))


def test_callers_descriptors_stay_outside(cordon):
    with open(cordon.file("secret", "hidden")) as secret:
        listing = cordon("run", "--", "sh", "-c", "ls -l /proc/$$/fd", stdin=secret, pass_fds=[secret.fileno()]).stdout
    assert [line.split()[-3] for line in listing.splitlines()[1:]] == ["0", "1", "2"]
    assert listing.count("pipe:") == 3


def test_host_processes_and_terminals_are_invisible(box):
    ends = os.openpty()
    assert box.sh("cat /proc/[0-9]*/comm; ls /dev/pts").split() == ["cordon-init", "sh", "ptmx"]
    for end in ends:
        os.close(end)


def test_users_keys_are_not_listed(box):
    add_key, process_keyring = {"x86_64": 248, "aarch64": 217}[platform.machine()], ctypes.c_long(-2)
    if ctypes.CDLL(None).syscall(add_key, b"user", b"cordon-test", b"x", ctypes.c_long(1), process_keyring) < 0:
        pytest.skip("this host has no keyrings")
    assert "cordon-test" in Path("/proc/keys").read_text() and box.sh("cat /proc/keys") == ""


def test_init_survives_its_workload(cordon):
    box = cordon.create(None, "box", "--profile", "debug")
    keeper = box.keeper()
    box.sh("for s in $(seq 1 64); do kill -$s 1 2>/dev/null || :; done; kill -KILL -1 || :")
    for attack in ("cat /proc/1/mem", "ls /proc/1/fd", "cat /proc/1/environ", "strace -p 1", "echo 1000 >/proc/1/oom_score_adj"):
        assert box("sh", "-c", attack, code=None).returncode != 0, attack
    assert box.sh("ls /proc/self/fd/0; echo 1000 >/proc/self/oom_score_adj") and box.keeper() == keeper


def test_the_hosts_loopback_and_abstract_sockets_are_not_the_sandboxs(box):
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(socket.AF_UNIX) as abstract:
        abstract.bind("\0cordon-test")
        abstract.listen()
        assert box.python("""
            import socket, sys
            own = socket.create_server(("127.0.0.1", 0))
            print(socket.socket().connect_ex(own.getsockname()),
                  socket.socket().connect_ex(("127.0.0.1", int(sys.argv[1]))),
                  socket.socket(socket.AF_UNIX).connect_ex("\\0cordon-test"))
        """, tcp.getsockname()[1]).split() == ["0", str(errno.ECONNREFUSED), str(errno.ECONNREFUSED)]


def test_sandboxes_do_not_see_each_other(cordon, box):
    box.sh("touch /workspace/mine /tmp/mine /dev/shm/mine ~/mine")
    find = "find /workspace /tmp /dev/shm /home -name mine | wc -l"
    assert (box.sh(find), cordon.create(None, "other").sh(find)) == ("4\n", "0\n")


@pytest.mark.parametrize("helper", ["init", "egress"])
def test_helper_that_cannot_notice_still_dies_with_its_keeper(cordon, box, helper):
    box.sh("curl -s http://api.test")
    keeper, pid = box.keeper(), box.child_of_keeper(helper)
    os.kill(pid, signal.SIGSTOP)
    eventually(lambda: state_of(pid) == "T")
    os.kill(keeper, signal.SIGKILL)
    eventually(helpers_are_gone)
