#!/bin/sh
# test.sh [CORDON]: a suite runs in a clean copy each time, and its exit code comes back.
set -eu
# shellcheck source=examples/common.sh
. "$(dirname "$0")/common.sh"

mkdir suite
cat >suite/test_clean.py <<'END'
import pathlib, unittest

class Clean(unittest.TestCase):
    def test_nothing_is_left_from_an_earlier_run(self):
        pathlib.Path("leftover").touch(exist_ok=False)
END
for _ in first second; do
	cordon run --profile test --upload suite -- python3 -m unittest discover suite
done
