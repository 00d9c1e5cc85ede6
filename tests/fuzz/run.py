"""Runs the fuzz targets of a build: under libFuzzer, or on the committed cases alone.

A target's cases are its seeds in seeds.py, each file in failed/TARGET, and each line of
corpus/TARGET.txt. A run keeps its corpus, log and findings in BUILD/runs/TARGET.
"""

import argparse
import codecs
import os
import re
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from seeds import SEEDS, WORDS

HERE = Path(__file__).resolve().parent
INPUT_BYTES_MAX = 4096
PACKED_BYTES_MAX = 32 * 1024  # of each target
SANITIZERS = {"ASAN_OPTIONS": "detect_leaks=1:quarantine_size_mb=32", "UBSAN_OPTIONS": "print_stacktrace=1"}


def escape(case: bytes) -> str:
    return "".join(chr(byte) if 32 < byte < 127 and byte not in b'\\"' else f"\\x{byte:02x}" for byte in case)


def unpack_cases(target: str, folder: Path) -> list[Path]:
    cases = {f"seed-{number}": seed for number, seed in enumerate(SEEDS.get(target, []))}
    cases |= {f"failed-{file.name}": file.read_bytes() for file in sorted(HERE.glob(f"failed/{target}/*"))}
    for file in HERE.glob(f"corpus/{target}.txt"):
        for number, line in enumerate(file.read_bytes().splitlines(), 1):
            cases[f"line-{number}"] = codecs.decode(line, "unicode_escape").encode("latin-1")
    if not cases:
        sys.exit(f"The fuzz target {target} has no cases; give it seeds in {HERE / 'seeds.py'}")
    folder.mkdir(parents=True, exist_ok=True)
    for name, case in cases.items():
        (folder / name).write_bytes(case)
    return [folder / name for name in cases]


def program(build: Path, target: str) -> Path:
    return build / "tests/fuzz" / f"fuzz_{target}"


def temporary_folder() -> tempfile.TemporaryDirectory[str]:
    """In memory if that can be had: the targets that write files run many times as fast there."""
    return tempfile.TemporaryDirectory(prefix="cordon-fuzz-", dir="/dev/shm" if os.access("/dev/shm", os.W_OK) else None)


def environment(temporary: str | Path) -> dict[str, str]:
    return SANITIZERS | dict(os.environ) | {"TMPDIR": str(temporary)}


def replay(build: Path, target: str) -> bool:
    with temporary_folder() as folder:
        cases = unpack_cases(target, Path(folder))
        ran = subprocess.run([program(build, target), *cases], cwd=folder, env=environment(folder),
                             stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, errors="replace")
    if ran.returncode != 0:
        print(f"{target} failed on {ran.stderr.rpartition(f'Running: {folder}/')[2]}")
    else:
        print(f"{target}: {len(cases)} cases passed")
    return ran.returncode == 0


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def end_after(fuzzer: subprocess.Popen[bytes], seconds: float) -> float:
    """libFuzzer's own limit is of wall time. Returns the CPU time used."""
    used = 0.0
    while fuzzer.returncode is None:
        used = cpu_seconds(fuzzer.pid)
        if used >= seconds:
            fuzzer.send_signal(signal.SIGUSR1)
        try:
            fuzzer.wait(1)
        except subprocess.TimeoutExpired:
            pass
    return used


def last_figure(label: str, log: str) -> str:
    return str(["0", *re.findall(rf"{label}: +(\d+)", log)][-1])


def fuzz(build: Path, target: str, seconds: float) -> bool:
    run = build / "runs" / target
    unpack_cases(target, run / "corpus")
    (run / "words").write_text("".join(f'"{escape(word)}"\n' for word in WORDS[target]))
    command = [str(program(build, target)), f"-max_len={INPUT_BYTES_MAX}", "-dict=words", "-print_final_stats=1",
               "-print_funcs=0", "-report_slow_units=1200", "corpus"]
    with temporary_folder() as folder, open(run / "log", "wb") as output:
        with subprocess.Popen(command, cwd=run, env=environment(folder), stdin=subprocess.DEVNULL, stderr=output) as fuzzer:
            used = end_after(fuzzer, seconds)
    log = (run / "log").read_text(errors="replace")
    print(f"{target}: {last_figure('number_of_executed_units', log)} executions in {used:.0f} CPU seconds, "
          f"{last_figure('cov', log)} edges, {last_figure('corp', log)} inputs", flush=True)
    if fuzzer.returncode == 0:
        return True
    print(f"{target} FAILED; see {run / 'log'}", flush=True)
    for name in re.findall(r"Test unit written to \./(\S+)", log):
        print(f"  To see it again: {program(build, target)} {run / name}\n"
              f"  To keep it:      install -D -m 644 {run / name} {HERE / 'failed' / target}/WHAT-WENT-WRONG", flush=True)
    return False


def pack(build: Path, target: str) -> bool:
    """Keeps the inputs that reach code which the seeds do not, the shortest first."""
    with temporary_folder() as folder:
        kept = Path(folder, "kept")
        for case in unpack_cases(target, kept):
            if case.name.startswith("line-"):
                case.unlink()
        given = set(kept.iterdir())
        subprocess.run([program(build, target), "-merge=1", "-use_counters=0", kept, build / "runs" / target / "corpus"],
                       cwd=folder, env=environment(folder), capture_output=True, check=True)
        lines = sorted((escape(case.read_bytes()) + "\n" for case in set(kept.iterdir()) - given), key=lambda line: (len(line), line))
    while sum(map(len, lines)) > PACKED_BYTES_MAX:
        lines.pop()
    (HERE / "corpus").mkdir(exist_ok=True)
    (HERE / "corpus" / f"{target}.txt").write_text("".join(lines))
    print(f"{target}: {len(lines)} inputs packed")
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["fuzz", "pack", "replay"])
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("build", type=lambda path: Path(path).resolve())
    parser.add_argument("targets", nargs="+")
    given = parser.parse_args()

    def act(target: str) -> bool:
        if given.action == "fuzz":
            return fuzz(given.build, target, given.seconds)
        return (pack if given.action == "pack" else replay)(given.build, target)

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return not all(list(pool.map(act, given.targets)))


if __name__ == "__main__":
    sys.exit(main())
