#include "runtime/host/store/own_files.h"

#include <errno.h>
#include <fcntl.h>
#include <strings.h>
#include <unistd.h>

#include "runtime/lib/base/environment.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/wire/helper.h"

enum { SETTINGS_DEPTH = 8, HELPERS_DEPTH = 2 };

static const struct base_folder {
	const char *variable, *in_home;
	int depth; /* to which links are looked for; deeper state is the sandboxes' own */
} base_folders[] = {
	{ "XDG_CONFIG_HOME", ".config", SETTINGS_DEPTH },
	{ "XDG_STATE_HOME", ".local/state", 1 },
	{ "XDG_CACHE_HOME", ".cache", 1 },
};

struct search {
	const char *root;
	struct own_places *places;
	struct strings followed; /* the folders that links have led to */
	int shortage; /* an errno value, if a folder was not read for want of descriptors or memory
		       */
};

int own_files_resolve(const struct entries *writable, const char *path, char **ret_real,
		      struct error *err)
{
	auto_strings struct strings links = { 0 };

	*ret_real = path_resolve(path, &links);
	for (size_t i = 0; i < links.count; i++) {
		auto_free char *folder = path_parent(links.items[i]);
		const struct entry *grant = entries_covering(writable, folder);

		if (grant)
			return fail(err, ERR_DENIED,
				    "%s: the link '%s' leads to Cordon's own files, and the "
				    "sandbox could replace it; grant less than '%s'",
				    grant->origin, links.items[i], grant->value);
	}
	return *ret_real ? 0 : fail(err, ELOOP, "cannot resolve '%s'", path);
}

static bool lies_in(const char *path, const char *folder)
{
	size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);

	return strncasecmp(path, folder, length) == 0 &&
	       (path[length] == '\0' || path[length] == '/');
}

static void keep(const struct search *search, struct strings *list, const char *path)
{
	if (lies_in(path, search->root) || lies_in(search->root, path))
		strings_add(list, path);
}

static void add_place(struct search *search, const char *base, const char *within, int depth);

static void add_links_in(struct search *search, const char *folder, int depth)
{
	auto_dir DIR *dir = depth > 0 ? dir_open(AT_FDCWD, folder) : NULL;

	if (!dir && depth > 0 && is_shortage(errno))
		search->shortage = errno;
	for (const struct dirent *entry; dir && (entry = dir_next(dir));) {
		auto_free char *path = path_clean(folder, entry->d_name);

		if (entry->d_type == DT_DIR)
			add_links_in(search, path, depth - 1);
		else if (entry->d_type == DT_LNK || entry->d_type == DT_UNKNOWN)
			add_place(search, folder, entry->d_name, depth - 1);
	}
}

/* Nothing is added unless `base` is an absolute path. */
static void add_place(struct search *search, const char *base, const char *within, int depth)
{
	auto_strings struct strings links = { 0 }, detours = { 0 };

	if (!base || *base != '/')
		return;

	auto_free char *path = xformat("%s/%s", base, within),
		       *real = path_trace(path, &links, &detours);
	for (size_t i = 0; i < links.count; i++)
		keep(search, &search->places->paths, links.items[i]);
	for (size_t i = 0; i < detours.count; i++)
		keep(search, &search->places->detours, detours.items[i]);
	if (!real)
		return;
	keep(search, &search->places->paths, real);
	if (depth > 0 && !strings_contain(&search->followed, real)) {
		strings_add(&search->followed, real);
		add_links_in(search, real, depth);
	}
}

static void add_folders(struct search *search)
{
	const char *state = environment_get("CORDON_HOME");
	auto_free char *here = path_real(".");

	for (const struct base_folder *base = base_folders;
	     base < base_folders + COUNT(base_folders); base++) {
		auto_free char *usual = xformat("%s/cordon", base->in_home);

		add_place(search, environment_get(base->variable), "cordon", base->depth);
		add_place(search, path_home(), usual, base->depth);
	}
	if (state && *state)
		add_place(search, *state == '/' ? "/" : here, state, 1);
}

static void add_installation(struct search *search, const char *base, const char *prefix)
{
	auto_free char *program = xformat("%s/bin/cordon", prefix),
		       *helpers = xformat("%s/libexec/cordon", prefix);

	add_place(search, base, program, 0);
	add_place(search, base, helpers, HELPERS_DEPTH);
}

/* A program of that name in any folder on PATH could be the next to be started. */
static void add_programs(struct search *search, const char *helpers)
{
	const char *path = environment_get("PATH");
	auto_free char *prefix = path_clean(helpers, "../..");

	add_installation(search, prefix, ".");
	add_installation(search, path_home(), ".local");
	add_installation(search, "/usr", "local");
	add_installation(search, "/usr", ".");
	for (struct span rest = span_of(path ? path : ""), entry; span_next(&rest, ":", &entry);) {
		auto_free char *folder = span_dup(entry);

		add_place(search, folder, "cordon", 0);
	}
}

static int finish(struct search *search, struct error *err)
{
	strings_free(&search->followed);
	return search->shortage ?
		       fail(err, search->shortage, "cannot look for Cordon's own files") :
		       0;
}

int own_places_find(struct own_places *places, const char *root, struct error *err)
{
	struct search search = { root, places };
	auto_free char *helpers = NULL;

	if (helper_folder(&helpers, err) < 0)
		return -1;
	add_folders(&search);
	add_programs(&search, helpers);
	return finish(&search, err);
}

int own_places_find_settings(struct own_places *places, const char *settings, struct error *err)
{
	struct search search = { "/", places };

	add_place(&search, settings, ".", SETTINGS_DEPTH);
	return finish(&search, err);
}

bool own_places_include(const struct own_places *places, const char *path)
{
	for (size_t i = 0; i < places->paths.count; i++)
		if (lies_in(path, places->paths.items[i]))
			return true;
	return false;
}

static bool any_lies_in(const struct strings *paths, const char *folder)
{
	for (size_t i = 0; i < paths->count; i++)
		if (lies_in(paths->items[i], folder))
			return true;
	return false;
}

bool own_places_lie_beyond(const struct own_places *places, const char *path)
{
	return any_lies_in(&places->paths, path) || any_lies_in(&places->detours, path);
}

void own_places_free(struct own_places *places)
{
	strings_free(&places->paths);
	strings_free(&places->detours);
}
