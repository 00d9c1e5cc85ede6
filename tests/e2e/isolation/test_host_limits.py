"""A limit of the host's that is met is named. Those here belong to a namespace or a process; tests/vm has the rest."""

import re

import pytest


@pytest.mark.parametrize("kind", ["user", "mnt", "pid", "net", "ipc", "uts", "cgroup"])
def test_the_kind_of_namespace_that_has_run_out_is_named(cordon, kind):
    setting = f"user/max_{kind}_namespaces"
    result = cordon.shell(f"unshare -r sh -c 'cordon run -- echo before; echo 0 >/proc/sys/{setting}; cordon run -- echo after'")
    assert result.stdout == "before\n" and re.findall(r"user.max_\w+", result.stderr) == [setting.replace("/", ".")]


def test_mounts_that_count_as_namespaces_name_their_limit(cordon):
    result = cordon.shell("unshare -r sh -c 'echo 2 >/proc/sys/user/max_mnt_namespaces; cordon run -- echo ran'")
    assert result.stdout == "" and "user.max_mnt_namespaces" in result.stderr


def test_inotify_limit_is_named(cordon):
    cordon.file("repo/.git/config", "")
    run = "cordon run --mount repo -- echo"
    result = cordon.shell(f"unshare -r sh -c '{run} before; echo 0 >/proc/sys/user/max_inotify_instances; {run} after'")
    assert result.stdout == "before\n" and "max_user_instances" in result.stderr


@pytest.mark.parametrize("limit, least, named", [("nproc", 1, "ulimit -u"), ("nofile", 6, "ulimit -n")])
def test_every_process_limit_that_is_too_low_is_named(cordon, is_sanitized, limit, least, named):
    """In a user namespace of its own, only Cordon's processes are counted."""
    if is_sanitized:
        pytest.skip("the search for leaks needs a thread and descriptors of its own")
    cordon("run", "--", "true")
    for most in range(least, 64):
        result = cordon.shell(f"unshare -c prlimit --{limit}={most} cordon run -- echo ran")
        if result.returncode == 0:
            break
        assert result.returncode == 125 and named in result.stderr, (most, result.stderr)
    assert most > least and result.stdout == "ran\n"
