# shellcheck shell=sh
# Sourced by the examples. Each runs in a folder and a state folder of its own, which are removed at its
# end, and talks only to a server that it starts on this machine.

program=$(realpath "$(command -v "${1:-cordon}")")
examples=$(realpath "$(dirname "$0")")
cd "$(mktemp -d)" || exit
export CORDON_HOME="$PWD/state"
server=
trap '"$program" delete --all; [ -z "$server" ] || kill "$server"; rm -rf "$PWD"' EXIT

cordon() {
	printf '\n$ cordon %s\n' "$*"
	"$program" "$@" 2>&1
}

# Serves ./site and sets $port: "plain", or with "tls" as site.test under the root ./site.pem.
serve() {
	mkdir -p site
	[ "$1" = plain ] || openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=site.test \
		-addext subjectAltName=DNS:site.test -keyout site.key -out site.pem 2>/dev/null
	python3 "$examples/server.py" "$@" >port &
	server=$!
	until port=$(cat port) && [ -n "$port" ]; do
		kill -0 "$server"
		sleep 0.1
	done 2>/dev/null
}

policy() {
	echo "\$ cat $1"
	tee "$1"
}
