#!/bin/sh
# serve.sh [CORDON]: two programs that use E2B's SDKs, served from this machine.
# Run it in a folder where you have run 'npm install e2b @e2b/code-interpreter'.
set -eu
packages=$PWD/node_modules
# shellcheck source=examples/common.sh
. "$(dirname "$0")/common.sh"

export E2B_API_URL=http://127.0.0.1:3000 E2B_SANDBOX_URL=http://127.0.0.1:3000
E2B_API_KEY=$("$program" serve key create example)
export E2B_API_KEY
"$program" serve >calls.jsonl &
server=$!
curl -fs --retry 9 --retry-connrefused -o /dev/null $E2B_API_URL/ready

ln -s "$packages" node_modules
cp "$examples/sdk.mjs" "$examples/interpreter.mjs" .
node sdk.mjs
node interpreter.mjs
cordon usage --by agent
