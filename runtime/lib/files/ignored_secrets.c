#include "runtime/lib/files/ignored_secrets.h"

#include <fnmatch.h>

#include "runtime/lib/base/environment.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/base/span.h"
#include "runtime/lib/files/gitpaths.h"

enum { SETTINGS_BYTES_MAX = 32 << 20 };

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

static const char *const package_folders[] = {
	"*/node_modules/*", "*/site-packages/*", "*/dist-packages/*", "*/vendor/*", "*/.yarn/*",
	"*/.terraform/modules/*", "*/_deps/*",
};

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

bool ignored_secrets_is_name(const char *path, bool is_folder)
{
	auto_free char *name = path_leaf(path);

	if (is_folder)
		return matches_any(secret_folders, COUNT(secret_folders), name);
	return matches_any(secret_files, COUNT(secret_files), name) &&
	       !matches_any(harmless, COUNT(harmless), name);
}

void ignored_secrets_open(struct ignored_secrets *secrets, const char *folder, bool excludes)
{
	*secrets = (struct ignored_secrets){ { folder, -1 }, .excludes = excludes };
}

static int find_user_files(struct strings *files, struct error *err)
{
	const char *settings = environment_get("XDG_CONFIG_HOME");
	auto_git_paths struct git_paths paths = { 0 };
	auto_git_user struct git_user user = { 0 };
	size_t budget = SETTINGS_BYTES_MAX;

	git_user_find(&user);
	for (size_t i = 0; i < user.files.count; i++)
		if (git_paths_read(&paths, &user, user.files.items[i], &budget, err) < 0)
			return -1;
	*files = paths.ignores;
	paths.ignores = (struct strings){ 0 };
	strings_adopt(files, settings && *settings ? xformat("%s/git/ignore", settings) :
						     xformat("%s/.config/git/ignore", user.home));
	return 0;
}

static int check_ignored(struct ignored_secrets *secrets, const char *path, bool is_folder)
{
	if (secrets->has_failed || (secrets->user_files.count == 0 &&
				    find_user_files(&secrets->user_files, &secrets->failure) < 0))
		return -1;
	secrets->filter.ignores.user_files = &secrets->user_files;
	return ignore_filter_matches(&secrets->filter, path, is_folder, &secrets->failure);
}

bool ignored_secrets_leave_out(struct ignored_secrets *secrets, const char *path, bool is_folder)
{
	struct strings *found = &secrets->found;

	if (!ignored_secrets_is_name(path, is_folder))
		return false;

	auto_free char *rooted = xformat("/%s", path);
	if (matches_any(package_folders, COUNT(package_folders), rooted))
		return false;

	int is_ignored = check_ignored(secrets, path, is_folder);
	secrets->has_failed = is_ignored < 0;
	if (is_ignored == 0)
		return false;
	if (is_ignored > 0 &&
	    !(found->count > 0 && path_is_in(path, found->items[found->count - 1])))
		strings_add(found, path);
	return secrets->excludes;
}

int ignored_secrets_check(const struct ignored_secrets *secrets, struct error *err)
{
	if (!secrets->has_failed || !secrets->excludes)
		return 0;
	*err = secrets->failure;
	error_take_remedy(err); /* that one is for an upload */
	return fail_advising(err, "fix that, or set 'ignored_secrets = copy' under [filesystem]");
}

void ignored_secrets_close(struct ignored_secrets *secrets)
{
	if (secrets->filter.folder)
		ignore_filter_close(&secrets->filter);
	strings_free(&secrets->user_files);
	strings_free(&secrets->found);
}
