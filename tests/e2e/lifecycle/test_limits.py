"""Memory, processes, CPU and disk. With a cgroup, as under 'make test-vm', the same tests meet the kernel's form."""

import os
import re
import time
from pathlib import Path

import pytest
from harness import eventually, helpers, running

HAS_CGROUP = Path("/sys/fs/cgroup/cgroup.controllers").exists()
HOLD = "import sys, time; held = b'x' * (int(sys.argv[1]) << 20); time.sleep(float(sys.argv[2]))"
FORKS = """
import os, sys, time
for made in range(int(sys.argv[1])):
    if os.fork() == 0:
        time.sleep(30)
        os._exit(0)
"""


def test_get_names_each_limit_and_its_form(cordon):
    cordon.create("[limits]\nprocesses = 50\ndisk = 1.5G", "box", "--memory", "256MiB", "--cpu", "0.5")
    got = cordon.json("get", "box")
    forms = ["cgroup"] * 4 if HAS_CGROUP else ["watch", "rlimit", "affinity", "signals"]
    assert got["limits"] == {"memory": {"value": 256 << 20, "by": forms[0]}, "processes": {"value": 50, "by": forms[1]},
                             "cpu": {"value": 0.5 if HAS_CGROUP else 1, "by": forms[2]}, "disk": {"value": 3 << 29, "by": "watch"}}
    assert got["pause_by"] == forms[3] and "memory        256.0 MiB, " in cordon("get", "box").stdout
    cordon("stop", "box")
    assert cordon.json("get", "box")["limits"] == got["limits"]


@pytest.mark.parametrize("profile", ["coder", "debug", "security", "test"])
def test_profiles_bound_processes(cordon, profile):
    assert cordon.json("get", f"{profile}-sandbox")["limits"]["processes"]["value"] == 2048


def test_options_outlast_a_new_policy_unless_it_or_reset_says_otherwise(cordon):
    cordon.create(None, "box", "--memory", "256M", "--disk", "1G")

    def after(*options):
        cordon("policy", "set", "box", *options)
        cordon("stop", "box")
        return {key: limit["value"] >> 20 for key, limit in cordon.json("get", "box")["limits"].items() if key != "processes"}

    assert after("--profile", "test") == {"memory": 256, "disk": 1024}
    assert after("--policy", cordon.file("p.ini", "[limits]\ndisk = 2G"), "--memory", "1G") == {"memory": 1024, "disk": 2048}
    assert after("--disk", "3G") == {"memory": 1024, "disk": 3072}
    assert after("--profile", "test", "--reset") == {}


def test_memory_limit_ends_the_greedy_process_and_says_so(cordon):
    box = cordon.create(None, "box", "--memory", "96M")
    box.sh("sleep 940 &")
    box("python3", "-c", HOLD, 30, 0.3)
    result = cordon.json("exec", "box", "--", "python3", "-c", HOLD, 200, 30, code=137)
    assert result["limit"] == "memory" and running("sleep", "940") and box.logs(limit="memory")
    assert "memory limit of 96.0 MiB" in box("python3", "-c", HOLD, 200, 30, code=137).stderr
    assert box("false", code=1).stderr == ""
    assert "memory limit" in cordon("job", "wait", "box", box.detach(f'exec python3 -c "{HOLD}" 200 30'), code=137).stderr


def test_shared_pages_count_once_and_reserved_ones_not_at_all(cordon):
    box = cordon.create(None, "box", "--memory", "96M")
    box.python("""
        import mmap, os, time
        reserved, held = mmap.mmap(-1, 1 << 30, mmap.MAP_PRIVATE), b'x' * (40 << 20)
        children = [os.fork() or time.sleep(0.4) or os._exit(0) for _ in range(5)]
        assert all(os.waitpid(child, 0)[1] == 0 for child in children)""")


@pytest.mark.parametrize("hoard", [
    "[os.fork() for _ in range(3)]; held = b'x' * (30 << 20)",
    "fd = os.memfd_create('hoard'); [os.write(fd, bytes(1 << 20)) for _ in range(200)]",
    "held = mmap.mmap(-1, 200 << 20); [held.write(bytes(1 << 20)) for _ in range(200)]",
    "open('/dev/shm/hoard', 'wb').write(bytes(60 << 20))",
])
def test_memory_counts_wherever_it_is_put(cordon, hoard):
    cordon.create(None, "box", "--memory", "96M")
    script = f"import mmap, os, time\n{hoard}\ntime.sleep(2); exit(1)"
    assert cordon.json("exec", "box", "--", "python3", "-c", script, code=None)["limit"] == "memory"


