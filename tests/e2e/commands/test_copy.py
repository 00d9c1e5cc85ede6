"""copy, upload, download, read and write, and P10."""

import os
import stat
import subprocess

import pytest
from harness import PATIENCE, eventually


def survey(root):
    found = {}
    for path in [root, *root.rglob("*")]:
        status = path.lstat()
        content = os.readlink(path) if path.is_symlink() else path.read_bytes() if path.is_file() else None
        found[str(path.relative_to(root))] = (status.st_mode, status.st_mtime_ns, content)
    return found


@pytest.fixture
def tree(cordon):
    root = cordon.home / "tree"
    (root / "empty").mkdir(parents=True)
    for name in ("with space", "new\nline", "-dash", "é☃", "a:b", os.fsdecode(b"\xff\xfe"), "x" * 255):
        (root / name).write_text(repr(name))
    (root / "nothing").touch()
    (root / "large").write_bytes(os.urandom(3_000_001))
    cordon.file("tree/locked/run", "#!/bin/sh", 0o751).parent.chmod(0o555)
    for name, target in (("link", "large"), ("dangling", "/no/where"), ("up", "..")):
        (root / name).symlink_to(target)
    os.utime(root / "large", ns=(0, 1234567890123456789))
    return root


def test_tree_is_identical_after_going_in_across_and_out(cordon, box, tree):
    other = cordon.create(None, "other")
    cordon("copy", tree, "box:/workspace/")
    cordon("copy", "box:tree", "other:moved")
    cordon("copy", "other:/workspace/moved", "back")
    assert survey(tree) == survey(box.workspace / "tree") == survey(other.workspace / "moved") == survey(cordon.home / "back")


@pytest.mark.parametrize("words", [
    ["file", "new"], ["file", "there"], ["file", "there/"], ["file", "there/new"], ["file", "old"],
    ["dir", "new"], ["dir", "new/"], ["dir", "there"], ["dir/", "there"], ["dir/.", "there"], ["dir/.", "new"],
    ["file", "dir", "there"], ["link", "new"], ["link/", "new"],
    ["file", "new/"], ["file", "no/new"], ["dir", "old"], ["file", "dir", "new"], ["missing", "new"],
])
def test_names_resolve_as_with_cp(cordon, box, words):
    *sources, target = words
    roots = [cordon.home / "by-cp", cordon.home / "out", box.workspace / "in"]
    for root in roots:
        (root / "there").mkdir(parents=True)
        (root / "old").write_text("old")
    for root in (cordon.home, box.workspace):
        (root / "dir").mkdir()
        (root / "dir/inner").write_text("inner")
        (root / "file").write_text("file")
        (root / "link").symlink_to("dir")
    code = subprocess.run(["cp", "-R", *sources, "by-cp/" + target], cwd=cordon.home, capture_output=True).returncode
    cordon("copy", *sources, "box:in/" + target, code=code)
    cordon("copy", *["box:" + source for source in sources], "out/" + target, code=code)
    shapes = [{name: content for name, (_, _, content) in survey(root).items()} for root in roots]
    assert shapes[0] == shapes[1] == shapes[2]


def test_upload_download_read_and_write(cordon, box):
    cordon.file("a:b", "data")
    assert cordon.json("upload", "box", "a:b") == {"files": 1, "bytes": 4, "excluded": 0}
    cordon("upload", "-n", "box", "a:b", "made/on/demand/")
    cordon("copy", "./a:b", "box:copied")
    cordon("download", "box", "made/on/demand/a:b", "fetched/too/file")
    cordon("download", "box", "copied")
    assert (cordon.home / "fetched/too/file").read_text() == (cordon.home / "copied").read_text() == "data"
    box.sh("chmod 755 copied; ln -s copied link")
    cordon("write", "box", "link", "through")
    cordon("write", "box", "/tmp/deep/bytes", "--stdin", input=b"\xff\0", text=False)
    assert box.sh("cat copied; stat -c %a copied") == "through755\n"
    assert cordon("read", "box", "/tmp/deep/bytes", text=False).stdout == b"\xff\0"
    assert cordon.json("read", "box", "link")["content"] == "through"


@pytest.mark.parametrize("words, code, said", [
    (["read", "box", "missing"], 1, "box: cannot read 'missing': No such file"),
    (["read", "box", "/dev/zero"], 1, "not a plain file"),
    (["write", "box", "/usr/x", "text"], 1, "Read-only file system"),
    (["write", "box", "file"], 2, "--stdin"),
    (["copy", "/etc/hosts", "box:/usr"], 1, "Read-only file system"),
    (["copy", "box:/etc/hosts", "/dev/null"], 1, "device, pipe or socket"),
    (["copy", "box:.", "box:/workspace/inner"], 1, "into itself"),
    (["copy", "a", "b"], 2, "NAME:PATH"),
    (["copy", "notes:1", "."], 1, "write './notes:1'"),
])
def test_failure_names_the_cause(cordon, box, words, code, said):
    assert said in cordon(*words, code=code).stderr


