"""What the kubernetes lane's guest is given: Kubernetes from conda-forge, and images from packaging/Containerfile.

The images start from a Debian that mmdebstrap makes, so no registry is asked. Unless this runs as root, mmdebstrap
and buildah need a range in /etc/subuid and /etc/subgid.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

from lanes import SOURCE, Failure, Lane, apt_options, fetch_root, run, run_in

PROGRAMS = "kubernetes-server=1.34 kubernetes-node=1.34 kubernetes-client=1.34 kubernetes-helm coredns".split()
BASE_SUITE = "trixie"
PAUSE = 'FROM scratch\nCOPY busybox /\nUSER 65535:65535\nENTRYPOINT ["/busybox", "sleep", "inf"]\n'
# Under emulation, unpacking takes a quarter of an hour. So the guest's containerd does it here, onto the guest's disk.
FILL_DISK = """
mount --rbind /dev "$1/dev"; mount -t proc proc "$1/proc"; mount --bind "$2" "$1/build"
mount -t tmpfs none "$1/run"; mount -t tmpfs none "$1/tmp"; mount --bind "$2/disk" "$1/var/tmp"
trap 'rm -rf "$2/disk/var"' EXIT
chroot "$1" sh -ec '
    printf "version = 3\\ndisabled_plugins = [\\"io.containerd.grpc.v1.cri\\"]" >/run/config.toml
    containerd --config /run/config.toml --root /var/tmp/var/lib/containerd &
    until [ -e /run/containerd/containerd.sock ]; do kill -0 $!; sleep 0.1; done
    for name in pause cordon; do ctr --namespace k8s.io images import --local /build/$name.tar; done
    kill $!; wait'
mkfs.ext4 -qF -O ^has_journal -d "$2/disk" "$3" 8G
"""


def fetch_programs(folder: Path) -> None:
    if (folder / "bin/kubelet").exists():
        return
    if not shutil.which("micromamba"):
        raise Failure("the kubernetes lane takes Kubernetes from conda-forge; install micromamba, and put it on PATH")
    run("micromamba", "create", "--yes", "--prefix", folder, "--override-channels", "--channel", "conda-forge", *PROGRAMS)


def build_images(root: Path, storage: Path) -> None:
    storage.mkdir(exist_ok=True)
    base = storage / "base.tar"
    buildah: list[str | Path] = ["buildah", "--root", storage / "images", "--runroot", storage / "run"]

    def make_image(name: str, *arguments: str | Path) -> None:
        run(*buildah, "build", "--isolation=chroot", "--layers", "--pull-never", f"--tag=localhost/{name}:test", *arguments)

    def make_from_file(name: str, recipe: str, file: Path) -> None:
        with tempfile.TemporaryDirectory(dir=storage) as context:
            shutil.copy(file, context)
            Path(context, "Containerfile").write_text(recipe)
            make_image(name, context)

    print(f"Building the container's image in {storage}", file=sys.stderr)
    if not base.exists():
        run("mmdebstrap", "--variant=minbase", "--format=tar", "--dpkgopt=path-exclude=/usr/share/doc/*",
            "--dpkgopt=path-exclude=/usr/share/locale/*", *apt_options(), BASE_SUITE, base.with_suffix(".part"))
        base.with_suffix(".part").rename(base)
    make_from_file("debian", "FROM scratch\nADD base.tar /\nENV PATH=/usr/sbin:/usr/bin\n", base)
    make_from_file("pause", PAUSE, root / "usr/bin/busybox")
    make_image("cordon", "--build-arg=BASE=localhost/debian:test", "--file", SOURCE / "packaging/Containerfile", SOURCE)
    for name in ("pause", "cordon"):
        (storage / f"{name}.tar").unlink(missing_ok=True)
        run(*buildah, "push", f"localhost/{name}:test", f"docker-archive:{storage}/{name}.tar:localhost/{name}:test")


def fill_disk(root: Path, storage: Path, disk: Path) -> None:
    (storage / "disk").mkdir(exist_ok=True)
    disk.unlink(missing_ok=True)
    as_root = ["buildah", "unshare"] if os.geteuid() else []
    run(*as_root, "unshare", "--mount", "--net", "--pid", "--kill-child", "sh", "-ec", FILL_DISK, "sh", root, storage, disk)


def build(lane: Lane, cache: Path) -> tuple[Path, Path]:
    """Returns the lane's root and its build."""
    root = fetch_root(lane, cache)
    output = root.parent / "build"
    output.mkdir(exist_ok=True)
    # A node loads modules on demand.
    run_in(root, {}, "/usr/sbin/depmod", next(root.glob("usr/lib/modules/*")).name)
    run_in(root, {}, "sh", "-c", "python3 -m compileall -qq /usr/lib/python3* || :")
    fetch_programs(output / "conda")
    build_images(root, cache / "images")
    fill_disk(root, cache / "images", output / "scratch")
    return root, output
