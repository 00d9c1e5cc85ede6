#!/bin/sh
# debug.sh [CORDON]: gdb finds where a program crashes. Only the debug profile lets one process trace another.
set -eu
# shellcheck source=examples/common.sh
. "$(dirname "$0")/common.sh"

cat >crash.c <<'END'
static int first(const int *numbers) { return numbers[0]; }
int main(void) { return first(0); }
END
cordon copy crash.c debug-sandbox:
cordon exec debug-sandbox -- gcc -g -o crash crash.c
cordon exec debug-sandbox -- gdb -q -batch -ex run -ex backtrace ./crash
cordon exec coder-sandbox -- strace true || true
