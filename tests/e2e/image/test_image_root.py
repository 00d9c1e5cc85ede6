"""--from: running in an image, with a private layer."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import eventually, tree_of
from images import Image, Registry, entry, folder, oci, symlink, tar, write
from repositories import git, make_repository

PROGRAMS = ("sh cat chmod chown curl diff dpkg dpkg-deb dpkg-query dpkg-split env id ldconfig ln ls mkdir mv rm "
            "start-stop-daemon stat tar touch").split()


@pytest.fixture(scope="module")
def debian():
    """As much of a Debian root as its dpkg needs, taken from this machine."""
    root = Path(tempfile.mkdtemp(prefix="root-"))
    for name in ("usr/bin", "usr/lib", "usr/local/share", "etc/dpkg", "var/lib/dpkg/info", "var/lib/dpkg/updates", "var/log", "opt/tree"):
        (root / name).mkdir(parents=True)
    (root / "bin").symlink_to("usr/bin")
    for path, text in {"etc/passwd": "root:x:0:0::/root:/bin/sh\n", "etc/group": "root:x:0:\nmail:x:8:\n", "etc/marker": "image\n",
                       "etc/nsswitch.conf": "hosts: files dns\n", "var/lib/dpkg/status": "", "opt/tree/old": ""}.items():
        (root / path).write_text(text)
    programs = [shutil.copy(shutil.which(name), root / "usr/bin") for name in PROGRAMS]
    for library in set(re.findall(r"(/\S+) \(0x", subprocess.run(["ldd", *programs], capture_output=True, text=True).stdout)):
        (root / library[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, root / library[1:])
    yield root
    shutil.rmtree(root)


def build_package(cordon):
    cordon.file("package/DEBIAN/control", "Package: greeting\nVersion: 1\nArchitecture: all\nMaintainer: Test\nDescription: test\n")
    cordon.file("package/DEBIAN/postinst", "#!/bin/sh -e\nchown root:mail /usr/bin/greet\nchmod 2755 /usr/bin/greet\n", 0o755)
    cordon.file("package/usr/bin/greet", "#!/bin/sh\ncat /usr/share/greeting\n", 0o755)
    cordon.file("package/usr/share/greeting", "hello\n", 0o444)
    assert cordon.shell("dpkg-deb --root-owner-group --build package greeting.deb").returncode == 0


@pytest.mark.parametrize("who", ["user", pytest.param("root", marks=pytest.mark.root)])
def test_package_installs_into_a_private_layer_that_lasts(cordon, debian, who):
    build_package(cordon)
    box, other = (cordon.create(None, name, "--from", debian, "--upload", "greeting.deb") for name in ("box", "other"))
    box("dpkg", "-i", "greeting.deb")
    cordon("stop", "box")
    assert cordon("exec", "box", "greet; id -u; cat /etc/marker").stdout == "hello\n0\nimage\n"
    assert "was not found" in other("greet", code=127).stderr and "read =" not in other("python3", code=127).stderr
    (image,) = cordon.json("images")["images"]
    assert cordon.json("get", "box")["image"] == image["id"] and not list(cordon.state.glob("images/*/root/usr/bin/greet"))
    assert "box" in cordon("image", "delete", image["id"], code=1).stderr


def test_snapshot_and_fork_hold_the_layer_with_what_it_has_removed(cordon, debian):
    box = cordon.create(None, "box", "--from", debian)
    box.sh("rm /etc/marker; rm -r /opt/tree; mkdir /opt/tree; touch /opt/tree/new")
    cordon("snapshot", "box", "tag"), cordon("fork", "box", "twin")
    box.sh("touch /etc/marker /opt/tree/later")
    cordon("restore", "box", "tag")
    for name in ("box", "twin"):
        assert cordon("exec", name, "ls /opt/tree; ! ls /etc/marker").stdout == "new\n"


def test_root_in_an_image_has_no_power(cordon, debian):
    cordon.file("shared/f", "")
    box = cordon.create(None, "box", "--from", debian, "--mount", "shared")
    assert re.findall(r"Cap\w+:\t(\w+)", box.sh("cat /proc/self/status")) == ["0" * 16] * 5
    for script in ("test -w /proc/sys/kernel/msgmax", "chmod u+s shared/f", "rm /dev/ptmx", "touch /etc/cordon/x",
                   "touch closed; chmod 0 closed; cat closed", f"ls {cordon.home}", "ls /lower", "cat /proc/1/environ"):
        assert box("sh", "-c", script, code=None).returncode != 0, script
    box.sh("chmod u+x shared/f; cat /proc/sys/kernel/msgmax; touch /tmp/f /var/tmp/f /dev/shm/f ~/f /f")


@pytest.mark.parametrize("who", ["user", pytest.param("root", marks=pytest.mark.root)])
def test_dot_dot_stays_in_the_image(cordon, debian, who):
    mark = cordon.file("mark", "", 0o600)
    box = cordon.create(None, "box", "--from", debian)
    assert "No such file" in box("chmod", "644", f"/etc/..{mark}", code=1).stderr and mark.stat().st_mode & 0o777 == 0o600
    assert box.sh("ln -s ../etc/marker /opt/link; cat /opt/link; chmod 600 /opt/../etc/marker") == "image\n"
    assert [line.split()[4] for line in box.sh("cat /proc/self/mountinfo").splitlines()].count("/") == 1


def test_door_works_from_an_image(cordon, debian, origin):
    box = cordon.create(origin.policy(), "box", "--from", debian)
    box("curl", "-sf", origin.url)
    box("env", "-i", "/usr/bin/curl", "-sf", origin.url)
    assert "policy_denied" in box.sh("curl -s https://denied.test")


def test_image_gives_its_environment_and_its_links_lead_nowhere_outside(cordon, debian):
    victim = cordon.file("victim/keep", "").parent
    base = subprocess.run(["tar", "-cC", debian, "."], capture_output=True, check=True).stdout
    links = {name: symlink(str(victim)) for name in ("tmp", "dev", "proc", "workspace", "home", "etc/cordon", "etc/resolv.conf", "etc/ssl")}
    upper = tar({**links, "app": folder(), "app/tool": entry(b"#!/bin/sh\necho $A $B $SHELL $USER", mode=0o755)})
    write(cordon.home / "layout", oci({"latest": Image(base, upper, env=["PATH=/app:/usr/bin", "A=image", "B=image"])}))
    assert cordon("run", "--from", "layout", "--env", "B=mine", "touch /tmp/f ~/f f; tool").stdout == "image mine /bin/sh root\n"
    assert os.listdir(victim) == ["keep"]


def test_folder_and_registry_are_read_once(cordon, debian):
    root = shutil.copytree(debian, cordon.home / "root", symlinks=True)
    cordon("run", "--from", root, "--", "cat", "/etc/marker")
    (root / "etc/marker").write_text("changed\n")
    assert cordon("run", "--from", root, "--", "cat", "/etc/marker").stdout == "image\n"
    cordon("image", "add", root)
    assert cordon("run", "--from", root, "--", "cat", "/etc/marker").stdout == "changed\n"
    registry = Registry(cordon.home)
    reference = registry.offer(Image(subprocess.run(["tar", "-cC", root, "."], capture_output=True, check=True).stdout, compression=None))
    try:
        cordon("run", "--from", reference, "--", "cat", "/etc/marker")
    finally:
        registry.close()
    cordon("run", "--from", reference, "--", "cat", "/etc/marker")


def test_missing_image_makes_no_sandbox(cordon):
    assert "./missing.tar" in cordon("create", "box", "--from", "./missing.tar", code=1).stderr
    cordon("get", "box", code=1)


def test_mount_in_an_image_is_protected_again_when_the_host_replaces_a_file(cordon, debian):
    repo = make_repository(cordon)
    box = cordon.create(None, "box", "--from", debian, "--mount", "repo")
    git(repo, "config", "test.value", "new")
    eventually(lambda: box("sh", "-c", "test -w repo/.git/config", code=None).returncode == 1)
    assert "new" in box.sh("test -w repo/README; cat repo/.git/config")


def test_image_starts_with_a_grant_over_its_sys(cordon, debian):
    box = cordon.create("[filesystem]\nread = /sys", "box", "--from", debian)
    assert "class" in box("ls", "/sys").stdout.split()
    assert "Read-only" in box("touch", "/dev/new", code=1).stderr


@pytest.mark.parametrize("who", ["user", pytest.param("root", marks=pytest.mark.root)])
def test_saved_image_has_the_layers_changes_and_nothing_of_the_sandboxs(cordon, debian, who):
    base = subprocess.run(["tar", "-cC", debian, "."], capture_output=True, check=True).stdout
    write(cordon.home / "layout", oci(Image(base, {"opt/moved": "moved\n", "opt/link": symlink("tree")}, env=["A=image"], compression=None)))
    victim, granted = cordon.file("victim", "secret"), cordon.file("granted/file", "secret").parent
    box = cordon.create(f"[filesystem]\nread = {granted}", "box", "--from", "layout")
    box.sh(f"""
        rm /etc/marker /opt/link; rm -r /opt/tree; mkdir /opt/tree /opt/link /opt/closed; mv /opt/moved /opt/tree/new
        ln /opt/tree/new /opt/link/twin; ln -s {victim} /opt/out; echo closed >/opt/closed/file; chmod 0 /opt/closed/file /opt/closed
        touch /opt/.wh.tree; for file in /workspace/f ~/f /tmp/f /etc/hosts; do echo secret >>$file; done
    """)
    image = cordon.json("image", "save", "box", "--name", "saved")
    assert image in cordon.json("images")["images"] and (image["name"], image["kind"], image["environment"]) == ("saved", "sandbox", ["A=image"])
    before, after = (tree_of(cordon.state / "images" / name / "root") for name in (cordon.json("get", "box")["image"], image["id"]))
    assert sorted(before.keys() - after.keys()) == ["etc/marker", "opt/moved", "opt/tree/old"]
    assert sorted(after.keys() - before.keys()) == ["opt/.wh.tree", "opt/closed", "opt/closed/file", "opt/link/twin", "opt/out", "opt/tree/new"]
    assert after["opt/out"] == f"-> {victim}"
    cordon("stop", "box")
    assert cordon("image", "save", "box").stdout.strip() == image["id"][:12]
    cordon("delete", "box")
    assert cordon("run", "--from", "saved", "echo $A; cat /opt/closed/file; stat -c %h /opt/tree/new").stdout == "image\nclosed\n2\n"


def test_saved_image_lacks_the_sandboxs_ca_and_works_with_another(cordon, debian, origin):
    box = cordon.create(origin.policy(), "box", "--from", debian)
    authority = box.sh("""
        cd /etc/ssl/certs  # what update-ca-certificates does, and a tool with a bundle of its own
        ln -s /usr/local/share/ca-certificates/cordon.crt cordon.pem; ln -s cordon.pem 0123abcd.0
        cat cordon.pem >new; mv new ca-certificates.crt; { echo before; cat cordon.pem; echo after; } >/opt/cacert.pem
        cat cordon.pem
    """).splitlines()[2]
    root = cordon.state / "images" / cordon.json("image", "save", "box", "--name", "saved")["id"] / "root"
    assert not [name for name, there in tree_of(root).items() if "cordon" in name or name.startswith("etc/ssl") or authority in str(there[0][:100000])]
    assert (root / "opt/cacert.pem").read_text().startswith("before\n") and (root / "opt/cacert.pem").read_text().endswith("after\n")
    other = cordon.create(origin.policy(), "other", "--from", "saved")
    other("curl", "-sf", origin.url)
    other("env", "-i", "/usr/bin/curl", "-sf", origin.url)


def test_save_that_cannot_be_made_says_why_and_leaves_nothing(cordon, debian):
    cordon.create(None, "plain")
    assert "cordon create --from IMAGE" in cordon("image", "save", "plain", "--name", "saved", code=1).stderr
    box = cordon.create(None, "box", "--from", debian)
    cordon("image", "save", "box", "--name", "Not a name", code=2)
    assert "--max-size" in cordon("image", "save", "box", "--name", "saved", "--max-size", "1M", code=1).stderr
    assert len(cordon.json("images")["images"]) == 1 and box.sh("cat /etc/marker") == "image\n"
    cordon("image", "save", "box", "--name", "saved")


@pytest.mark.parametrize("who", ["user", pytest.param("root", marks=pytest.mark.root)])
def test_user_sandbox_has_an_account_and_policy_set_changes_it_at_the_next_start(cordon, debian, who):
    box = cordon.create(None, "box", "--from", debian)
    ask = "id -un; id -gn; echo $USER; stat -c %U /workspace"
    box.sh("echo node:x:1000:1000::/home/node:/bin/sh >>/etc/passwd")
    assert cordon.json("policy", "set", "box", "--user", "sandbox")["needs_restart"] and box.sh(ask) == "root\n" * 4
    for _ in range(2):
        cordon("stop", "box")
        assert box.sh(ask) == "sandbox\n" * 4 and box.sh("cat /etc/passwd").count("sandbox:") == 2
    box("chown", "0", "/workspace", code=1)
    cordon("policy", "set", "box", "--user", "root"), cordon("stop", "box")
    assert box.sh(ask) == "root\n" * 4


def test_only_an_image_has_a_root(cordon, box):
    assert "--from" in cordon("create", "other", "--user", "root", code=1).stderr
    assert "--from" in cordon("policy", "set", "box", "--user", "root", code=1).stderr
    assert cordon("run", "--user", "sandbox", "--", "id", "-un").stdout == box("id", "-un").stdout == "sandbox\n"


def test_granted_tool_is_on_the_path_of_an_image_and_of_its_login_shell(cordon, debian):
    root = shutil.copytree(debian, cordon.home / "root", symlinks=True)
    cordon.file("root/etc/profile", 'PATH=/usr/bin\nfor file in /etc/profile.d/*.sh; do . "$file"; done\n'), (root / "etc/profile.d").mkdir()
    cordon.env["PATH"] += f":{cordon.file('bin/tool', '#!/bin/sh -e' + chr(10) + 'cat /etc/marker', 0o755).parent}"
    assert "install it there" in cordon("create", "box", "--from", root, "--tool", "tool", "--tool", "git").stderr
    assert [cordon("exec", "box", "--", "sh", flags, "tool").stdout for flags in ("-c", "-lc")] == ["image\n"] * 2
