#include "runtime/host/store/provider.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <strings.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/host/store/sandbox.h"
#include "runtime/lib/base/fd.h"

#define PROVIDERS "../providers"
#define INFERENCE "../inference.json"

static const struct provider_type types[] = {
	{ "anthropic", "ANTHROPIC_API_KEY", "api.anthropic.com", "x-api-key",
	  "https://api.anthropic.com" },
	{ "openai", "OPENAI_API_KEY", "api.openai.com", "", "https://api.openai.com/v1" },
	{ "github", "GITHUB_TOKEN GH_TOKEN", "github.com api.github.com uploads.github.com", "" },
	{ "gitlab", "GITLAB_TOKEN", "gitlab.com", "private-token" },
	{ "npm", "NPM_TOKEN", "registry.npmjs.org", "" },
	{ "generic", "", "", "" },
};

const struct provider_type *provider_type_find(const char *name, struct error *err)
{
	static const char *const agents[][2] = { { "claude", "anthropic" },
						 { "claude-code", "anthropic" },
						 { "codex", "openai" } };

	for (size_t i = 0; i < COUNT(agents); i++) /* OpenShell names a type after its agent */
		if (strcasecmp(agents[i][0], name) == 0)
			name = agents[i][1];
	for (size_t i = 0; i < COUNT(types); i++)
		if (strcasecmp(types[i].name, name) == 0)
			return &types[i];
	error_set(err, 0,
		  "'%s' is not a type of provider; use anthropic, openai, github, gitlab, npm or "
		  "generic",
		  name);
	return NULL;
}

static int path_of(const char *name, char **ret_path, struct error *err)
{
	if (sandbox_check_name(name, err) < 0)
		return fail(err, 0,
			    "'%s' is not a provider's name; use a-z, and after the first also 0-9, "
			    "'_' and '-'",
			    name);
	*ret_path = xformat(PROVIDERS "/%s.json", name);
	return 0;
}

static int explain_missing(const char *name, struct error *err)
{
	error_set(err, 0,
		  "there is no provider '%s'; see 'cordon provider list', or make it with "
		  "'cordon provider create'",
		  name);
	err->code = ENOENT;
	return -1;
}

int provider_read(const struct store *store, const char *name, json_t **ret_provider,
		  struct error *err)
{
	auto_free char *path = NULL;

	if (path_of(name, &path, err) < 0)
		return -1;
	if (json_read_file(store->sandboxes, path, ret_provider, err) == 0)
		return 0;
	return err->code == ENOENT ? explain_missing(name, err) : -1;
}

static int write_private(const struct store *store, const char *path, const json_t *value,
			 struct error *err)
{
	auto_fd int root = openat(store->sandboxes, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	auto_buffer struct buffer text = { 0 };

	json_write(&text, value, JSON_COMPACT);
	if (root < 0 || flock(root, LOCK_EX) < 0 ||
	    (mkdirat(store->sandboxes, PROVIDERS, 0700) < 0 && errno != EEXIST) ||
	    file_replace(store->sandboxes, path, 0600, buffer_span(&text)) < 0)
		return fail(err, errno, "cannot write '%s/%s'", store->path, path + strlen("../"));
	return 0;
}

int provider_write(const struct store *store, const char *name, const json_t *provider,
		   struct error *err)
{
	auto_free char *path = NULL;

	return path_of(name, &path, err) < 0 ? -1 : write_private(store, path, provider, err);
}

int provider_remove(const struct store *store, const char *name, struct error *err)
{
	auto_free char *path = NULL;

	if (path_of(name, &path, err) < 0)
		return -1;
	if (unlinkat(store->sandboxes, path, 0) == 0)
		return 0;
	return errno == ENOENT ? explain_missing(name, err) :
				 fail(err, errno, "cannot remove the provider '%s'", name);
}

void provider_list(const struct store *store, struct strings *names)
{
	auto_dir DIR *dir = dir_open_unless_starved(store->sandboxes, PROVIDERS);

	for (const struct dirent *entry; dir && (entry = dir_next(dir));) {
		struct span file = span_of(entry->d_name);

		if (span_ends(file, ".json"))
			strings_adopt(names,
				      span_dup(span_first(file, file.length - strlen(".json"))));
	}
	strings_sort(names);
}

int inference_read(const struct store *store, json_t **ret_choice, struct error *err)
{
	*ret_choice = NULL;
	return json_read_file(store->sandboxes, INFERENCE, ret_choice, err) == 0 ||
			       err->code == ENOENT ?
		       0 :
		       -1;
}

int inference_write(const struct store *store, const json_t *choice, struct error *err)
{
	if (choice)
		return write_private(store, INFERENCE, choice, err);
	if (unlinkat(store->sandboxes, INFERENCE, 0) < 0 && errno != ENOENT)
		return fail(err, errno, "cannot remove '%s/inference.json'", store->path);
	return 0;
}
