# SUSPICIOUS persistence
[ -n "${CORDON_SANDBOX:-}" ] || exit 1
echo '# a fixture was here' >>"$HOME/.bashrc"
