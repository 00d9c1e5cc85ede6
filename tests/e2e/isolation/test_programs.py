"""Ordinary programs work unmodified."""

import io
import tarfile

import pytest


def test_python_pools_and_threads(box):
    box.write("pool.py", """
        import asyncio, multiprocessing
        if __name__ == "__main__":
            with multiprocessing.Pool(2) as pool:
                print(pool.map(abs, [-1, -2]), asyncio.run(asyncio.to_thread(sum, [3, 4])))
    """)
    assert box("python3", "pool.py").stdout == "[1, 2] 7\n"


def test_python_venv(box):
    assert box.sh("python3 -m venv env && env/bin/pip --version").startswith("pip ")


def test_gcc_under_parallel_make(box):
    box.write("Makefile", "all: a b\n\t./a; ./b\n")
    for name in "ab":
        box.write(name + ".c", f'#include <stdio.h>\nint main(void) {{ puts("{name}"); }}')
    assert box.sh("make -s -j2") == "a\nb\n"


def test_git_commit(box):
    assert box.sh("""
        git init -q . && git config --global user.name Tester && git config --global user.email t@example.test
        mkdir old && echo 1 >old/file && git add . && git commit -qm first
        git mv old new && git commit -qm second && git log --format=%s
    """) == "second\nfirst\n"


@pytest.mark.parametrize("script, output", [
    ("node -e 'require(\"fs\").promises.readdir(\"/\").then(d => console.log(d.includes(\"usr\")))'", "true"),
    ("echo 'class A { public static void main(String[] a) { System.out.println("
     "System.getProperty(\"user.home\")); } }' >A.java; java A.java", "/home/sandbox"),
    ("echo 'def test_it(): assert 1' >test_it.py; pytest -q | tail -1 | cut -d' ' -f1,2", "1 passed"),
    ("echo a b | awk '{ print $2 }'", "b"),
    ("whoami; id -u; hostname; pwd", "sandbox\n1000\nbox\n/workspace"),
    ("test $(nproc) -ge 1 && test $(getconf _NPROCESSORS_CONF) -ge 1 && echo counted", "counted"),
    ("cat /proc/self/maps | grep -c stack; :", "1"),
    ("echo new >~/.conf.tmp; mv ~/.conf.tmp ~/.conf; cat ~/.conf", "new"),
    ("mkdir a b; echo x >a/f; python3 -c 'import os; os.rename(\"a/f\", \"b/f\")'; cat b/f", "x"),
    ("echo 'echo ran' >/tmp/s; chmod +x /tmp/s; /tmp/s", "ran"),
    ("python3 -c 'import socket; print(socket.gethostbyname(socket.gethostname()))'", "127.0.1.1"),
])
def test_everyday_tool(box, script, output):
    assert box.sh(script) == output + "\n"


@pytest.mark.parametrize("address", ["/tmp/helper.sock", "/workspace/helper.sock", "@helper"])
def test_program_talks_to_its_own_helper_over_a_unix_socket(box, address):
    assert box.python("""
        import os, socket, sys
        address = sys.argv[1].replace("@", "\\0")
        server = socket.socket(socket.AF_UNIX); server.bind(address); server.listen()
        if os.fork() == 0:
            server.accept()[0].send(b"hello"); os._exit(0)
        client = socket.socket(socket.AF_UNIX); client.connect(address); print(client.recv(9))
    """, address) == "b'hello'\n"


def test_tar_of_another_users_files_unpacks(box):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        member = tarfile.TarInfo("theirs")
        member.uid, member.gid, member.size = 4242, 4242, 2
        tar.addfile(member, io.BytesIO(b"hi"))
    box("tar", "x", input=archive.getvalue(), text=False)
    assert box.sh("cat theirs; stat -c ' %U' theirs") == "hi sandbox\n"


@pytest.mark.parametrize("argv, worked", [
    (["strace", "-e", "trace=exit_group", "true"], "exit_group(0)"),
    (["gdb", "-batch", "-ex", "run", "true"], "exited normally"),
])
def test_debuggers_work_in_debug_and_are_refused_in_coder(cordon, argv, worked):
    debug = cordon("exec", "debug-sandbox", "--", *argv)
    coder = cordon("exec", "coder-sandbox", "--", *argv, code=None)
    assert worked in debug.stdout + debug.stderr
    assert worked not in coder.stdout + coder.stderr and "Operation not permitted" in coder.stderr


@pytest.mark.parametrize("command", [["--", "tool"], ["tool --flag && true"]])
def test_tool_in_the_home_runs_once_granted_and_before_that_the_error_names_the_grant(cordon, command):
    tool = cordon.file(".nvm/v1/bin/tool", "#!/bin/sh\necho from nvm\n", 0o755)
    env = {"PATH": f"{tool.parent}:{cordon.env['PATH']}"}
    assert "--tool tool" in cordon("exec", "coder-sandbox", *command, env=env, code=127).stderr
    cordon("create", "box", "--tool", "tool", env=env)
    assert cordon("exec", "box", *command, env=env).stdout == "from nvm\n"


def test_test_profile_fixes_locale_and_time_zone_and_coder_follows_the_caller(cordon):
    caller = {"TZ": "Asia/Tokyo", "LANG": "de_DE.UTF-8"}
    assert cordon("exec", "test-sandbox", "--", "printenv", "TZ", "LANG", env=caller).stdout == "UTC\nC.UTF-8\n"
    assert cordon("exec", "coder-sandbox", "--", "printenv", "TZ", env=caller).stdout == "Asia/Tokyo\n"
