"""What ordinary programs expect of a system is there, and what is not gets a hint that names the cause."""

import errno
import os
import re
import shutil
from pathlib import Path

import pytest

CHROMIUM = Path("/usr/lib/chromium/chromium")


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def test_shared_repository_is_made_in_the_workspace(box):
    assert box.sh("mkdir d; chmod g+s d; git init -q --shared r; stat -c %A d r/.git").count("s") == 2


def test_set_group_id_bit_outlives_a_write_which_is_why_openat2_is_refused_beside_the_host(box):
    assert box.python("""
        import ctypes, os, struct
        fd = ctypes.CDLL(None).syscall(437, -100, b"f", struct.pack("3Q", os.O_CREAT | os.O_WRONLY, 0o2644, 0), 24)
        os.write(fd, b"program")
        print(oct(os.fstat(fd).st_mode))""") == "0o102644\n"


def test_set_id_bit_stays_behind_when_a_change_is_applied_or_copied(cordon):
    folder = cordon.file("app/file", "").parent
    cordon.create(None, "box", "--project", folder).sh("touch new; chmod 6755 new file")
    cordon("apply", "box")
    cordon("download", "box", "new", "out")
    assert [path.stat().st_mode & 0o7100 for path in (folder / "new", folder / "file", cordon.home / "out")] == [0o100] * 3


def test_server_listens_on_a_low_port(box):
    assert box.python("""
        import socket
        server = socket.create_server(("127.0.0.1", 80))
        socket.create_connection(("127.0.0.1", 80)).sendall(b"hello")
        print(server.accept()[0].recv(9).decode())
        try:
            socket.create_server(("::1", 4), family=socket.AF_INET6)
        except OSError as error:
            print(error.errno)""").split() == ["hello", str(errno.EACCES)]


@needs("ping")
def test_ping_reaches_the_sandbox_itself_and_nothing_answers_for_another_host(box):
    for own in ("127.0.0.1", "::1", "box", "198.18.0.1"):
        assert "1 received" in box("ping", "-c1", own).stdout
    for other in (["192.0.2.20"], ["a.test"], ["-I", "127.0.0.1", "192.0.2.20"]):
        assert "1 received" not in box("ping", "-c1", "-W0.1", *other, code=1).stdout
    assert "unreachable" in box("python3", "-c", "from socket import *; socket(2, 2, 1).sendto(b'\\10' + bytes(7), ('192.0.2.20', 0))", code=1).stderr


def test_connect_is_brokered_at_each_usual_size_of_address_and_a_unix_socket_works_at_every_size(box):
    assert box.python("""
        import ctypes, socket, struct
        libc = ctypes.CDLL(None, use_errno=True)
        for size in (16, 28, 112, 128):
            with socket.socket() as client:
                libc.connect(client.fileno(), struct.pack("=H2s4s120x", 2, b"\\0\\26", socket.inet_aton("192.0.2.99")), size)
                print(ctypes.get_errno())
        for size in range(1, 108):
            with socket.create_server("\\0" + "x" * size, family=socket.AF_UNIX) as server, socket.socket(socket.AF_UNIX) as client:
                client.connect(server.getsockname())""").split() == [str(errno.EACCES)] * 4


def test_machine_id_is_the_sandboxs_own_and_lasts(cordon, box):
    first = box.sh("cat /var/lib/dbus/machine-id")
    cordon("stop", "box")
    assert re.fullmatch("[0-9a-f]{32}\n", first) and box.sh("cat /etc/machine-id") == first
    assert first not in (cordon("run", "--", "cat", "/etc/machine-id").stdout, cordon.shell("cat /etc/machine-id").stdout)


@pytest.mark.parametrize("command", [
    "touch /var/run/postgresql/.s.PGSQL.5432.lock /var/lock/a",
    pytest.param("dbus-uuidgen --get", marks=needs("dbus-uuidgen")),
    pytest.param("dpkg -s libc6 && dpkg-vendor --query vendor", marks=needs("dpkg-vendor")),
    pytest.param("testssl -V AES128-SHA", marks=needs("testssl")),
])
def test_program_finds_its_files_outside_usr(box, command):
    assert box("sh", "-c", command).stderr == ""


