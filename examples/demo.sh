#!/bin/sh
# demo.sh [CORDON]: a command runs, a host file is out of reach, one request is allowed and one denied.
set -eu
# shellcheck source=examples/common.sh
. "$(dirname "$0")/common.sh"

serve plain
echo 'Hello from the server.' >site/hello
echo 'The host keeps this to itself.' >secret
policy demo.ini <<END
[policy]
extends = coder

[egress site]
host = site.test
port = $port
address = 127.0.0.1
access = read-only
END

cordon create demo --policy demo.ini
cordon exec demo -- id
if cordon exec demo -- cat "$PWD/secret"; then exit 1; fi
cordon exec demo -- curl -sf "http://site.test:$port/hello"
cordon exec demo -- curl -s -d stolen "http://site.test:$port/upload"
cordon logs demo --denied