def test_sparse_file_stays_sparse(cordon, box):
    box.sh("printf start >sparse; truncate -s 1G sparse; printf middle >>sparse; truncate -s 2G sparse")
    cordon("copy", "box:sparse", ".")
    status = (cordon.home / "sparse").stat()
    assert status.st_size == 2 << 30 and status.st_blocks < 1000
    with open(cordon.home / "sparse", "rb") as file:
        assert (file.read(6), file.seek(1 << 30), file.read(7)) == (b"start\0", 1 << 30, b"middle\0")


def test_links_inside_lead_only_to_the_sandboxs_own_files(cordon, box):
    secret = cordon.file("private/secret", "hidden")
    box.sh(f"ln -s {secret} file; ln -s {secret.parent} folder; echo own >own; ln -s /workspace/own good")
    cordon("read", "box", "file", code=1)
    cordon("copy", "box:folder/", "out", code=1)
    cordon("write", "box", "folder/planted", "x", code=1)
    assert os.listdir(secret.parent) == ["secret"] and cordon("read", "box", "good").stdout == "own\n"


def test_links_that_came_out_cannot_steer_a_later_copy(cordon, box):
    victim = cordon.file("victim/file", "precious")
    box.sh(f"mkdir d; ln -s {victim.parent} d/folder; ln -s {victim} d/file; ln -s {victim.parent} top")
    cordon("copy", "box:d", "box:top", ".")
    box.sh("rm d/file top; echo evil >d/file; echo evil >top")
    cordon("copy", "box:d", ".")
    assert "is a link" in cordon("copy", "box:top", "top", code=1).stderr
    box.sh("rm d/folder; mkdir d/folder; echo evil >d/folder/file")
    assert "file or link" in cordon("copy", "box:d", ".", code=1).stderr
    assert os.listdir(victim.parent) == ["file"] and victim.read_text() == "precious"
    assert (cordon.home / "d/file").read_text() == "evil\n"
    cordon("copy", "box:top", "top/")
    assert (victim.parent / "top").exists()


def test_set_id_bits_special_files_and_folder_modes_do_not_come_out(cordon, box):
    box.sh("mkdir d; mkfifo d/fifo; touch d/program; chmod 777 d")
    (box.workspace / "d/program").chmod(0o6755)
    (cordon.home / "out").mkdir(0o700)
    assert "left out 'd/./fifo'" in cordon("copy", "box:d/.", "out").stderr
    assert os.listdir(cordon.home / "out") == ["program"]
    assert [stat.S_IMODE((cordon.home / path).stat().st_mode) for path in ("out", "out/program")] == [0o700, 0o755]


def test_interrupted_write_leaves_the_old_file_whole(cordon, box):
    box.write("file", "old")
    process = cordon.spawn("write", "box", "file", "--stdin", stdin=subprocess.PIPE)
    process.stdin.write(b"x" * (4 << 20))
    process.kill()
    process.wait(PATIENCE)
    eventually(lambda: cordon.json("get", "box")["commands"] == 0)
    assert box.sh("ls -A; cat file") == "file\nold"


def test_download_that_fails_midway_leaves_the_old_file_whole(cordon, box):
    box.sh("head -c 3000000 /dev/zero >file")
    old = cordon.file("out/file", "old")
    assert "too large" in cordon.shell("ulimit -f 1000; cordon copy box:file out").stderr
    assert os.listdir(old.parent) == ["file"] and old.read_text() == "old"
    cordon("copy", "box:file", "out")
    assert old.stat().st_size == 3000000


def test_exclude_and_cordons_state_are_never_copied_in(cordon):
    for name in ("p/.env", "p/a/.env.local", "p/a/keep", "p/build/x", "p/a/build", "p/a/private/k"):
        cordon.file(name, "")
    box = cordon.create("[filesystem]\nexclude = .env*\nexclude = build/\nexclude = a/private", "box", "--upload", "p")
    assert box.sh("find p -type f | sort") == "p/a/build\np/a/keep\n"
    assert "exclude" in cordon("upload", "box", "p/.env", code=1).stderr
    assert "Cordon's own state" in cordon("copy", ".local", "box:").stderr
    assert box.sh("find .local") == ".local\n.local/state\n"


@pytest.mark.parametrize("depth, code", [(999, 0), (1000, 1)])
def test_depth_limit(cordon, box, depth, code):
    box.python(f"import os\nfor _ in range({depth} + 1): os.mkdir('d'); os.chdir('d')")
    assert ("1000 folders deep" in cordon("copy", "box:d", "coder-sandbox:", code=code).stderr) == bool(code)


def test_unreadable_entry_is_named_and_the_rest_is_copied(cordon, box):
    box.sh("mkdir -p d/closed; touch d/a d/b d/c; chmod 0 d/b d/closed")
    said = cordon("copy", "box:d", ".", code=1).stderr
    assert "'d/b'" in said and "'d/closed'" in said and sorted(os.listdir(cordon.home / "d")) == ["a", "c"]
