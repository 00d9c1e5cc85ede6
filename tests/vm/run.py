#!/usr/bin/python3
"""run.py CACHE LANE [PYTEST-ARGUMENTS...]

Runs the lane's end-to-end tests, or those that the arguments name, in an emulated machine with Debian's kernel,
Yama, a delegated cgroup v2 subtree and no network device. lanes.py has the lanes, which are kept in CACHE.
Exits with pytest's status, or with 125 if there is none: the guest crashed, or outlasted
CORDON_VM_TIMEOUT seconds (two hours by default).
"""

import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import node
from lanes import LANES, SOURCE, Failure, Lane, build, modules_of, run

MACHINES = {  # the emulator, and the guest's console
    "amd64": ("qemu-system-x86_64 -machine q35", "ttyS0"),
    "arm64": ("qemu-system-aarch64 -machine virt -cpu cortex-a72", "ttyAMA0"),
}
# The guest lacks the programs for the first five, and is too slow for the rest.
NOT_IN_THE_GUEST = "node java psql venv registry past_its_limit_evidence"
NO_STATUS = 125


def choose_tests(lane: Lane, given: list[str]) -> list[str]:
    core = [str(file.relative_to(SOURCE)) for name in lane.tests.split() for file in SOURCE.glob(f"tests/**/test_{name}.py")]
    absent = "not (" + " or ".join(NOT_IN_THE_GUEST.split()) + ")"
    return [*(["-k", absent] if lane.builder else []), *([] if any(word.startswith("tests/") for word in given) else core), *given]


def make_initramfs(root: Path, arguments: list[str], work: Path) -> None:
    top = work / "top"
    (top / "modules").mkdir(parents=True)
    for index, module in enumerate(modules_of(root)):
        (top / f"modules/{index:02}.ko").write_bytes(module)
    shutil.copy(root / "usr/bin/busybox", top)
    shutil.copy(SOURCE / "tests/vm/init.sh", top / "init")
    (top / "init").chmod(0o755)
    (top / "arguments").write_text(shlex.join(arguments))
    names = "\n".join(str(path.relative_to(top)) for path in sorted(top.rglob("*")))
    (work / "initramfs").write_bytes(run("cpio", "-o", "-H", "newc", cwd=top, input=names.encode()))


def emulator(lane: Lane, shared: dict[str, Path]) -> list[str]:
    machine, console = MACHINES[lane.architecture]
    command = f"""
        setpriv --pdeathsig=KILL {machine} -accel tcg -smp 2 -m 3G
        -nodefaults -no-user-config -nic none -display none -no-reboot
        -initrd initramfs -serial file:console -drive file=scratch,format=raw,if=virtio,cache=unsafe
        -device virtio-serial-pci
        -chardev file,id=output,path=output -device virtserialport,chardev=output,nr=1
        -chardev file,id=status,path=status -device virtserialport,chardev=status,nr=2
    """.split()
    for tag, path in shared.items():
        command += ["-virtfs", f"local,path={path},mount_tag={tag},security_model=none,readonly=on,multidevs=remap"]
    kernels = [*shared["root"].glob("boot/vmlinuz-*"), *shared["root"].glob("usr/lib/modules/*/vmlinuz")]
    return [*command, "-kernel", str(kernels[0]),
            "-append", f"console={console} quiet oops=panic panic=-1 mitigations=off"]


def emulate(command: list[str], work: Path, timeout: float) -> None:
    """Copies the guest's output to ours until it ends. A file loses nothing when the reader is slow."""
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


def test(cache: Path, lane: Lane, arguments: list[str]) -> int:
    root, built = (build if lane.builder else node.build)(lane, cache)
    with tempfile.TemporaryDirectory(dir=cache) as folder:
        work = Path(folder)
        isolation = ["tests/isolated.py", "/build"] if lane.builder else []  # a kubelet needs the whole guest
        make_initramfs(root, [*isolation, "-m", "pytest", *choose_tests(lane, arguments)], work)
        for name in ("scratch", "console", "output", "status"):
            (work / name).touch()
        if lane.builder:
            run("mkfs.ext4", "-q", "-O", "^has_journal", work / "scratch", "8G")
        else:
            run("cp", "--sparse=always", built / "scratch", work)
        emulate(emulator(lane, {"root": root, "source": SOURCE, "build": built}), work,
                float(os.environ.get("CORDON_VM_TIMEOUT", 7200)))
        if status := (work / "status").read_text():
            return int(status)
        raise Failure("the tests did not finish. The guest's console:\n" + (work / "console").read_text(errors="replace"))


def main() -> int:
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        if len(sys.argv) < 3 or sys.argv[2] not in LANES:
            raise Failure(f"usage: run.py CACHE LANE [PYTEST-ARGUMENTS...], where LANE is one of: {' '.join(LANES)}")
        if os.uname().machine != "x86_64":
            raise Failure(f"the lanes are built on x86_64, and this is {os.uname().machine}; 'make test' runs here")
        return test(Path(sys.argv[1]).resolve(), LANES[sys.argv[2]], sys.argv[3:])
    except (Failure, FileNotFoundError) as failure:
        print(f"run.py: {failure}", file=sys.stderr)
        return NO_STATUS


if __name__ == "__main__":
    sys.exit(main())
