"""snapshot, restore and fork."""

import os

import pytest
from harness import eventually, running, tree_of

ODD = """
    mkdir -p closed/in empty; echo secret >closed/in/file; chmod 0 closed/in/file closed; echo home >~/file
    echo one >a; ln a b; ln -s nowhere link; mkfifo pipe; truncate -s 1G sparse; echo end >>sparse; touch -d 2001-02-03 a
    python3 -c 'import os, socket; os.setxattr("a", "user.note", b"kept"); socket.socket(socket.AF_UNIX).bind("socket")'
"""
LOOK = """
    stat -c '%n %A %h %s %Y' a b link pipe closed; du -k sparse; tail -c4 sparse; cat ~/file; ls -d empty
    python3 -c 'import os; print(os.getxattr("a", "user.note"))'; chmod -R u+rX closed; cat closed/in/file
"""


def tags(cordon):
    return [snapshot["tag"] for snapshot in cordon.json("snapshot", "list", "box")["snapshots"]]


@pytest.mark.parametrize("who", ["user", pytest.param("root", marks=pytest.mark.root)])
def test_restore_and_fork_bring_back_everything_as_it_was(cordon, box, who):
    box.sh(ODD)
    cordon("snapshot", "box", "odd"), cordon("fork", "box", "twin")
    looked = box.sh(LOOK)
    assert cordon("exec", "twin", LOOK).stdout == looked
    for _ in range(2):
        box.sh("sleep 930 & chmod -R u+w closed; rm -r * ~/file; touch later; chmod 0 . ~")
        cordon("restore", "box", "odd")
        assert box.status() == "running" and not running("sleep", "930")
        assert box.sh(LOOK + "test ! -e later; touch new ~/new") == looked


def test_snapshots_are_listed_named_and_deleted(cordon, box):
    box.sh("printf 12345 >file")
    assert cordon("snapshot", "box").stdout == "snap-1\n"
    cordon("stop", "box")
    made = cordon.json("snapshot", "box", "A.1")
    assert (made["files"], made["bytes"]) == (1, 5) and cordon("snapshot", "box").stdout == "snap-2\n"
    assert "already has a snapshot" in cordon("snapshot", "box", "A.1", code=1).stderr
    cordon("snapshot", "box", "x" * 63)
    for bad in ("../up", ".", "x" * 64):
        assert "is not a tag" in cordon("snapshot", "box", bad, code=1).stderr
    cordon("snapshot", "delete", "box", "x" * 63), cordon("snapshot", "delete", "box", "snap-1")
    assert tags(cordon) == ["A.1", "snap-2"]
    assert "has no snapshot 'snap-1'" in cordon("restore", "box", "snap-1", code=1).stderr
    cordon("restore", "box", "A.1")
    assert box.status() == "stopped" and "Keep a copy" in cordon("snapshot", "--help").stdout


def test_snapshot_is_of_one_moment_though_the_sandbox_runs(cordon, box):
    box.sh("for i in $(seq 300); do echo 0 >$i; done")
    writer = box.spawn("python3", "-c", """
import itertools, os
for round in itertools.takewhile(lambda _: not os.path.exists('/tmp/stop'), itertools.count(1)):
    for i in range(1, 301):
        with open(str(i), 'r+') as file: file.write(f'{round}\\n')""")
    eventually(lambda: (box.workspace / "300").read_text() != "0\n")
    for tag in "abc":
        cordon("snapshot", "box", tag)
        rounds = [int((box.folder / f"snapshots/{tag}/workspace/{i}").read_text()) for i in range(1, 301)]
        assert rounds == sorted(rounds, reverse=True) and rounds[0] - rounds[-1] <= 1
    box("touch", "/tmp/stop")
    assert writer.wait() == 0


def test_paused_sandbox_stays_paused(cordon, box):
    cordon("pause", "box"), cordon("snapshot", "box"), cordon("fork", "box", "twin")
    assert box.status() == "paused"


def test_fork_has_the_policy_and_project_and_then_goes_its_own_way(cordon):
    cordon.file("project/file", "first\n")
    box = cordon.create("[environment]\nset = A=1", "box", "--project", "project", "--env", "B=2", "--agent", "ada", "--disk", "1G")
    box.sh("echo second >>file")
    cordon("snapshot", "box")
    twin = cordon.json("fork", "box", "twin")
    assert (twin["status"], twin["agent"], twin["limits"]["disk"]["value"]) == ("running", "ada", 1 << 30)
    assert cordon("exec", "twin", "echo third >>file; echo $A$B; hostname").stdout == "12\ntwin\n"
    assert box.sh("cat file") == "first\nsecond\n" and cordon.json("snapshots", "twin") == {"snapshots": []}
    assert "already exists" in cordon("fork", "box", "twin", code=1).stderr
    cordon("delete", "box"), cordon("apply", "twin")
    assert (cordon.home / "project/file").read_text() == "first\nsecond\nthird\n"


def test_restoring_to_before_an_apply_shows_the_way_back(cordon):
    cordon.file("project/file", "first\n")
    box = cordon.create(None, "box", "--project", "project")
    cordon("snapshot", "box", "start")
    box.sh("echo second >>file")
    cordon("apply", "box"), cordon("restore", "box", "start")
    assert cordon("diff", "box", "--patch").stdout.endswith(" first\n-second\n")


def test_tree_past_the_depth_limit_is_refused_and_one_at_it_is_not(cordon, box):
    box.python("import os\nfor _ in range(999): os.mkdir('d'); os.chdir('d')\nopen('f', 'w')")
    cordon("snapshot", "box", "edge")
    box.python("import os\nfor _ in range(999): os.chdir('d')\nos.mkdir('d')")
    assert "over 1000 folders deep" in cordon("snapshot", "box", "past", code=1).stderr and tags(cordon) == ["edge"]


def test_restore_killed_between_two_parts_is_finished_at_the_next_start(cordon, box):
    box.sh("echo new | tee file >~/file")
    cordon("stop", "box")
    for part in ("workspace", "home"):
        cordon.file(f"{box.folder}/restoring/{part}/file", "old\n")
    os.rename(box.workspace, box.folder / "restoring/old-workspace")
    assert box.sh("cat file ~/file") == "old\nold\n" and not (box.folder / "restoring").exists()


@pytest.mark.root
def test_full_disk_fails_each_of_them_and_loses_nothing(cordon, small_disk):
    leave = small_disk(cordon.state)
    box = cordon.create()
    box.sh("head -c 1M /dev/urandom >file")
    cordon("snapshot", "box", "first")
    box.sh("echo later >later")
    before = tree_of(box.workspace)
    for room in (500 << 10, 0):
        leave(room)
        for words in (["snapshot", "box", "second"], ["restore", "box", "first"], ["fork", "box", "twin"]):
            assert "No space left" in cordon(*words, code=1).stderr
        cordon("pause", "box")
        assert box.sh("cat later") == "later\n" and tree_of(box.workspace) == before and tags(cordon) == ["first"]
    leave(3 << 20)
    cordon("restore", "box", "first")
    leave(0)
    cordon("delete", "box")
    assert [row["status"] for row in cordon.json("usage")["usage"]] == ["deleted"]
