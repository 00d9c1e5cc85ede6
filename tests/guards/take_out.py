"""take_out.py [PROMISE | WORDS]...

Takes the guards (see table.py) out one at a time, in a scratch copy of the tree, and reports whether
the test that each names then fails. The arguments pick guards, by promise or by part of the name.
A weakened build runs only through isolated.py.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from table import SOURCE, Guard, find_tests, read_guards

CONTROL = "test_run_leaves_no_file_and_no_process"  # a build that cannot start fails every test
PATIENCE = 15  # seconds, for a test that waits for what a missing guard no longer does
CAUGHT = "caught"


@dataclass
class Results:
    passed: set[str]
    failed: dict[str, str]  # with the start of the first complaint
    output: str


class Scratch:
    """The sources and their build in `tree`; the tests apart, since isolated.py copies all beside them."""

    def __init__(self, folder: Path) -> None:
        self.tree, self.tests, self.files = folder / "tree", folder / "run/tests", find_tests()
        self.build = self.tree / "build"
        shutil.copytree(SOURCE, self.tree, ignore=shutil.ignore_patterns(".git", "build", "node_modules"))
        shutil.copytree(self.tree / "tests", self.tests, ignore=shutil.ignore_patterns("samples", "*.[ch]"))
        harness = self.tests / "e2e/harness.py"
        harness.write_text(re.sub(r"(?m)^PATIENCE = \d+", f"PATIENCE = {PATIENCE}", harness.read_text()))

    def unit_program(self, test: str) -> str | None:
        return f"build/{self.files[test].with_suffix('')}" if self.files[test].suffix == ".c" else None

    def make(self, tests: set[str]) -> str | None:
        """Builds what the tests need. Returns the compiler's complaint, if any."""
        targets = {self.unit_program(test) or "all" for test in tests}
        compiler = f"{'ccache ' if shutil.which('ccache') else ''}{os.environ.get('CC', 'cc')}"
        made = subprocess.run(
            ["make", "-s", f"CC={compiler}", "BUILD=build", "CFLAGS=-O0 -w", "FORTIFY=", "STATIC=no", "WERROR=", *targets],
            cwd=self.tree, capture_output=True, text=True)
        return made.stderr if made.returncode else None

    def isolated(self, *arguments: str) -> str:
        return subprocess.run([sys.executable, self.tests / "isolated.py", self.build, *arguments], text=True,
                              errors="replace", stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout

    def run_unit(self, program: str) -> Results:
        for part in ("bin", "libexec"):
            (self.build / part).mkdir(exist_ok=True)
        staged = Path(shutil.copy(self.tree / program, self.build / "bin/unit"))
        output = self.isolated("-c", "import os; os.execlp('unit', 'unit')")
        staged.unlink()
        return Results(set(re.findall(r"\[ +OK \] (\w+)", output)),
                       dict(re.findall(r"\[ RUN +\] (\w+)\n(?!\[ +(?:OK|SKIPPED))(.*)", output)), output)

    def run_end_to_end(self, tests: list[str], as_root: bool, *options: str) -> Results:
        # Spelled as one word, it spares isolated.py's second pass, which is root's.
        pytest = ["-m", "pytest"] if as_root else ["-mpytest"]
        output = self.isolated(*pytest, "-rA", *options, *(f"{self.files[test]}::{test}" for test in tests))
        why = " ".join(line for pattern in (r"(test_\w+\.py:\d+:) in", r"\nE +(.*)") for line in re.findall(pattern, output)[:1])
        failed = dict.fromkeys(re.findall(r"(?m)^(?:FAILED|ERROR) \S+?::(\w+)", output), why)
        return Results(set(re.findall(r"(?m)^PASSED \S+?::(\w+)", output)) - set(failed), failed, output)

    def passing(self, guards: list[Guard]) -> set[str]:
        """Those of their tests that pass with nothing taken out. Exits if any fails."""
        tests = {CONTROL, *(guard.test for guard in guards)}
        if complaint := self.make(tests):
            sys.exit(complaint)
        runs = [self.run_unit(program) for program in set(map(self.unit_program, tests)) if program]
        runs.append(self.run_end_to_end([test for test in sorted(tests) if not self.unit_program(test)], True))
        for results in runs:
            if results.failed or not results.passed:
                sys.exit(f"{results.output}\nThese have to pass before any guard is taken out.")
        return {test for results in runs for test in results.passed}

    def judge(self, guard: Guard) -> tuple[str, str]:
        if complaint := self.make({guard.test}):
            return "did not build", complaint
        if program := self.unit_program(guard.test):
            results = self.run_unit(program)
        else:
            control = [] if "no start" in guard.notes else [CONTROL]
            results = self.run_end_to_end([*control, guard.test], "as root" in guard.notes, "-x")
            if control and CONTROL not in results.passed:
                return "did not start", results.failed.get(CONTROL, results.output)
        return (CAUGHT, results.failed[guard.test][:150]) if guard.test in results.failed else ("NOT caught", guard.test)

    def try_without(self, guard: Guard) -> tuple[str, str]:
        weakened = guard.weakened(self.tree)
        originals = {path: path.read_text() for path in weakened}
        for path, text in weakened.items():
            path.write_text(text)
        outcome = self.judge(guard)
        for path, text in originals.items():
            path.write_text(text)
        return outcome


def is_picked(guard: Guard, word: str) -> bool:
    return word == guard.promise if re.fullmatch(r"P\d+", word) else word in guard.name


def main(words: list[str]) -> int:
    guards = [guard for guard in read_guards() if not words or any(is_picked(guard, word) for word in words)]
    if not guards:
        sys.exit(f"No guard matches {words}.\n\n{__doc__}")
    for guard in guards:
        guard.weakened(SOURCE)
    tally: Counter[str] = Counter()
    with tempfile.TemporaryDirectory(prefix="cordon-guards-", dir="/var/tmp") as folder:
        scratch = Scratch(Path(folder))
        passing = scratch.passing(guards)
        for guard in guards:
            outcome, why = scratch.try_without(guard) if guard.test in passing else ("skipped", "its test skips here")
            tally[outcome] += 1
            print(f"{outcome:13} {guard.promise:3} {guard.name}\n{'':19} {why}", flush=True)
    print(", ".join(f"{count} {outcome}" for outcome, count in tally.most_common()))
    return int(not set(tally) <= {CAUGHT, "skipped"})


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
