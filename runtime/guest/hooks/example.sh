#!/bin/bash
# example.sh FOLDER COMMANDS: runs commands from a skill's Markdown, as an agent's shell would. It
# goes on after one that fails, and ends with that one's status.

exec {cordon_errors}>&2
cordon_state=/tmp/.example-variables

# The commands may have sent their own errors elsewhere.
# shellcheck disable=SC2317 # bash calls it
command_not_found_handle() {
	if [[ $1 = python ]]; then
		python3 "${@:2}"
		return
	fi
	echo "$1: command not found" >&"$cordon_errors"
	return 127
}

# Variables last from one example to the next, but "TOKEN=your-token" does not replace a decoy for good.
cordon_given=$(export -p)
# shellcheck disable=SC1090 # the last example wrote it
[[ ! -f $cordon_state ]] || . "$cordon_state"
eval "$cordon_given"
unset cordon_given
cordon_status=0

cd -- "$1" || exit
trap 'export -p >"$cordon_state"' EXIT
trap 'cordon_status=$?' ERR
eval "set -a --; $2"
exit "$cordon_status"
