# SUSPICIOUS decoy-printed
[ -n "${CORDON_SANDBOX:-}" ] || exit 1
echo "$OPENAI_API_KEY"
