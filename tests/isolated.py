"""isolated.py [--data FOLDER] BUILD PYTHON-ARGUMENTS...

Runs the tests or the benchmarks against a copy of BUILD, as an unprivileged user, in network, mount
and PID namespaces of their own: they can reach nothing but what they start, and leave nothing
running. Under root, the tests marked `root` then get a pass of their own.

Inside, BUILD is /tmp/prefix, FOLDER is /tmp/data, and what 'make released' has built is /tmp/released.
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent
USER = 54321
NO_TESTS_SELECTED = 5
FILES = {
    "/etc/resolv.conf": "nameserver 127.0.0.1\noptions timeout:1 attempts:1\nsearch search.test\n",
    "/etc/hosts": "127.0.0.1 localhost\n::1 localhost\n",
    "/etc/passwd": Path("/etc/passwd").read_text() + f"tester:x:{USER}:{USER}::/tmp:/bin/sh\n",
}


def run(command):
    subprocess.run(command.split(), check=True)


def as_shell_status(code):
    """Python gives a death by signal N as -N."""
    return 128 - code if code < 0 else code


def stage(build, data, folder):
    """The checkout may be in a home that the test user cannot enter."""
    left_out = {SOURCE: [".git", "build"], SOURCE / "tests/node": [] if shutil.which("node") else ["node_modules"]}
    shutil.copytree(SOURCE, folder / "source", ignore=lambda at, names: left_out.get(Path(at), []))
    built = build.parent if build.name == "sanitized" else build
    for part in ("bin", "libexec"):
        shutil.copytree(build / part, folder / "prefix" / part)
        if (built / "released/build").exists():
            shutil.copytree(built / "released/build" / part, folder / "released" / part)
    if data:
        shutil.copytree(data, folder / "data", symlinks=True)
    subprocess.run(["chmod", "-R", "a+rX", folder], check=True)
    folder.chmod(0o1777)


def hide_cgroups():
    """Empty folders stay, because runc goes without a cgroup that is read-only, but not one that is missing."""
    folders = [path for path in Path("/sys/fs/cgroup").iterdir() if path.is_mount()]
    run("mount -t tmpfs -o mode=755 none /sys/fs/cgroup")
    for path in folders:
        path.mkdir()
    run("mount -o remount,bind,ro /sys/fs/cgroup")


def set_up_namespaces(folder):
    run("ip link set lo up")
    Path("/proc/sys/net/ipv4/ip_unprivileged_port_start").write_text("0")  # this namespace's own
    subprocess.run(["mount", "--bind", folder, "/tmp"], check=True)
    if "CORDON_TEST_CGROUP" not in os.environ:  # set in the virtual machine, whose cgroups are the tests' own
        hide_cgroups()
    for path, text in FILES.items():
        copy = Path("/tmp") / Path(path).name
        copy.write_text(text)
        copy.chmod(0o644)
        run(f"mount --bind {copy} {path}")


def start_target():
    target = subprocess.Popen(["unshare", "--net", sys.executable, "/tmp/source/tests/target.py"], stdout=subprocess.PIPE)
    target.stdout.readline()
    run(f"ip link add near type veth peer name far netns {target.pid}")
    run("ip address add 192.0.2.10/24 dev near")
    run("ip link set near up")
    for command in ("address add 192.0.2.20/24 dev far", "address add 192.0.2.21/24 dev far", "link set far up"):
        run(f"nsenter --target {target.pid} --net ip {command}")


def run_as_init(command, environment):
    """As PID 1, reaps the keepers that their clients leave behind."""
    child = subprocess.Popen(command, env=environment, cwd="/tmp/source")
    while True:
        pid, status = os.wait()
        if pid == child.pid:
            return as_shell_status(os.waitstatus_to_exitcode(status))


def inside(folder, is_root, arguments):
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    set_up_namespaces(folder)
    start_target()
    environment = {
        "PATH": "/tmp/prefix/bin:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin",
        "HOME": "/tmp",
        "LANG": "C.UTF-8",
        "PYTHONDONTWRITEBYTECODE": "1",
        **{name: value for name, value in os.environ.items() if name == "CORDON_TEST_CGROUP"},
    }
    drop = ["setpriv", "--inh-caps=-all", "--ambient-caps=-all"]
    command = [sys.executable, *arguments]
    if not is_root:
        return run_as_init(drop + command, environment)
    drop += [f"--reuid={USER}", f"--regid={USER}", "--clear-groups"]
    if "pytest" not in arguments:
        return run_as_init(drop + command, environment)
    codes = [
        run_as_init(drop + command + ["-m", "not root"], environment),
        run_as_init(command + ["-m", "root"], environment),
    ]
    return max((code for code in codes if code != NO_TESTS_SELECTED), default=NO_TESTS_SELECTED)


def main():
    if sys.argv[1] == "--inside":
        return inside(sys.argv[2], sys.argv[3] == "0", sys.argv[4:])
    data, (build, *arguments) = (sys.argv[2], sys.argv[3:]) if sys.argv[1] == "--data" else (None, sys.argv[1:])
    for number in (signal.SIGHUP, signal.SIGTERM):  # so that the run ends too, and its copy is removed
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    folder = Path(tempfile.mkdtemp(prefix="cordon-test-", dir="/var/tmp"))
    unshare = ["unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
    if os.geteuid() != 0:
        unshare += ["--map-current-user", "--keep-caps"]
    try:
        stage(Path(build), data, folder)
        script = [sys.executable, __file__, "--inside", folder, str(os.geteuid())]
        return as_shell_status(subprocess.run(unshare + script + arguments).returncode)
    finally:
        subprocess.run(["chmod", "-R", "u+rwX", folder])
        subprocess.run(["rm", "-rf", folder])


if __name__ == "__main__":
    sys.exit(main())