@pytest.mark.skipif(HAS_CGROUP, reason="with a cgroup, the keeper does not watch memory")
def test_sandbox_that_sleeps_is_polled_seldom_until_it_wakes(cordon):
    box = cordon.create(None, "box", "--memory", "96M")
    job = box.detach(f'mkfifo alarm; read line <alarm; until test -e go; do :; done; python3 -c "{HOLD}" 200 30')
    [keeper] = helpers("keeper")

    def reads_in_a_second():
        def reads():
            return int(re.search(r"syscr: (\d+)", Path(f"/proc/{keeper}/io").read_text())[1])

        before, _, after = reads(), time.sleep(1), reads()
        return after - before

    eventually(lambda: 0 < reads_in_a_second() < 40)  # one poll takes several, and a sandbox that runs gets 40 polls
    box.sh("echo >alarm")
    eventually(lambda: reads_in_a_second() > 60)
    box.sh("touch go")
    assert "memory limit" in cordon("job", "wait", "box", job, code=137).stderr


def test_process_limit_refuses_the_next_fork_and_says_so(cordon):
    policy = cordon.file("p.ini", "[limits]\nprocesses = 20")
    cordon("run", "--policy", policy, "--", "python3", "-c", FORKS, 19)
    said = cordon("run", "--policy", policy, "--", "python3", "-c", FORKS, 20, code=1).stderr
    assert "Resource temporarily unavailable" in said and "limit of 20 processes" in said
    cordon("run", "--policy", policy, "--", "bash", "-c", "ulimit -u 100; python3 -c \"$0\" 30", FORKS, code=1)


def test_processes_of_one_sandbox_do_not_count_against_another(cordon):
    boxes = [cordon.create("[limits]\nprocesses = 20", name) for name in ("one", "two")]
    for box in boxes:
        box.python(FORKS, 15)


def test_cpu_limit_holds_and_cannot_be_lifted(cordon):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("with one processor there is nothing to limit")
    box = cordon.create(None, "box", "--cpu", "0.5")
    spent = float(box.python("""
        import os, time
        try:
            os.sched_setaffinity(0, range(64))
        except PermissionError:
            pass
        began = time.monotonic()
        for _ in range(2):
            if os.fork() == 0:
                while time.monotonic() < began + 1:
                    pass
                os._exit(0)
        print(sum(sum(os.wait3(0)[2][:2]) for _ in range(2)) / (time.monotonic() - began))"""))
    assert spent < (0.7 if HAS_CGROUP else 1.1)
    assert HAS_CGROUP or box("nproc").stdout == "1\n" and box("taskset", "3", "true", code=1)
    cordon("run", "--", "taskset", "3", "true")


def test_disk_limit_ends_the_writer_and_leaves_room_to_tidy_up(cordon):
    box = cordon.create(None, "box", "--disk", "8M")
    box.sh("head -c 6M /dev/zero >fits; ln fits again; truncate -s 1G sparse; head -c 20M /dev/zero >/tmp/elsewhere")
    writer = "for i in $(seq 300); do head -c 200K /dev/zero >>~/more; sleep 0.02; done"
    assert cordon.json("exec", "box", writer, code=137)["limit"] == "disk"
    assert (box.folder / "home/more").stat().st_size < 30 << 20
    for _ in range(2):
        assert "disk limit of 8.0 MiB" in box("sh", "-c", "echo x >new", code=153).stderr
        assert "disk limit" in cordon("write", "box", "new", "x", code=1).stderr
        cordon("stop", "box")
    assert box("rm", "/home/sandbox/more").stderr == ""
    assert box.sh("echo x >new; cat new") == "x\n"


@pytest.mark.parametrize("script", [
    "fallocate -l 20M big",
    "mkdir closed; exec 3>closed/big; chmod 0 closed; head -c 20M /dev/zero >&3",
    "exec 3>gone; rm gone; head -c 20M /dev/zero >&3; sleep 30",
])
def test_disk_counts_wherever_it_is_put(cordon, script):
    assert cordon.json("run", "--disk", "8M", "--", "sh", "-c", script, code=None)["limit"] == "disk"


@pytest.mark.skipif(not HAS_CGROUP, reason="this machine's cgroups are left alone; 'make test-vm' runs it")
def test_cgroups_go_with_their_keepers_killed_or_not(cordon):
    def made():
        return list(Path("/sys/fs/cgroup").rglob("cordon-sandbox-*"))

    killed, _ = cordon.create(None, "killed"), cordon.create(None, "stopped")
    assert len(made()) == 2 and killed.sh("cat /proc/self/cgroup") == "0::/\n"
    cordon("pause", "killed")
    os.kill(killed.keeper(), 9)
    eventually(lambda: [(path / "cgroup.procs").read_text() for path in made()].count("") == 1)
    cordon("stop", "stopped")
    assert made() == []
