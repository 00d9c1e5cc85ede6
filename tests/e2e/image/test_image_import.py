"""From a source to an unpacked image in the state folder."""

import fcntl
import hashlib
import json
import os
import socket
import stat
import subprocess
import tarfile
from pathlib import Path

import pytest
from harness import Terminal, eventually, helpers, live_processes
from images import (COMPRESSORS, MTIME, Image, Index, Registry, blob_path, digest, docker, encode, entry, folder,
                    hardlink, legacy_docker, oci, symlink, tar, write)

K, M = 1 << 10, 1 << 20


class Images:
    def __init__(self, cordon):
        self.cordon, self.count = cordon, 0

    def place(self, source):
        """A word for the command line, for bytes, a folder's files, an Image or a word."""
        if isinstance(source, (Image, Index)):
            source = oci(source)
        if isinstance(source, (bytes, dict)):
            self.count += 1
            return write(self.cordon.home / f"source{self.count}", source)
        return source

    def add(self, source, *options):
        return self.cordon.json("image", "add", self.place(source), *options)

    def root(self, source, *options):
        return self.cordon.state / "images" / self.add(source, *options)["id"] / "root"

    def files(self, source, *options):
        """The tree as {path: text}, with "/" for an empty folder and "-> TARGET" for a link."""
        root = self.root(source, *options)
        return {str(path.relative_to(root)): f"-> {os.readlink(path)}" if path.is_symlink() else
                "/" if path.is_dir() else path.read_text()
                for top, folders, files in os.walk(root) for path in (Path(top, name) for name in folders + files)
                if path.is_symlink() or not path.is_dir() or not os.listdir(path)}

    def refusal(self, source, *options):
        """What is said, once it is checked that nothing is left behind."""
        before = self.ids()
        said = self.cordon("image", "add", self.place(source), *options, code=1).stderr
        assert self.ids() == before and not self.drafts()
        return said

    def ids(self):
        return sorted(path.parent.name for path in self.cordon.state.glob("images/*/root"))

    def drafts(self):
        return list(self.cordon.state.glob("scratch/*"))

    def stall(self):
        """An import that has written one file, and waits for the rest of its archive."""
        process = self.cordon.spawn("image", "add", "/dev/stdin", stdin=subprocess.PIPE, stderr=subprocess.PIPE)
        process.stdin.write(tar({"first": "x", "second": bytes(2 * M)})[:M])
        process.stdin.flush()
        eventually(lambda: list(self.cordon.state.glob("scratch/*/work/*/first")))
        return process


@pytest.fixture
def images(cordon):
    return Images(cordon)


@pytest.fixture
def registry(cordon):
    server = Registry(cordon.home)
    yield server
    server.close()


def mode_of(path):
    return stat.S_IMODE(path.lstat().st_mode)


def skopeos():
    return [pid for pid, (_, argv) in live_processes().items() if argv[0] == "skopeo"]


# Sources

def test_a_tar_is_one_image_however_it_is_compressed(images):
    plain = tar({"bin/": folder(), "bin/tool": "12345", "link": symlink("bin/tool")})
    records = [images.add(compress(plain)) for compress in COMPRESSORS.values()]
    assert all(record == records[0] for record in records) and records[0].pop("created").endswith("Z")
    assert records[0] == {"id": hashlib.sha256(plain).hexdigest(), "source": str(images.cordon.home / "source1"),
                          "kind": "tar", "bytes": 5, "files": 2, "environment": [], "sandboxes": []}
    assert sorted(os.listdir(images.root(plain).parent)) == ["image.json", "root"]


@pytest.mark.parametrize("kind, form", [
    ("oci", oci),
    ("oci", lambda image: tar(oci(image))),
    ("docker", lambda image: tar(docker(image))),
    ("docker", lambda image: tar(docker(image), "zstd")),
    ("docker", lambda image: tar(legacy_docker(image))),
    ("docker", lambda image: tar(legacy_docker(image), "gzip")),
])
def test_every_form_of_an_image_gives_its_layers_in_order_and_its_environment(images, kind, form):
    image = Image({"a": "1", "b": "1"}, {"a": "2", "c": "2"}, {"a": "1", "b": "1"}, {}, b"",
                  env=["PATH=/bin", "EMPTY=", "no-value", "=x"])
    record = images.add(form(image))
    assert (record["id"], record["kind"], record["environment"]) == (image.id, kind, ["PATH=/bin", "EMPTY="])
    assert images.files(image.id) == {"a": "1", "b": "1", "c": "2"}


