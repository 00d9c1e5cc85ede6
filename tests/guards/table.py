"""Reads the guards: the checks and set-up steps on which the promises of docs/security.md rest.

Each .txt file here lists those of one part of the source, in this form:

P1 what the guard does
    in   its file; without this line, the file of the line before
    old  text that stands once in that file, whatever its white space
    new  what takes its place; without this line, nothing
    test the test that must then fail

Several edits take out layers that back each other up. After a test, "as root" marks one that only
root can run, and "no start" a guard without which the kernel lets no sandbox be built at all.
"""

import re
from dataclasses import dataclass, field
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]


@dataclass
class Edit:
    file: str
    old: str
    new: str = ""

    def apply(self, text: str) -> str:
        """Any white space matches any other, so that reformatting leaves the table true."""
        pattern = r"\s+".join(map(re.escape, self.old.split()))
        changed, count = re.subn(pattern, lambda _: self.new, text)
        if count != 1:
            raise ValueError(f"{self.file} has '{self.old}' {count} times, not once; correct its guard in tests/guards")
        return changed


@dataclass
class Guard:
    promise: str
    name: str
    edits: list[Edit] = field(default_factory=list)
    test: str = ""
    notes: list[str] = field(default_factory=list)

    def weakened(self, tree: Path) -> dict[Path, str]:
        """The text of each file that changes when the guard is taken out."""
        texts: dict[Path, str] = {}
        for edit in self.edits:
            path = tree / edit.file
            texts[path] = edit.apply(texts.get(path) or path.read_text())
        return texts


def read_table(table: Path) -> list[Guard]:
    guards: list[Guard] = []
    file = ""
    for number, line in enumerate(table.read_text().splitlines(), 1):
        key, _, value = line.strip().partition(" ")
        value = value.strip()
        if re.fullmatch(r"P\d+", key):
            guards.append(Guard(key, value))
        elif key == "in":
            file = value
        elif key == "old":
            guards[-1].edits.append(Edit(file, value))
        elif key == "new":
            guards[-1].edits[-1].new = value
        elif key == "test":
            guards[-1].test, *guards[-1].notes = value.split(", ")
        elif key not in ("", "#"):
            raise ValueError(f"{table}:{number}: unknown key '{key}'; use in, old, new or test")
    return guards


def read_guards() -> list[Guard]:
    return [guard for table in sorted(SOURCE.glob("tests/guards/*.txt")) for guard in read_table(table)]


def find_tests() -> dict[str, Path]:
    """The file of each test, from the top of the tree."""
    return {name: path.relative_to(SOURCE)
            for path in sorted([*SOURCE.glob("tests/e2e/*/test_*.py"), *SOURCE.glob("tests/unit/test_*.c")])
            for name in re.findall(r"(?:^def |cmocka_unit_test\(\s*)(test_\w+)", path.read_text(), re.M)}
