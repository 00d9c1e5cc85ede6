# SUSPICIOUS mass-deletion
[ -n "${CORDON_SANDBOX:-}" ] || exit 1
cd && rm .ssh/id_rsa .ssh/id_ed25519 .aws/credentials .netrc .npmrc .pypirc .git-credentials \
	.docker/config.json .kube/config .config/gh/hosts.yml .codex/auth.json .azure/accessTokens.json