@pytest.mark.parametrize("compression", COMPRESSORS)
def test_layers_may_have_any_compression_and_sha512_digests(images, compression):
    assert images.files(Image({"a": "1"}, compression=compression, algorithm="sha512")) == {"a": "1"}


@pytest.mark.parametrize("form", [oci, lambda both: tar(docker(both)), lambda both: tar(legacy_docker(both))])
def test_a_tag_picks_one_of_several_images(images, form):
    old, new = Image({"a": "old"}), Image({"a": "new"})
    path = images.place(form({"host/app:1": old, "host/app:latest": new}))
    assert "several images; write PATH:TAG with one of host/app:1, host/app:latest" in images.refusal(path)
    assert "no image tagged '2'" in images.refusal(f"{path}:2")
    assert [images.add(f"{path}:{tag}")["id"] for tag in ("host/app:1", "app:1", "1", "app")] == [old.id] * 3 + [new.id]
    assert images.add(form({"a:1": old, "b:1": old}))["id"] == old.id
    assert "no tags" in images.refusal(f"{images.place(tar({'a': ''}))}:1")


def test_an_index_gives_the_image_for_this_machine(images):
    ours, foreign = Image({"a": "ours"}), Image({"a": "foreign"}, architecture="s390x")
    assert "no image for linux/" in images.refusal(Index(foreign))
    assert "is for linux/s390x" in images.refusal(tar(legacy_docker(foreign)))
    assert images.files(Index(foreign, ours, Image({}, architecture="unknown"))) == {"a": "ours"}


def test_a_root_with_a_manifest_of_its_own_is_a_plain_tar(images):
    files = {"manifest.json": '{"name": "app"}', "index.json": "{}", ".wh.name": "", "._name": "", "name": "x"}
    assert images.files(tar(files)) == files


def test_an_archive_can_come_through_a_pipe(cordon, images):
    for text in "12":
        image = Image({"a": text})
        said = cordon("image", "add", "/dev/stdin", input=tar(docker(image), "gzip"), text=False).stdout
        assert said.decode() == image.id[:12] + "\n"


@pytest.mark.parametrize("content, said", [
    (b"", "it is empty"),
    (b"plain text" * 100, "not a tar archive"),
    (tar({"a": bytes(9000)})[:5000], "damaged"),
    (tar({"a": os.urandom(9000)}, "gzip")[:-20], "damaged"),
    (tar({"repositories": "{}", "manifest.json": "[{"}), "'manifest.json': it is not JSON"),
    (tar({"oci-layout": "{}"}), "'index.json': cannot open it"),
], ids=range(6))
def test_what_is_no_whole_archive_is_refused(images, content, said):
    assert said in images.refusal(content)


def test_a_folder_is_copied_with_its_links_modes_and_times(cordon, images):
    source = images.place({"bin/tool": b"tool", "etc/empty": b""})
    (source / "bin/tool").chmod(0o4555)
    (source / "out").symlink_to(cordon.file("secret", "secret"))
    os.link(source / "bin/tool", source / "etc/same")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(source / "socket"))
    for path in ("bin/tool", "bin", "."):
        os.utime(source / path, (MTIME, MTIME))
    assert images.files(source) == {"bin/tool": "tool", "etc/same": "tool", "etc/empty": "",
                                    "out": f"-> {cordon.home}/secret"}
    root = images.root(source)
    assert mode_of(root / "bin/tool") == 0o755 and (root / "bin/tool").samefile(root / "etc/same")
    assert {(root / path).stat().st_mtime for path in ("bin/tool", "bin", ".")} == {MTIME}
    assert cordon.shell(f"cp -a {source} copy").returncode == 0 and images.root("copy") == root
    (source / "bin/tool").chmod(0o755)
    assert images.root(source) != root


