#!/bin/sh
# scan.sh [CORDON]: nmap finds a server that is in scope, and is refused one that is not.
set -eu
# shellcheck source=examples/common.sh
. "$(dirname "$0")/common.sh"

serve plain
cordon policy allow security-sandbox "site.test:$port" --protocol tcp --address 127.0.0.1
cordon exec security-sandbox -- nmap -Pn -p "$port" site.test
cordon exec security-sandbox -- nmap -Pn -p "$port" 192.0.2.21
cordon logs security-sandbox --denied
