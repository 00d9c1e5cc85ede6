#include "runtime/host/store/provider.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/record.h"
#include "runtime/lib/wire/sandbox_name.h"

#define PROVIDERS "../providers"
#define INFERENCE "../inference.json"

static const struct member provider_members[] = {
	MEMBER(struct provider, TEXT, type),
	MEMBER(struct provider, TEXTS, variables),
	MEMBER(struct provider, TEXTS, hosts),
	MEMBER(struct provider, TEXTS, headers),
	OPTIONAL_MEMBER(struct provider, TEXT, url),
	MEMBER(struct provider, TEXT, value),
	{ 0 },
};

static const struct member route_members[] = {
	MEMBER(struct inference_route, TEXT, provider),
	MEMBER(struct inference_route, TEXT, model),
	{ 0 },
};

static int path_of(const char *name, char **ret_path, struct error *err)
{
	if (!sandbox_name_is_valid(name))
		return fail(err, ERR_INVALID,
			    "'%s' is not a provider's name; use a-z, and after the first also 0-9, "
			    "'_' and '-'",
			    name);
	*ret_path = xformat(PROVIDERS "/%s.json", name);
	return 0;
}

static int explain_missing(const char *name, struct error *err)
{
	return fail(err, ERR_NOT_FOUND,
		    "there is no provider '%s'; see 'cordon provider list', or make it with "
		    "'cordon provider create'",
		    name);
}

int provider_read(const struct store *store, const char *name, struct provider *provider,
		  struct arena *arena, struct error *err)
{
	auto_free char *path = NULL;
	json_auto_t *object = NULL;

	if (path_of(name, &path, err) < 0)
		return -1;
	if (json_read_file(store->sandboxes, path, &object, err) < 0)
		return err->code == ENOENT ? explain_missing(name, err) : -1;
	record_read(provider_members, object, provider, arena);
	provider->name = arena_copy_text(arena, name);
	return 0;
}

static int write_private(const struct store *store, const char *path, const struct member *members,
			 const void *record, struct error *err)
{
	auto_fd int root = openat(store->sandboxes, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	json_auto_t *object = record_write(members, record, NULL);
	auto_buffer struct buffer text = { 0 };

	json_write(&text, object, JSON_COMPACT);
	if (root < 0 || flock(root, LOCK_EX) < 0 ||
	    (mkdirat(store->sandboxes, PROVIDERS, 0700) < 0 && errno != EEXIST) ||
	    file_replace(store->sandboxes, path, 0600, buffer_span(&text)) < 0)
		return fail(err, errno, "cannot write '%s/%s'", store->path, path + strlen("../"));
	return 0;
}

int provider_write(const struct store *store, const struct provider *provider, struct error *err)
{
	auto_free char *path = NULL;

	if (path_of(provider->name, &path, err) < 0)
		return -1;
	return write_private(store, path, provider_members, provider, err);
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

int provider_list(const struct store *store, struct strings *names, struct error *err)
{
	auto_dir DIR *dir = dir_open(store->sandboxes, PROVIDERS);

	if (!dir && is_shortage(errno))
		return fail(err, errno, "cannot list the providers");
	for (const struct dirent *entry; dir && (entry = dir_next(dir));) {
		struct span file = span_of(entry->d_name);

		if (span_ends(file, ".json"))
			strings_adopt(names,
				      span_dup(span_first(file, file.length - strlen(".json"))));
	}
	strings_sort(names);
	return 0;
}

int inference_read(const struct store *store, struct inference_route *route, struct arena *arena,
		   struct error *err)
{
	json_auto_t *object = NULL;

	if (json_read_file(store->sandboxes, INFERENCE, &object, err) < 0 && err->code != ENOENT)
		return -1;
	record_read(route_members, object, route, arena);
	return 0;
}

int inference_write(const struct store *store, const struct inference_route *route,
		    struct error *err)
{
	if (route)
		return write_private(store, INFERENCE, route_members, route, err);
	if (unlinkat(store->sandboxes, INFERENCE, 0) < 0 && errno != ENOENT)
		return fail(err, errno, "cannot remove '%s/inference.json'", store->path);
	return 0;
}
