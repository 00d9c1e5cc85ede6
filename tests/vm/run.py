#!/usr/bin/python3
"""run.py BUILD [PYTEST-ARGUMENTS...]

Runs the tests (tests/e2e, given no arguments) in an emulated machine with Debian's kernel,
no network device and a delegated cgroup v2 subtree. The guest sees this machine's files, read-only.
Exits with pytest's status, or with 125 if there is none: the guest crashed, or outlasted
CORDON_VM_TIMEOUT seconds (two hours by default).
"""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import zlib
from pathlib import Path
from typing import NamedTuple, NoReturn


class Architecture(NamedTuple):
    qemu: str
    machine: str
    kernel_package: str
    console: str


ARCHITECTURES = {
    "x86_64": Architecture("qemu-system-x86_64", "q35", "linux-image-amd64", "ttyS0"),
}
# The guest loads nothing on demand. ext4 needs crc32c_generic without saying that it depends on it.
MODULES = "virtio_pci virtio_blk virtio_console 9pnet_virtio 9p crc32c_generic ext4 overlay veth".split()
HERE = Path(__file__).resolve().parent
NO_STATUS = 125


def fail(message: str) -> NoReturn:
    print(f"run.py: {message}", file=sys.stderr)
    sys.exit(NO_STATUS)


def program(name: str) -> str:
    return shutil.which(name) or shutil.which(name, path="/usr/sbin:/sbin") or fail(f"{name} is not installed")


def run(name: str, *arguments: str | Path, cwd: Path | None = None, input: bytes = b"") -> bytes:
    result = subprocess.run([program(name), *arguments], cwd=cwd, input=input, capture_output=True)
    if result.returncode != 0:
        fail(f"{name} failed:\n{result.stderr.decode(errors='replace')}")
    return result.stdout


def in_load_order(names: list[str], files: dict[str, Path]) -> list[Path]:
    order = []
    for name in names:
        file = files[name.replace("-", "_")]
        (depends,) = re.findall(rb"\0depends=([\w,-]*)\0", file.read_bytes())
        order += [*in_load_order(depends.decode().replace(",", " ").split(), files), file]
    return list(dict.fromkeys(order))


def fetch_kernel(metapackage: str, cache: Path, work: Path) -> Path:
    """Returns a folder that has vmlinuz, and modules/ with names that sort in the order to load them."""
    found = re.search(r"Depends: (linux-image-\S+)", run("apt-cache", "depends", metapackage).decode())
    if not found:
        fail(f"apt knows no {metapackage}: this needs Debian 12's package lists (apt-get update)")
    kernel = cache / f"{found[1]}-{zlib.crc32(' '.join(MODULES).encode()):08x}"
    if kernel.exists():
        return kernel
    print(f"Downloading and unpacking {found[1]} (not installing it)", file=sys.stderr)
    unpacked, kept = work / "unpacked", work / "kernel"
    run("apt-get", "download", found[1], cwd=work)
    run("dpkg-deb", "--extract", next(work.glob("*.deb")), unpacked)
    (kept / "modules").mkdir(parents=True)
    shutil.copy(next(unpacked.glob("boot/vmlinuz-*")), kept / "vmlinuz")
    files = {file.stem.replace("-", "_"): file for file in unpacked.rglob("*.ko")}
    for index, file in enumerate(in_load_order(MODULES, files)):
        shutil.copy(file, kept / "modules" / f"{index:02}-{file.name}")
    shutil.rmtree(unpacked)
    return kernel if kernel.exists() else kept.rename(kernel)  # another run may have been faster


def make_initramfs(kernel: Path, build: Path, arguments: list[str], work: Path) -> None:
    root = work / "root"
    shutil.copytree(kernel / "modules", root / "modules")
    shutil.copy(program("busybox"), root)
    shutil.copy(HERE / "init.sh", root / "init")
    (root / "init").chmod(0o755)
    (root / "arguments").write_text(shlex.join([str(HERE.parent.parent), str(build), *arguments]))
    names = "\n".join(str(path.relative_to(root)) for path in sorted(root.rglob("*")))
    (work / "initramfs").write_bytes(run("busybox", "cpio", "-o", "-H", "newc", cwd=root, input=names.encode()))


def emulate(architecture: Architecture, kernel: Path, work: Path, timeout: float) -> None:
    """Copies the guest's output to ours until it ends. A file loses nothing when the reader is slow."""
    options = f"""
        -machine {architecture.machine} -accel tcg -smp 2 -m 3G
        -nodefaults -no-user-config -nic none -display none -no-reboot
        -initrd initramfs -serial file:console -drive file=scratch,format=raw,if=virtio,cache=unsafe
        -virtfs local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap
        -device virtio-serial-pci
        -chardev file,id=output,path=output -device virtserialport,chardev=output,nr=1
        -chardev file,id=status,path=status -device virtserialport,chardev=status,nr=2
    """.split()
    command = [program("setpriv"), "--pdeathsig=KILL", program(architecture.qemu), *options,
               "-kernel", str(kernel / "vmlinuz"),
               "-append", f"console={architecture.console} quiet oops=panic panic=-1 mitigations=off"]
    deadline = time.monotonic() + timeout
    with open(work / "output", "rb") as output, subprocess.Popen(command, cwd=work, stdin=subprocess.DEVNULL) as qemu:
        try:
            is_running = True
            while is_running and time.monotonic() < deadline:
                time.sleep(0.1)
                is_running = qemu.poll() is None
                sys.stdout.buffer.write(output.read())
                sys.stdout.buffer.flush()
            if is_running:
                print(f"\nrun.py: gave up after {timeout:g} seconds", file=sys.stderr)
        finally:
            qemu.kill()


def main() -> int:
    if len(sys.argv) < 2 or not Path(sys.argv[1], "bin/cordon").exists():
        fail("usage: run.py BUILD [PYTEST-ARGUMENTS...], where make has built BUILD/bin/cordon")
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    architecture = ARCHITECTURES.get(os.uname().machine) or fail(f"there is no guest for {os.uname().machine}")
    timeout = float(os.environ.get("CORDON_VM_TIMEOUT", 7200))
    build = Path(sys.argv[1]).resolve()
    cache = build / "vm"
    cache.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache) as folder:
        kernel = fetch_kernel(architecture.kernel_package, cache, Path(folder))
    # Not in BUILD, which isolated.py may copy with the checkout.
    with tempfile.TemporaryDirectory(prefix="cordon-vm-", dir="/var/tmp") as folder:
        work = Path(folder)
        make_initramfs(kernel, build, sys.argv[2:] or ["tests/e2e"], work)
        for name in ("scratch", "console", "output", "status"):
            (work / name).touch()
        run("mkfs.ext4", "-q", "-O", "^has_journal", work / "scratch", "8G")
        emulate(architecture, kernel, work, timeout)
        if status := (work / "status").read_text():
            return int(status)
        fail("the tests did not finish. The guest's console:\n" + (work / "console").read_text(errors="replace"))


if __name__ == "__main__":
    sys.exit(main())
