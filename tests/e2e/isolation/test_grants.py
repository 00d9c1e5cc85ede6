"""[filesystem]: what is shown, what is masked, and what a workload cannot turn to its advantage."""

import errno
import os
import shutil
import socket

import pytest


def test_read_and_write_grants(cordon):
    cordon.file("docs/a", "readable")
    cordon.file("one file", "single")
    cordon.file("cache/locked/b", "")
    cordon.file("beside", "hidden")
    box = cordon.create("[filesystem]\nread = docs\nread = ~/one file\nwrite = cache\nread = cache/locked")
    home = cordon.home
    assert box.sh(f"cat {home}/docs/a '{home}/one file'; echo new >{home}/cache/c") == "readablesingle"
    assert (home / "cache/c").read_text() == "new\n"
    for refused in ("cat beside", "touch docs/new", "chmod 777 docs/a", "touch cache/locked/b", "ln docs/a cache/a"):
        box("sh", "-c", f"cd {home} && {refused}", code=1)


def test_grant_through_a_link_is_seen_where_it_was_named(cordon):
    cordon.file("real/tool", "here")
    (cordon.home / "link").symlink_to("real")
    assert cordon.create("[filesystem]\nread = link").sh(f"cat {cordon.home}/link/tool") == "here"


def test_hidden_folder_is_empty_and_cannot_be_uncovered_by_renaming(cordon):
    cordon.file("shared/a/keys/id", "secret")
    cordon.file("shared/b/open", "open")
    box = cordon.create("[filesystem]\nwrite = shared\nhide = shared/a/keys")
    cd = f"cd {cordon.home}/shared; "
    assert box.sh(cd + "ls a/keys; touch a/new; mv b c; cat c/open") == "open"
    for refused in ("touch a/keys/x", "mv a/keys a/k", "mv a z"):
        box("sh", "-c", cd + refused, code=1)


def test_start_is_refused_when_a_grant_has_become_a_link_or_a_hidden_folder_has_gone(cordon):
    cordon.file("shared/keys/id", "")
    cordon.file("private/keys/id", "hidden")
    box = cordon.create("[filesystem]\nread = shared\nhide = shared/keys")
    cordon("stop", "box")
    (cordon.home / "shared/keys").rename(cordon.home / "shared/moved")
    assert "box.ini:3" in box("true", code=125).stderr
    (cordon.home / "shared/moved").rename(cordon.home / "shared/keys")
    box("true")
    cordon("stop", "box")
    (cordon.home / "shared").rename(cordon.home / "old")
    (cordon.home / "shared").symlink_to("private")
    assert "leads through a link" in box("true", code=125).stderr


def test_grant_of_the_home_never_shows_cordons_own_files(cordon):
    cordon.file("mine", "visible")
    box = cordon.create("[policy]\nwaive = sockets\n[filesystem]\nwrite = ~")
    cd = f"cd {cordon.home}; "
    assert box.sh(cd + "ls -A .local/state/cordon; cat mine") == "visible"
    for refused in ("mv .local .l", "mv .local/state .local/s", "mkdir -p .config/cordon/profiles", "mv .config .c"):
        box("sh", "-c", cd + refused, code=1)


def test_policy_is_never_read_again_from_where_the_workload_could_edit_it(cordon):
    policy = cordon.file("shared/p.ini", "[filesystem]\nwrite = .")
    secret = cordon.file("private/secret", "hidden")
    cordon("create", "box", "--policy", policy)
    cordon("exec", "box", f"echo '\nread = ../private' >>{policy}")
    cordon("stop", "box")
    cordon("exec", "box", "--", "cat", secret, code=1)
    assert cordon("run", "--policy", policy, "--", "cat", secret).stdout == "hidden"


@pytest.mark.parametrize("line, said", [
    ("read = ~/.local/state/cordon/sandboxes", "Cordon's own state"),
    ("read = /", "would cover"),
    ("read = /proc/1", "host's processes"),
    ("read = missing", "No such file"),
    ("read = /dev/null", "device = /dev/null"),
    ("device = /etc/passwd", "not a character device"),
    ("hide = /etc/passwd", "saves it by renaming"),
])
def test_grant_that_cannot_be_kept_is_refused(cordon, line, said):
    result = cordon("create", "box", "--policy", cordon.file("p.ini", "[filesystem]\n" + line), code=1)
    assert "p.ini:2: " in result.stderr and said in result.stderr
    assert not (cordon.state / "sandboxes/box").exists()


def test_device_grant(cordon, box):
    device = next((path for path in ("/dev/kmsg", "/dev/fuse", "/dev/net/tun", "/dev/console") if os.path.exists(path)), None)
    if not device:
        pytest.skip("this host has no spare character device")
    box("test", "-c", device, code=1)
    cordon.create(f"[filesystem]\ndevice = {device}", "granted")("test", "-c", device)


def test_host_socket_in_a_granted_folder_is_out_of_reach_or_get_says_that_it_is_not(cordon):
    path = cordon.file("shared/file", "").with_name("socket")
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(path))
        server.listen()
        box = cordon.create("[filesystem]\nwrite = shared")
        result = box.python("import socket, sys; print(socket.socket(socket.AF_UNIX).connect_ex(sys.argv[1]))", path)
    enforced = cordon.json("get", "box")["enforced"]
    assert enforced["host_sockets_blocked"] == (enforced["landlock_abi"] >= 9)
    assert int(result) == (errno.EACCES if enforced["host_sockets_blocked"] else 0)


def test_grant_that_covers_cordons_programs_cannot_change_them(cordon):
    shutil.copytree("/tmp/prefix", cordon.home / "tools/cordon")
    cordon.file("p.ini", "[filesystem]\nwrite = tools")
    run = "tools/cordon/bin/cordon run --policy p.ini -- sh -c 'cd $0/tools; {}' $PWD"
    assert cordon.shell(run.format("touch cordon/beside")).returncode == 0
    for refused in ("cp /bin/true cordon/libexec/cordon/cordon-egress", "rm cordon/bin/cordon", "mv cordon/libexec cordon/l", "mv cordon c"):
        assert cordon.shell(run.format(refused)).returncode == 1, refused


@pytest.mark.parametrize("granted, code", [("~", 1), ("dotfiles", 0)])
def test_grant_that_covers_a_link_to_cordons_settings_is_refused(cordon, granted, code):
    (cordon.home / "dotfiles").mkdir()
    (cordon.home / ".config").symlink_to("dotfiles")
    policy = cordon.file("p.ini", f"[policy]\nwaive = sockets\n[filesystem]\nwrite = {granted}")
    assert ("could replace it" in cordon("create", "box", "--policy", policy, code=code).stderr) == bool(code)


def test_get_shows_what_is_in_force_until_a_restart(cordon):
    shown = cordon.file("shown/file", "").parent
    cordon.create("[filesystem]\nread = shown")
    cordon("policy", "set", "box", "--profile", "coder")
    before = cordon.json("get", "box")
    cordon("stop", "box")
    after = cordon.json("start", "box")
    assert [(state["read"], state["needs_restart"]) for state in (before, after)] == [([str(shown)], True), ([], False)]


def test_device_works_and_its_times_cannot_be_set(box):
    before = os.stat("/dev/full").st_ctime_ns
    assert box.sh("echo gone >/dev/null; head -c 3 /dev/full | wc -c") == "3\n"
    assert "Read-only" in box("touch", "/dev/full", code=1).stderr
    box.sh("touch /proc/keys 2>&1 | grep Read-only")
    assert os.stat("/dev/full").st_ctime_ns == before
