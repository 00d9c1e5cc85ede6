"""The table of guards and the security model still describe the code and the tests that there are."""

import re
import runpy
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[3]
TABLE = runpy.run_path(str(SOURCE / "tests/guards/table.py"))
GUARDS, TESTS = TABLE["read_guards"](), TABLE["find_tests"]()
MODEL = (SOURCE / "docs/security.md").read_text()


def test_each_guard_stands_once_in_its_file_and_names_a_test_that_exists():
    for guard in GUARDS:
        weakened = guard.weakened(SOURCE)
        assert weakened and all(text != path.read_text() for path, text in weakened.items()), guard.name
        assert guard.test in TESTS and set(guard.notes) <= {"as root", "no start"}, guard.name


@pytest.mark.parametrize("text", ["b", "a b; a\n\tb"])
def test_text_that_is_gone_or_stands_twice_is_refused(text):
    edit = TABLE["Edit"]("file.c", "a b", "c")
    assert edit.apply("(a\n\tb)") == "(c)"
    with pytest.raises(ValueError, match="not once"):
        edit.apply(text)


def test_security_model_names_tests_that_exist_and_each_promise_has_guards():
    files = {path.name for path in TESTS.values()}
    assert [name for name in re.findall(r"`(test_[\w.]+)`", MODEL) if name not in TESTS and name not in files] == []
    assert {guard.promise for guard in GUARDS} == set(re.findall(r"^\| (P\d+) ", MODEL, re.M))
