#!/bin/sh
# install-gate.sh SKILL FOLDER: copies a skill into FOLDER, but only if an inspection finds it SAFE.
set -eu
[ $# -eq 2 ] || { echo "usage: install-gate.sh SKILL FOLDER" >&2 && exit 2; }

status=0
cordon inspect --path "$1" --mode honeypot || status=$?
case $status in
0) mkdir -p "$2" && cp -R "${1%/}" "$2/" && echo "Installed $1." ;;
3) echo "Not installed: read the warnings, and copy it yourself if you agree with them." ;;
4) echo "Not installed: it steals credentials." ;;
*) echo "Not installed: there is no verdict." ;;
esac
exit "$status"
