#!/bin/sh
# install-package.sh [CORDON]: npm may fetch from a registry, and not publish to it.
set -eu
# shellcheck source=examples/common.sh
. "$(dirname "$0")/common.sh"

# For the public registry, all of [network] and [egress] below is: use = npm
serve tls
mkdir package
echo '{"name": "greet", "version": "1.0.0"}' >package/package.json
echo 'console.log("Hello from the package.")' >package/index.js
tar czf site/greet.tgz package
policy install.ini <<END
[network]
ca = site.pem

[egress registry]
host = site.test
port = $port
address = 127.0.0.1
allow = GET /*.tgz
END

cordon create build --policy install.ini
cordon exec build -- npm install --silent "https://site.test:$port/greet.tgz"
cordon exec build -- node --require greet --eval ''
cordon exec build -- curl -s -X PUT "https://site.test:$port/greet"
