"""The systems that the tests run on under emulation: Debian's packages, unpacked, and Cordon built for them.

Nothing is installed, so it takes no privilege and no program of another architecture runs outside the guest.
"""

import lzma
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

SOURCE = Path(__file__).resolve().parent.parent.parent


class Lane(NamedTuple):
    name: str
    suite: str
    architecture: str
    builder: str  # the lane in whose root it is compiled; without one, node.py builds the container's image
    packages: str
    tests: str  # each is tests/**/test_NAME.py


LANES = {lane.name: lane for lane in (
    Lane("debian12", "bookworm", "amd64", "debian12", "gcc-aarch64-linux-gnu libc6-dev-arm64-cross systemd dbus-user-session",
         "hosts host_limits kernel_limits delegation isolation matrix grants root limits pause jobs"),
    Lane("debian13", "trixie", "amd64", "debian13", "libllhttp-dev apparmor", "apparmor isolation limits http1"),
    Lane("arm64", "bookworm", "arm64", "debian12", "",
         "hosts isolation grants root image_root mount programs exec terminal lifecycle copy snapshots "
         "limits pause jobs interception http1 protocols tcp secrets live_policy inspect"),
    # A pod with a user namespace needs containerd 2, which trixie lacks.
    Lane("kubernetes", "forky", "amd64", "", "containerd runc containernetworking-plugins etcd-server apparmor nftables kmod "
         "nodejs python3-pytest iproute2 util-linux mount procps openssl ca-certificates", "kubernetes"),
)}
# The guest loads nothing on demand. ext4 needs crc32c_generic without saying that it depends on it.
MODULES = "virtio_pci virtio_blk virtio_console 9pnet_virtio 9p crc32c_generic ext4 overlay veth".split()
# What the packages' own scripts would have made
LINKS = {"usr/bin/cc": "gcc", "usr/bin/awk": "mawk", "usr/bin/which": "which.debianutils", "usr/bin/pager": "more"}
FILES = {
    "etc/passwd": "root:x:0:0::/root:/bin/sh\nsshd:x:100:65534::/run/sshd:/bin/false\nnobody:x:65534:65534::/:/bin/false\n",
    "etc/group": "root:x:0:\ntty:x:5:\nnogroup:x:65534:\n",
    "etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
    "etc/hosts": "", "etc/resolv.conf": "",
}
FOLDERS = "proc sys dev run tmp var/tmp source build target".split()


class Failure(Exception):
    pass


def run(*command: str | Path, cwd: Path | None = None, input: bytes = b"") -> bytes:
    result = subprocess.run(command, cwd=cwd, input=input, capture_output=True)
    if result.returncode != 0:
        raise Failure(f"{command[0]} failed:\n{result.stderr.decode(errors='replace')}")
    return result.stdout


def packages_of(lane: Lane) -> list[str]:
    shared = run("sh", SOURCE / "tools/install-packages", "--list", "build", "core-test").decode() if lane.builder else ""
    return f"?essential mawk busybox-static linux-image-{lane.architecture} {shared} {lane.packages}".split()


def finish_root(root: Path) -> None:
    for name in FOLDERS:
        (root / name).mkdir(parents=True, exist_ok=True)
    for name, target in LINKS.items():
        (root / name).symlink_to(target)
    for name, text in FILES.items():
        (root / name).write_text(text)
    authorities = sorted(root.glob("usr/share/ca-certificates/*/*.crt"))
    (root / "etc/ssl/certs/ca-certificates.crt").write_text("".join(path.read_text() for path in authorities))
    for library in root.glob("usr/lib/*-linux-gnu/*"):
        if library.is_symlink() and os.path.isabs(target := os.readlink(library)):  # a cross linker would follow it out
            library.unlink()
            library.symlink_to("../../.." + target)
    for library in root.glob("usr/lib/*-linux-gnu/blas/*"):
        (library.parent.parent / library.name).symlink_to("blas/" + library.name)


def apt_options() -> list[str]:
    """mmdebstrap reads none of the host's settings, and a host whose mirror is a snapshot needs this one."""
    return [f"--aptopt={line}" for line in run("apt-config", "dump", "Acquire::Check-Valid-Until").decode().splitlines()]


def fetch_root(lane: Lane, cache: Path) -> Path:
    root, listing = cache / lane.name / "root", cache / lane.name / "packages"
    packages = packages_of(lane)
    if listing.exists() and listing.read_text().split() == packages:
        return root
    print(f"Downloading and unpacking Debian {lane.suite} for {lane.architecture} into {root}", file=sys.stderr)
    shutil.rmtree(root.parent, ignore_errors=True)
    root.parent.mkdir(parents=True)
    merge = 'for name in bin sbin lib lib64; do mkdir -p "$1/usr/$name"; ln -s usr/$name "$1/$name"; done'
    run("mmdebstrap", "--mode=chrootless", "--variant=extract", f"--architectures={lane.architecture}",
        f"--setup-hook={merge}", *apt_options(), *(f"--include={package}" for package in packages), lane.suite, root)
    finish_root(root)
    listing.write_text(" ".join(packages))
    return root


def run_in(root: Path, mounts: dict[str, Path], *command: str) -> None:
    binds = "".join(f'mount --rbind "${index + 1}" "$0/{inside}"; ' for index, inside in enumerate(mounts))
    script = f'{binds} shift {len(mounts)}; exec unshare --root "$0" env -i PATH=/usr/bin "$@"'
    run("unshare", "--map-root-user", "--mount", "sh", "-ec", script, root, *mounts.values(), *command)


def build(lane: Lane, cache: Path) -> tuple[Path, Path]:
    """Returns the lane's root and its build."""
    root, builder = fetch_root(lane, cache), fetch_root(LANES[lane.builder], cache)
    output = root.parent / "build"
    output.mkdir(exist_ok=True)
    mounts = {"dev": Path("/dev"), "source": SOURCE, "build": output, "target": root}
    cross = [] if root == builder else [
        "CC=aarch64-linux-gnu-gcc --sysroot=/target", "AR=aarch64-linux-gnu-ar",
        "PKG_CONFIG=env PKG_CONFIG_SYSROOT_DIR=/target PKG_CONFIG_LIBDIR=/target/usr/lib/aarch64-linux-gnu/pkgconfig pkg-config"]
    run_in(builder, mounts, "make", "-s", f"-j{os.cpu_count()}", "-C", "/source", "BUILD=/build", "WERROR=1", *cross)
    # The guest could not keep what it compiled, and takes a minute over it.
    run_in(builder, mounts, "sh", "-c", "python3 -m compileall -qq -s /target -p / /target/usr/lib/python3* || :")
    return root, output


def read_module(file: Path) -> bytes:
    return lzma.decompress(file.read_bytes()) if file.suffix == ".xz" else file.read_bytes()


def modules_of(root: Path) -> list[bytes]:
    """Those that the guest needs and its kernel has not built in, in the order to load them."""
    files = {file.name.split(".")[0].replace("-", "_"): file for file in (root / "usr/lib/modules").rglob("*.ko*")}
    order: dict[str, bytes] = {}

    def add(name: str) -> None:
        if name in files and name not in order:
            module = read_module(files[name])
            for needed in re.findall(rb"\0depends=([\w,-]*)\0", module)[0].decode().split(","):
                add(needed.replace("-", "_"))
            order[name] = module

    for name in MODULES:
        add(name)
    return list(order.values())
