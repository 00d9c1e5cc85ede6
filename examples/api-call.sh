#!/bin/sh
# api-call.sh [CORDON]: a request carries a token that the sandbox never sees.
set -eu
# shellcheck source=examples/common.sh
. "$(dirname "$0")/common.sh"

serve tls
export SITE_TOKEN=the-real-token
policy api.ini <<END
[network]
ca = site.pem

[egress site]
host = site.test
port = $port
address = 127.0.0.1
allow = GET /whoami

[secret SITE_TOKEN]
from = env:SITE_TOKEN
host = site.test
END

cordon create api --policy api.ini
cordon exec api -- printenv SITE_TOKEN
cordon exec api "curl -sf -H \"Authorization: Bearer \$SITE_TOKEN\" https://site.test:$port/whoami"