@needs("npm")
def test_global_npm_package_installs_in_the_home_and_is_on_the_path(box):
    box.write("tool/package.json", '{"name": "tool", "version": "1.0.0", "bin": "run"}')
    box.write("tool/run", "#!/bin/sh\necho works\n")
    assert box.sh("npm install -g --silent --offline ./tool; command -v tool; tool") == "/home/sandbox/.local/bin/tool\nworks\n"


@needs("javac")
def test_runtimes_see_the_memory_limit(cordon):
    box = cordon.create(None, "box", "--memory", "256M")
    box.write("Garbage.java", """
        public class Garbage {
            static byte[][] kept = new byte[40 * 16][];
            public static void main(String[] arguments) {
                for (int i = 0; i < 40000; i++) kept[i % kept.length] = new byte[65536];
                System.out.println(Runtime.getRuntime().maxMemory() < 256 << 20);
            }
        }""")
    assert box("java", "Garbage.java").stdout == "true\n"
    assert box("node", "-p", "process.constrainedMemory()").stdout == f"{256 << 20}\n"
    assert cordon("run", "--", "sh", "-c", "echo $JAVA_TOOL_OPTIONS; ls /sys").stdout == "\ndevices\n"


@pytest.mark.skipif(not CHROMIUM.exists(), reason="Debian's Chromium is not installed")
def test_chromium_starts_without_its_launcher(box):
    assert "<p>42</p>" in box(CHROMIUM, "--headless", "--dump-dom", "data:text/html,<p>42").stdout


def test_file_that_the_host_replaces_is_told_of_and_a_restart_shows_the_new_one(cordon):
    settings = cordon.file("settings", "old")
    box = cordon.create(f"[filesystem]\nread = {settings}\n")
    settings.write_text("edited in place")
    assert (box("cat", settings).stdout, box("true").stderr) == ("edited in place", "")
    os.rename(cordon.file("new", "new"), settings)
    assert f"the host has replaced '{settings}'" in box("cat", settings).stderr
    assert box("true").stderr == "" and "has replaced" in box("false", code=1).stderr
    cordon("stop", "box")
    assert (box("cat", settings).stdout, box("false", code=1).stderr) == ("new", "")


@pytest.mark.parametrize("script, hint", [
    pytest.param("bwrap --bind / / true", "tried to make a namespace", marks=needs("bwrap")),
    ("unshare -r true", "tried to make a namespace"),
    ("echo 'int main() {}' | gcc -fsanitize=leak -xc - && ./a.out", "'ptrace = yes'"),
    ("mkdir -p d && chmod g+s d", "set-group-id bit"),
    ("cd /tmp && DEBIAN_FRONTEND=noninteractive apt-get install -y jq", "--from an image"),
    ("sed -i s/a/b/ {granted}", "granted as a single file"),
    ("unshare -r true; curl -fsS https://a.test", "denied: "),
    ("curl -s https://a.test; unshare -r true", "tried to make a namespace"),
    ("curl -s https://a.test/1; curl -s https://b.test/2; curl -s https://telemetry.test; false", "names b.test:443"),
])
def test_one_line_names_the_cause_of_a_failure(cordon, script, hint):
    granted = cordon.file("granted", "a")
    box = cordon.create(f"[filesystem]\nwrite = {granted}\n")
    script = script.replace("{granted}", str(granted))
    if "telemetry" in script:  # a host that the command line names would count as the cause
        box.write("script", script)
        script = "sh script"
    (line,) = [line for line in box("sh", "-c", script, code=None).stderr.splitlines() if line.startswith("cordon: ")]
    assert hint in line and hint in cordon("job", "wait", "box", box.detach(script), code=None).stderr
    assert "cordon: " not in box("sh", "-c", f"({script}); true").stderr


def test_failure_that_is_not_the_sandboxs_gets_no_hint(cordon, box):
    assert box("sh", "-c", "echo apt >/dev/null; dpkg -s none 2>/dev/null; exit 3", code=3).stderr == ""
    assert "hint" not in cordon.json("exec", "box", "--", "false", code=None)
    assert "namespace" in cordon.json("exec", "box", "--", "unshare", "-r", code=None)["hint"]
