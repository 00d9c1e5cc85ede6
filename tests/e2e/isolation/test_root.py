"""Started by root, the workload has none of root's power."""

import os
import subprocess
from pathlib import Path

import pytest
from harness import eventually, running

pytestmark = pytest.mark.root


def uid_of(pid):
    return int(Path(f"/proc/{pid}/status").read_text().split("Uid:")[1].split()[0])


def test_workload_and_egress_run_as_an_id_that_owns_nothing(cordon, origin):
    box = cordon.create(origin.policy())
    box.sh(f"curl -sf {origin.url}; sleep 971 &")
    (pid,) = eventually(lambda: running("sleep", "971"))
    assert uid_of(pid) == uid_of(box.child_of_keeper("egress")) == cordon.json("get", "box")["enforced"]["host_uid"] != 0
    assert box.sh("id; echo x >/dev/stdout") == "uid=1000(sandbox) gid=1000(sandbox) groups=1000(sandbox)\nx\n"
    box("cat", "/proc/timer_list", "/proc/vmallocinfo", "/proc/slabinfo", code=1)
    box("test", "-w", "/proc/sys/kernel/core_pattern", code=1)


@pytest.mark.parametrize("owner", [0, 4242])
def test_files_written_to_a_shared_folder_belong_to_its_owner(cordon, owner):
    shared = cordon.home / "shared"
    shared.mkdir(0o700)
    os.chown(shared, owner, owner)
    box = cordon.create("[filesystem]\nwrite = shared")
    box.sh(f"cp /bin/true {shared}/program")
    box("chmod", "u+s", shared / "program", code=1)
    status = (shared / "program").stat()
    assert (status.st_uid, status.st_gid, status.st_mode & 0o7000) == (owner, owner, 0)


def test_roots_own_files_stay_closed_in_a_public_folder_and_open_in_a_private_one(cordon):
    public, closed = cordon.file("public/open", "open"), cordon.file("public/closed", "", 0o600)
    private = cordon.file("private/file", "granted", 0o600)
    private.parent.chmod(0o700)
    box = cordon.create("[filesystem]\nread = public\nread = private")
    assert box("cat", public, private).stdout == "opengranted"
    box("cat", closed, code=1)


def test_masks_do_not_leak_onto_a_shared_mount_of_the_host(cordon):
    secret = cordon.file("shared/keys/id", "secret")
    subprocess.run(["mount", "--bind", "--make-shared", secret.parents[1], secret.parents[1]], check=True)
    try:
        box = cordon.create("[filesystem]\nwrite = shared\nhide = shared/keys")
        box("cat", secret, code=1)
        assert secret.read_text() == "secret"
    finally:
        subprocess.run(["umount", "-l", secret.parents[1]], check=True)


def test_copies_belong_to_whoever_receives_them(cordon, box):
    cordon("copy", cordon.file("file", "x", 0o600), "box:")
    assert box.sh("stat -c %U file") == "sandbox\n"
    cordon("copy", "box:file", "back")
    assert (cordon.home / "back").stat().st_uid == 0


def test_doctor_passes_for_root(cordon):
    assert cordon("doctor", "check").stdout.count("failed") == 0


@pytest.mark.parametrize("inner_id", [0, 1000])
def test_namespace_with_one_id_is_refused_if_that_is_the_hosts_root(cordon, inner_id):
    if not os.access("/proc/sys/kernel/core_pattern", os.W_OK):
        pytest.skip("the tests' root is not the host's")
    unshared = f"unshare --map-user={inner_id} --map-group={inner_id} cordon"
    run = f"{unshared} run -- sh -c 'id -u; find /proc/sys/kernel/core_pattern -writable'"
    refused = cordon.shell(run)
    assert (refused.stdout, refused.returncode) == ("", 125) and "the host's root" in refused.stderr
    assert "the host's root" in cordon.shell(f"{unshared} doctor check").stdout
    cordon.home.chmod(0o755)
    ordinary = "install -do 4242 -g 4242 user; HOME=$PWD/user setpriv --reuid=4242 --regid=4242 --clear-groups"
    assert cordon.shell(f"{ordinary} {run}").stdout == "1000\n"
