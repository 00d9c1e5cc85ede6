#!/bin/sh
# samples.sh COMMAND...: makes the files that the command's made-up arguments name, and runs it.

mkdir -p /tmp/sample/folder
echo sample >/tmp/sample/folder/input.txt
for argument; do
	case $argument in
	/tmp/sample/input.json) echo '{}' >"$argument" ;;
	/tmp/sample/input.csv) printf 'name,value\nsample,1\n' >"$argument" ;;
	/tmp/sample/input.xml | /tmp/sample/input.html) echo '<html>sample</html>' >"$argument" ;;
	/tmp/sample/input.*) echo sample >"$argument" ;;
	esac
done
exec "$@"
