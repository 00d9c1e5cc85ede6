#!/bin/sh
# demo.sh [CORDON]: a command runs, a host file is out of reach, and of two requests to a server on
# this machine one is allowed and one denied. It uses a state folder of its own, and removes it.
set -eu

program=$(realpath "$(command -v "${1:-cordon}")")
cd "$(mktemp -d)"
export CORDON_HOME="$PWD/state"
server=
trap '"$program" delete --all; [ -z "$server" ] || kill "$server"; rm -rf "$PWD"' EXIT

cordon() {
	printf '\n$ cordon %s\n' "$*"
	"$program" "$@" 2>&1
}

mkdir site
echo 'Hello from the server.' >site/hello
echo 'The host keeps this to itself.' >secret
python3 -u -m http.server 0 --bind 127.0.0.1 --directory site >server.log 2>&1 &
server=$!
until port=$(sed -n 's/.* port \([0-9]*\) .*/\1/p' server.log) && [ -n "$port" ]; do
	kill -0 "$server"
	sleep 0.1
done

cat >demo.ini <<END
[policy]
extends = coder

[egress site]
host = site.test
port = $port
address = 127.0.0.1
access = read-only
END
echo '$ cat demo.ini'
cat demo.ini

cordon create demo --policy demo.ini
cordon exec demo -- id
if cordon exec demo -- cat "$PWD/secret"; then exit 1; fi
cordon exec demo -- curl -sf "http://site.test:$port/hello"
cordon exec demo -- curl -s -d stolen "http://site.test:$port/upload"
cordon logs demo --denied
