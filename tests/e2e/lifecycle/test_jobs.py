"""exec --detach, and the job commands."""

import os
import signal

from harness import eventually, running

KEPT = 1 << 20


def jobs(cordon):
    return cordon.json("job", "list", "box")["jobs"]


def test_job_outlasts_its_caller_and_keeps_its_output_and_code(cordon, box):
    job = box.detach("cat; echo out; echo err >&2; until [ -e go ]; do sleep 0.02; done; exit 7")
    eventually(lambda: cordon("job", "output", "box", job).stderr == "err\n")
    assert job == "1" and [(j["id"], j["status"], j["argv"][0]) for j in jobs(cordon)] == [(1, "running", "sh")]
    assert "still running" in cordon("job", "wait", "box", "--timeout", "50ms", code=124).stderr
    box("touch", "go")
    result = cordon.json("job", "wait", "box", job, code=7)
    assert (result["stdout"], result["stderr"], result["truncated"], result["status"]) == ("out\n", "err\n", False, "exited")
    cordon("stop", "box")
    assert cordon("job", "output", "box").stdout == "out\n" and box.status() == "stopped"
    assert box.logs(job=1, event="ended")[0]["exit_code"] == 7
    assert cordon.json("exec", "box", "--detach", "--", "true") == {"sandbox": "box", "id": 2}


def test_output_is_bounded_to_its_last_part(cordon, box):
    cordon("job", "wait", "box", box.detach(f"head -c {KEPT} /dev/zero | tr '\\0' x"))
    whole = cordon.json("job", "output", "box")
    assert (len(whole["stdout"]), whole["truncated"]) == (KEPT, False)
    cordon("job", "wait", "box", box.detach("seq 2000000"))
    cut = cordon("job", "output", "box")
    assert cut.stdout == "".join(f"{i}\n" for i in range(1, 2000001))[-KEPT:] and "no longer kept" in cut.stderr
    assert (box.folder / "jobs/2/stdout").stat().st_size < 1.1 * KEPT


def test_following_prints_as_it_comes_and_ends_with_the_job(cordon, box):
    box.detach("echo one; until [ -e go ]; do sleep 0.02; done; echo two")
    follower = cordon.spawn("job", "output", "box", "--follow")
    assert follower.stdout.readline() == b"one\n"
    assert "someone is waiting" in cordon("pause", "box", code=1).stderr
    box("touch", "go")
    assert follower.stdout.read() == b"two\n" and follower.wait() == 0


def test_signals_reach_the_group_and_kill_the_whole_tree(cordon, box):
    box.detach("trap 'exit 3' TERM; touch up; sleep 950 & wait")
    eventually(lambda: running("sleep", "950"))
    assert "not a signal" in cordon("job", "signal", "box", "1", "NOPE", code=2).stderr
    cordon("job", "signal", "box")
    cordon("job", "wait", "box", code=3)
    assert "has ended" in cordon("job", "signal", "box", "1", code=1).stderr
    box.detach("setsid sleep 951 & sleep 952")
    eventually(lambda: running("sleep", "951"))
    cordon("job", "signal", "box", "2", "--signal", "sigkill")
    cordon("job", "wait", "box", "2", code=137)
    assert not running("sleep", "951")


def test_job_says_why_it_ended(cordon, box):
    assert "has no jobs" in cordon("job", "output", "box", code=1).stderr
    cordon("exec", "box", "-d", "--", "no-such-program")
    assert "was not found" in cordon("job", "wait", "box", code=127).stderr
    assert "timed out" in cordon("job", "wait", "box", box.detach("sleep 953", "--timeout", "50ms"), code=124).stderr
    assert "cordon policy allow box denied.test" in cordon("job", "wait", "box", box.detach("curl -f http://denied.test"), code=22).stderr
    assert "has no job '../..'" in cordon("job", "output", "box", "../..", code=1).stderr
    box.detach("sleep 954")
    cordon("stop", "box")
    assert "was stopped" in cordon("job", "wait", "box", code=137).stderr


def test_job_of_a_killed_keeper_is_lost_but_its_output_is_not(cordon, box):
    box.detach("echo before; sleep 955")
    eventually(lambda: cordon("job", "output", "box").stdout)
    os.kill(box.keeper(), signal.SIGKILL)
    assert "was lost" in cordon("job", "wait", "box", code=125).stderr
    assert box.detach("true") == "2" and jobs(cordon)[0]["status"] == "lost"
    assert cordon("job", "output", "box", "1").stdout == "before\n"


def test_only_so_many_jobs_run_and_only_so_many_are_remembered(cordon, box):
    assert cordon.shell("for i in $(seq 64); do cordon exec box -d -- sleep 956 || exit; done").returncode == 0
    assert "64 jobs running" in cordon("exec", "box", "-d", "--", "true", code=125).stderr
    cordon("stop", "box")
    box.detach("sleep 957")
    cordon.shell("for i in $(seq 102); do cordon exec box -d -- true; done")
    cordon("job", "wait", "box")
    assert [job["id"] for job in jobs(cordon)][0] == 65 and len(jobs(cordon)) in (101, 102)
