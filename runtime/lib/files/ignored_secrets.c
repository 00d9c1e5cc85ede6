#include "runtime/lib/files/ignored_secrets.h"

#include <fnmatch.h>

#include "runtime/lib/base/path.h"
#include "runtime/lib/base/span.h"

/* clang-format off */
static const char *const secret_files[] = {
	/* Variables */
	".env", ".env.*", "*.env", ".envrc", ".envrc.*", ".dev.vars",
	/* Private keys, and stores of them */
	"id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*", "*.pem", "*.key", "*.p8", "*.p12", "*.pfx",
	"*.ppk", "*.jks", "*.keystore", "*.kdbx",
	/* Logins */
	".npmrc", ".netrc", "_netrc", ".pypirc", ".pgpass", ".my.cnf", ".htpasswd", ".git-credentials",
	".dockercfg", ".vault-token", ".vault_pass*", "auth.json", "token.json", "kubeconfig",
	"credentials", ".credentials", "*credentials.json", "credentials.y*ml", "credentials.toml",
	"credentials.ini", "credentials.csv", "client_secret*.json", "*service[-_]account*.json",
	"serviceaccount*.json", ".secrets", "secrets.json", "secrets.y*ml", "secrets.toml", "*.secret",
	/* Terraform's */
	"*.tfvars", "*.tfstate", "*.tfstate.backup",
};

static const char *const secret_folders[] = { ".ssh", ".aws", ".gnupg", ".kube", ".secrets", "secrets" };

static const char *const harmless[] = {
	"*[._-]example", "*[._-]sample", "*[._-]template", "*.dist", "*.defaults", "*.example.*",
	"*.sample.*", "example.*", "sample.*", "*.pub",
};
/* clang-format on */

static bool matches_any(const char *const *patterns, size_t count, const char *name)
{
	for (size_t i = 0; i < count; i++)
		if (fnmatch(patterns[i], name, FNM_CASEFOLD) == 0)
			return true;
	return false;
}

static bool looks_secret(const char *path, bool is_folder)
{
	auto_free char *name = path_leaf(path);

	if (is_folder)
		return matches_any(secret_folders, COUNT(secret_folders), name);
	return matches_any(secret_files, COUNT(secret_files), name) &&
	       !matches_any(harmless, COUNT(harmless), name);
}

void ignored_secrets_open(struct ignored_secrets *secrets, const char *folder, bool excludes)
{
	*secrets = (struct ignored_secrets){ { folder, -1 }, excludes };
}

bool ignored_secrets_leave_out(struct ignored_secrets *secrets, const char *path, bool is_folder)
{
	if (!looks_secret(path, is_folder))
		return false;

	int is_ignored = secrets->has_failed ? -1 :
					       ignore_filter_matches(&secrets->filter, path,
								     is_folder, &secrets->failure);
	secrets->has_failed = is_ignored < 0;
	if (is_ignored == 0 || (is_ignored > 0 && secrets->filter.ignores.folder_ignored_from))
		return false;
	if (is_ignored > 0)
		strings_add(&secrets->found, path);
	return secrets->excludes;
}

int ignored_secrets_check(const struct ignored_secrets *secrets, struct error *err)
{
	if (!secrets->has_failed || !secrets->excludes)
		return 0;
	*err = secrets->failure;
	if (err->remedy_at) /* that one is for an upload */
		err->text[err->remedy_at - strlen("; ")] = '\0';
	err->remedy_at = 0;
	return fail_advising(err, "fix that, or set 'ignored_secrets = copy' under [filesystem]");
}

void ignored_secrets_close(struct ignored_secrets *secrets)
{
	if (secrets->filter.folder)
		ignore_filter_close(&secrets->filter);
	strings_free(&secrets->found);
}