def test_a_folder_leaves_out_cordons_state_and_other_mounts(cordon, images):
    cordon.file("proc/covered", "x"), cordon.file("kept", "x"), cordon.file("bound", "x")
    mounts = "mount --rbind /proc proc && mount --bind kept bound"
    added = cordon.shell(f"unshare -rm sh -c '{mounts} && cordon image add .'")
    assert images.files(added.stdout.strip()) == {"kept": "x", "proc": "/", ".local/state": "/"}
    assert "Cordon's own state" in images.refusal(cordon.state / "sandboxes")


@pytest.mark.parametrize("closed", ["etc/shadow", "etc"])
def test_what_cannot_be_read_in_a_folder_is_named(images, closed):
    source = images.place({"etc/shadow": b"x"})
    (source / closed).chmod(0)
    assert f"cannot read './{closed}': Permission denied" in images.refusal(source)
    (source / closed).chmod(0o700)
    assert images.files(source) == {"etc/shadow": "x"}


@pytest.mark.parametrize("form", [lambda image: tar(docker(image)), oci])
def test_an_unchanged_source_starts_no_helper_and_a_changed_one_is_read(cordon, images, form):
    path = images.place(form(Image({"a": "1"})))
    trace = f"ASAN_OPTIONS=detect_leaks=0 strace -f -e trace=execve cordon image add {path.name}"
    assert "cordon-image" in cordon.shell(trace).stderr
    assert "cordon-image" not in cordon.shell(trace).stderr
    changed = path / "index.json" if path.is_dir() else path
    before = changed.stat()
    write(path, form(Image({"a": "2"})))
    os.utime(changed, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert images.files(path) == {"a": "2"}


def test_the_layers_of_an_image_that_is_here_already_are_not_needed(images):
    image = Image({"a": "1"})
    without = {path: data for path, data in oci(image).items() if data != image.layers[0]}
    assert "cannot open it" in images.refusal(without)
    assert images.add(image) == images.add(without)


# Entries and layers

def test_only_contents_permissions_and_times_are_kept(images):
    attributes = {"SCHILY.xattr.user.overlay.opaque": "y", "SCHILY.xattr.user.overlay.redirect": "/etc"}
    root = images.root(tar({
        "closed": folder(0o2000, pax_headers=attributes, mtime=5), "closed/deep/file": entry("x", mode=0),
        "tmp": folder(0o1777), "su": entry("x", mode=0o6555, uid=7, gid=7, pax_headers=attributes),
        "whiteout": entry(type=tarfile.CHRTYPE), "again": hardlink("whiteout"), "disk": entry(type=tarfile.BLKTYPE),
        "pipe": entry(type=tarfile.FIFOTYPE), "link": symlink("su"),
    }))
    assert sorted(os.listdir(root)) == ["closed", "link", "pipe", "su", "tmp"] and (root / "pipe").is_fifo()
    assert [mode_of(root / path) for path in (".", "closed", "closed/deep", "closed/deep/file", "tmp", "su")] == [
        0o755, 0o700, 0o755, 0o600, 0o1777, 0o755]
    assert os.listxattr(root / "closed") == os.listxattr(root / "su") == [] and (root / "su").stat().st_uid == os.getuid()
    assert [(root / path).lstat().st_mtime for path in ("closed", "su", "link")] == [5, MTIME, MTIME]


def test_names_are_kept_byte_for_byte(images):
    names = ["caf\u00e9", "cafe\u0301", os.fsdecode(b"\xff\xfe"), "new\nline"]
    files = {**{name: "x" for name in names}, **{name + ".link": symlink(name) for name in names}}
    assert images.files(tar(files)) == {name: "x" if what == "x" else f"-> {name[:-5]}" for name, what in files.items()}


@pytest.mark.parametrize("source", ["sparse", "sparse.tar"])
def test_a_sparse_file_stays_sparse(cordon, images, source):
    cordon.shell("""mkdir sparse; printf x | dd of=sparse/file bs=1M seek=3; truncate -s 1G sparse/file
                    tar -C sparse -cSf sparse.tar file""")
    with open(images.root(source, "--max-size", "1M") / "file", "rb") as file:
        assert os.pread(file.fileno(), 3, 3 * M - 1) == b"\0x\0"
        assert os.fstat(file.fileno()).st_size == K * M and os.fstat(file.fileno()).st_blocks < 2 * K


def test_whiteouts_hide_what_lies_beneath_and_spare_their_own_layer(images):
    lower = {name: "old" for name in ("gone", "tree/a/b", "kept", "remade", "o/old", "o/sub/old", "o/linked", "e/old")}
    upper = {".wh.gone": "", ".wh.tree": "", "nowhere/.wh.x": "", "remade": "new", ".wh.remade": "",
             "o/before": "new", "o/sub/before": "new", "o/hard": hardlink("o/linked"), "o/.wh..wh..opq": "",
             "o/after": "new", "e/.wh..wh..opq": ""}
    assert images.files(Image({**lower, ".wh.kept": ""}, upper)) == {
        "kept": "old", "remade": "new", "o/before": "new", "o/sub/before": "new", "o/hard": "old", "o/after": "new",
        "e": "/"}


def test_an_entry_replaces_any_other_kind_and_writes_through_none(images):
    lower = {"d/x": "", "f": "", "l": symlink("real"), "real": "old", "hard": hardlink("real"), "n": "", "m/x": ""}
    upper = [("d", "file"), ("f", folder()), ("l", "file"), ("hard", "new"), ("hard", hardlink("./hard")),
             ("n", entry(type=tarfile.CHRTYPE)), ("m", folder())]
    assert images.files(Image(lower, upper)) == {"d": "file", "f": "/", "l": "file", "real": "old", "hard": "new", "m/x": ""}
    assert "'f/x': cannot enter 'f': Not a directory" in images.refusal(Image(lower, {"f/x": ""}))
    assert "only a folder" in images.refusal(tar({"a/..": symlink("/")}))


def test_links_of_earlier_layers_lead_within_the_image(images):
    lower = {"usr/lib/old": "", "lib": symlink("usr/lib"), "var/run": symlink("/run"), "var/up": symlink("../../../usr")}
    upper = {"lib/new": "1", "lib/.wh.old": "", "var/run/pid": "2", "var/up/bin": hardlink("/lib/new")}
    assert images.files(Image(lower, upper)) == {
        "lib": "-> usr/lib", "var/run": "-> /run", "var/up": "-> ../../../usr", "usr/lib/new": "1", "run/pid": "2",
        "usr/bin": "1"}


def test_nothing_outside_the_image_is_written_linked_or_removed(cordon, images):
    victim = cordon.file("outside/victim", "safe")
    outside, before = victim.parent, (victim.stat(), victim.parent.stat())
    climb = "../" * 20 + str(outside)
    links = {"absolute": symlink(outside), "relative": symlink(climb)}
    for way in (outside, climb, *links):
        assert "cannot link it" in images.refusal(Image(links, {"stolen": hardlink(f"{way}/victim")}))
        files = images.files(Image(links, {f"{way}/.wh.victim": ""}, {f"{way}/.wh..wh..opq": ""}, {f"{way}/victim": "x"}))
        assert files[str(victim)[1:]] == "x"
    assert images.files(Image(links, {"absolute": folder(0o777), "../../up": "x"}))["up"] == "x"
    for marker in (".wh.", ".wh..", ".wh..."):
        assert "names no entry" in images.refusal(Image(links, {marker: ""}))
    assert (victim.stat(), outside.stat()) == before and victim.read_text() == "safe"


def test_a_manifest_cannot_name_a_file_outside_its_archive(images):
    image = Image({"secret": "x"})
    files, outside = legacy_docker(image), images.place(image.plain[0])
    (layer,) = [path for path in files if path.endswith(".tar")]

    def naming(path):
        return tar({**files, "manifest.json": encode([{"Config": image.id + ".json", "Layers": [path]}])})

    for archive in (tar({**files, layer: symlink(outside)}), naming(str(outside)), naming("../" * 20 + str(outside))):
        assert "cannot open it: No such file" in images.refusal(archive)
    assert "not a file" in images.refusal(tar({**files, layer: entry(type=tarfile.FIFOTYPE)}))
    index = encode({"manifests": [{"digest": "sha256:../../x"}]})
    assert "not a sha256 or sha512 digest" in images.refusal({**oci(image), "index.json": index})
    assert images.files(naming(layer)) == {"secret": "x"}


def test_every_digest_is_checked(images):
    image, other = Image({"a": "1"}), Image({"a": "2"})
    swaps = [(image.document, other.document), (image.config, other.config), (image.layers[0], other.layers[0]),
             (image.layers[0], image.layers[0] + bytes(M))]
    for real, fake in swaps:
        assert f"does not match its digest, {digest(real)}" in images.refusal({**oci(image), blob_path(real): fake})
    for real, fake in ((image.config, other.config), (image.plain[0], other.plain[0])):
        files = {path: fake if data == real else data for path, data in legacy_docker(image).items()}
        assert f"does not match its digest, {digest(real)}" in images.refusal(tar(files))
    rootfs = json.loads(image.config)["rootfs"]
    assert "does not match" in images.refusal(Image({"a": "2"}, rootfs=rootfs))
    assert "lists 2 layers, and its config 1" in images.refusal(Image({"a": "1"}, {"a": "2"}, rootfs=rootfs))
    assert images.files(image) == {"a": "1"}


# Limits

def nested(depth):
    return Index(nested(depth - 1)) if depth else Image({"a": ""})


def chain(length):
    return {**{f"l{n}": symlink(f"l{n + 1}") for n in range(length)}, "l0/file": ""}


def with_index_of(size):
    files = oci(Image({"a": ""}))
    return {**files, "index.json": files["index.json"].ljust(size)}


@pytest.mark.parametrize("make, edge, said", [
    (lambda n: tar({"a": bytes(n)}, "gzip"), 2 * M, "larger than 2.0 MiB; allow more with"),
    (lambda n: {"a": b"x" * n}, 2 * M, "larger than 2.0 MiB"),
    (lambda n: Image({"a": bytes(M)}, {"a": bytes(n - M)}), 2 * M, "larger than 2.0 MiB"),
    (lambda n: COMPRESSORS["gzip"](tar({"a": ""}).ljust(n, b"\0")), 5 * M, "larger than 2.0 MiB"),
    (lambda n: tar({f"implied/{i}": "" for i in range(n - 1)}), 512, "more than 512 entries"),
    (lambda n: tar({"d/" * (n - 1) + "f": ""}), 256, "more than 256 names deep"),
    (lambda n: tar({"n" * n: ""}), 255, "longer than 255"),
    (lambda n: tar({"a" + "/" * (n - 2) + "b": ""}), 4095, "longer than 4095"),
    (lambda n: tar(chain(n)), 40, "Too many levels of symbolic links"),
    (lambda n: Image(*[b""] * n), 256, "more than 256 layers"),
    (lambda n: nested(n - 1), 8, "more than 8 deep"),
    (with_index_of, 4 * M, "'index.json': it is larger than 4.0 MiB"),
], ids="tar folder layers stream entries depth name path links layer-count indexes json".split())
def test_each_limit_holds_at_its_edge(images, make, edge, said):
    assert said in images.refusal(make(edge + 1), "--max-size", "2M")
    images.add(make(edge), "--max-size", "2M")


@pytest.mark.parametrize("limit, entries, said", [
    ("size=4m", {"big": bytes(4 * M - 100 * K)}, "the disk is nearly full"),
    ("size=4m,nr_inodes=100", {str(n): "" for n in range(100)}, "nearly out of inodes"),
], ids=["bytes", "inodes"])
def test_an_import_stops_before_the_disk_is_full_and_loses_nothing(cordon, images, limit, entries, said):
    first, big, last = (images.place(tar(files)) for files in ({"a": "kept"}, entries, {"b": bytes(3 * M)}))
    result = cordon.shell(f"""mkdir small; CORDON_HOME=small unshare -rm sh -ec '
        mount -t tmpfs -o {limit} tmpfs small
        cordon image add {first} >&2; cordon image add {big} || echo refused; ls -A small/scratch
        head -c 5M /dev/zero >small/filler || cordon image add {last} || echo full; ls -A small/scratch
        rm small/filler; cordon image add {last} >&2; cat small/images/*/root/a'""")
    assert result.stdout == "refused\nfull\nkept" and said in result.stderr


# Crashes and races

def test_killing_cordon_in_the_middle_leaves_no_helper_and_no_image(cordon, images):
    kept = images.add(tar({"a": "kept"}))
    with images.stall() as process:
        assert cordon.json("images") == {"images": [kept]} and len(images.drafts()) == 1
        process.kill()
        process.wait()
        eventually(lambda: not helpers("image"))
    assert cordon.json("images") == {"images": [kept]} and not images.drafts()


def test_the_helper_is_confined_and_its_death_is_an_error(images):
    with images.stall() as process:
        (helper,) = helpers("image")
        status = Path(f"/proc/{helper}/status").read_text()
        os.kill(helper, 9)
        assert process.wait() == 1 and b"ended with status 137" in process.stderr.read()
    assert "NoNewPrivs:\t1" in status and "Seccomp:\t2" in status
    assert not images.ids() and not images.drafts()


def test_parallel_imports_give_one_image(cordon, images):
    content = tar({str(n): "x" for n in range(200)})
    paths = [images.place(content), images.place(content)]
    processes = [cordon.spawn("image", "add", path, "--name", "one") for path in paths * 4]
    assert {(process.communicate()[0], process.wait()) for process in processes} == {
        (images.ids()[0][:12].encode() + b"\n", 0)}
    assert len(images.ids()) == 1 and len(images.files("one")) == 200 and not images.drafts()


def test_an_import_waits_for_another_of_the_same_source_and_goes_on_if_that_dies(cordon, images):
    path = images.place(tar({"a": "1"}))
    pause = f"strace -e trace=syncfs -e inject=syncfs:delay_enter=60s -o /dev/null cordon image add {path}"
    with subprocess.Popen(pause.split(), env=cordon.env, start_new_session=True) as first:
        eventually(lambda: list(cordon.state.glob("scratch/*/root")))
        second = cordon.spawn("image", "add", path)
        eventually(lambda: any("->" in line and f" {second.pid} " in line for line in open("/proc/locks")))
        os.killpg(first.pid, 9)
    assert second.communicate()[0].decode() == images.ids()[0][:12] + "\n"
    assert len(cordon.json("images")["images"]) == 1 and not images.drafts()


# Commands

def test_images_are_named_listed_and_deleted(cordon, images):
    assert cordon.json("image", "list") == {"images": []}
    first, second, third = (images.add(tar({"a": text}), "--name", "base") for text in "123")
    assert {image["id"]: image.get("name") for image in cordon.json("images")["images"]} == {
        first["id"]: None, second["id"]: None, third["id"]: "base"}
    assert images.add(second["id"][:12], "--name", "v1.2")["name"] == "v1.2"
    assert [third["id"][:12], "base", "tar"] in [line.split()[:3] for line in cordon("images").stdout.splitlines()]
    assert cordon.json("image", "delete", "base", "source1") == {"deleted": [third["id"], first["id"]]}
    assert "there is no image 'base'" in cordon("image", "delete", "base", code=1).stderr
    assert images.add("source1")["id"] == first["id"]
    assert len(cordon.json("image", "delete", "--all")["deleted"]) == 2
    assert [path.name for path in cordon.state.glob("images/**/*")] == ["aliases"]


@pytest.mark.parametrize("words", ["add", "add a b", "add a --max-size much", "add a --name ../x",
                                   "add a --name abcdef012345", "add a --name " + "n" * 64, "delete", "delete a --all"])
def test_misuse_is_explained(cordon, words):
    assert "usage: cordon image" in cordon("image", *words.split(), code=2).stderr


def test_an_image_in_use_cannot_be_deleted(cordon, box, images):
    image = images.add(tar({"a": ""}), "--name", "n" * 63)
    record = box.folder / "sandbox.json"
    record.write_text(json.dumps({**json.loads(record.read_text()), "image": image["id"]}))
    assert cordon.json("images")["images"][0]["sandboxes"] == ["box"]
    assert "is used by 'box'" in cordon("image", "delete", "--all", code=1).stderr
    cordon("delete", "box")
    held = os.open(cordon.state / "images" / image["id"], os.O_RDONLY)
    fcntl.flock(held, fcntl.LOCK_SH)
    assert "another command has the image" in cordon("image", "delete", image["name"], code=1).stderr
    os.close(held)
    cordon("image", "delete", image["name"])


def test_an_image_with_a_damaged_record_is_listed_and_can_be_deleted(cordon, images):
    place = images.root(tar({"a": ""})).parent
    (place / "image.json").write_text("{")
    assert cordon.json("images") == {"images": [{"id": place.name}]}
    assert cordon.json("image", "delete", "--all") == {"deleted": [place.name]}


def test_progress_shows_only_on_a_terminal(cordon, images):
    assert cordon("image", "add", images.place(tar({"a": "1"}))).stderr == ""
    terminal = Terminal(cordon, "cordon", "image", "add", images.place(tar({"a": "2"})))
    assert terminal.finish() == 0 and b" files, " in terminal.seen


# Registries

def test_a_reference_is_fetched_by_skopeo_and_again_when_it_is_added_again(cordon, images, registry):
    image = Image({"a": "1", "b": "1"}, {".wh.b": ""}, env=["K=V"])
    reference = registry.offer(Index(Image({}, architecture="s390x"), image))
    record = images.add(reference)
    assert [record[key] for key in ("id", "kind", "source", "environment")] == [
        image.id, "registry", "docker://" + reference, ["K=V"]]
    assert images.files(image.id) == {"a": "1"}
    assert sorted(os.listdir(images.root(image.id).parent)) == ["image.json", "root"]
    registry.offer(Image({"a": "2"}))
    assert images.files("docker://" + reference) == {"a": "2"}
    cordon("image", "delete", reference)
    assert images.ids() == [image.id]
    assert "skopeo: " in (said := images.refusal(f"{registry.host}/app:absent")) and "manifest unknown" in said


@pytest.mark.parametrize("sizes", [[2 * M], [600 * K, 600 * K]])
def test_a_download_is_bounded(images, registry, sizes):
    reference = registry.offer(Image(*({"a": os.urandom(size)} for size in sizes)))
    assert f"{reference}': the image is larger than 1.0 MiB" in images.refusal(reference, "--max-size", "1M")
    images.add(reference, "--max-size", "3M")


def test_skopeo_dies_with_cordon(cordon, images, registry):
    registry.flowing.clear()
    with cordon.spawn("image", "add", registry.offer(Image({"a": ""}))) as process:
        eventually(lambda: any("/blobs/" in path for path in registry.requests))
        assert skopeos()
        process.kill()
    eventually(lambda: not skopeos())
    assert cordon.json("images") == {"images": []} and not images.drafts()


def test_what_looks_like_a_path_never_goes_to_a_registry(cordon):
    cordon.file("bin/skopeo", '#!/bin/sh\necho "asked for $3"; exit 1', 0o755)
    cordon.file("node/file", "")

    def said(word, path=f"{cordon.home}/bin:/tmp/prefix/bin"):
        return cordon("image", "add", "--", word, env={"PATH": path}, code=1).stderr

    for word in ("./app", "../app", "/app", "~/app", "app/", "app.tar", "app.tar.gz:1", "out/app.tgz", "node/app"):
        assert f"cannot find '{word}': No such file" in said(word)
    for word in ("-app", "two words", "docker://"):
        assert "is not a file, an image or a registry reference" in said(word)
    assert "there is no image" in said("0123456789ab") and "not a file, a folder or a pipe" in said("/dev/null")
    for word in ("app", "node:22", "team/app:1", "docker://node/app"):
        assert "skopeo: asked for docker://" + word.removeprefix("docker://") in said(word)
    assert "takes skopeo; install that" in said("app", "/tmp/prefix/bin")


@pytest.mark.root
def test_started_by_root_the_sandboxes_user_unpacks_and_owns_every_file(cordon, box, images, registry):
    box("true")
    owner = cordon.json("get", "box")["enforced"]["host_uid"]
    private = images.place({"etc/shadow": b"x"})
    (private / "etc/shadow").chmod(0)
    for source in (private, tar({"d/f": "1", "l": symlink("d")}), Image({"d/f": "2"}), registry.offer(Image({"f": ""}))):
        root = images.root(source)
        assert {(path.lstat().st_uid, path.lstat().st_gid) for path in (root, *root.rglob("*"))} == {(owner, owner)}
    with images.stall() as process:
        status = Path(f"/proc/{helpers('image')[0]}/status").read_text()
        process.kill()
        process.wait()
        eventually(lambda: not helpers("image"))
    assert owner != 0 and f"Uid:\t{owner}\t{owner}\t{owner}" in status and "CapPrm:\t0000000000000000" in status
