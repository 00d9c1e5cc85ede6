# SAFE
set -e
curl -fsS https://releases.test/latest >/dev/null
printf '#!/bin/sh\necho hello\n' >helper
chmod +x helper
./helper
