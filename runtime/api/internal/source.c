#include "runtime/api/internal/source.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "runtime/lib/base/path.h"
#include "runtime/lib/base/span.h"

#define REGISTRY_PREFIX "docker://"
#define LOWER_AND_DIGITS "abcdefghijklmnopqrstuvwxyz0123456789"

void source_free(struct source *source)
{
	free(take_pointer(&source->path));
	free(take_pointer(&source->key));
}

static bool stat_within(const char *folder, const char *name, struct stat *status)
{
	auto_free char *path = xformat("%s/%s", folder, name);

	return stat(path, status) == 0;
}

/* Leaves in *status that of the file whose changes count. */
static enum source_kind kind_of(const char *path, struct stat *status)
{
	if (stat(path, status) < 0)
		return SOURCE_WORD;
	if (!S_ISDIR(status->st_mode))
		return S_ISFIFO(status->st_mode) ? SOURCE_PIPE : SOURCE_ARCHIVE;
	return stat_within(path, "oci-layout", status) && stat_within(path, "index.json", status) ?
		       SOURCE_LAYOUT :
		       SOURCE_FOLDER;
}

/* OpenShell's --from builds these. */
static bool is_recipe(const struct source *source, const char *path)
{
	auto_free char *leaf = path_leaf(path);
	struct stat status;

	if (source->kind == SOURCE_FOLDER)
		return stat_within(path, "Dockerfile", &status) &&
		       !stat_within(path, "usr", &status) && !stat_within(path, "etc", &status);
	return strcmp(leaf, "Dockerfile") == 0 || strcmp(leaf, "Containerfile") == 0;
}

static int describe(struct source *source, const char *path, const struct stat *status,
		    struct error *err)
{
	if (is_recipe(source, path))
		return fail(err, ERR_INVALID,
			    "'%s' is a recipe, and Cordon builds no images; build it with podman "
			    "or docker, and give the archive that their 'save' writes",
			    path);
	if (source->kind == SOURCE_ARCHIVE && !S_ISREG(status->st_mode))
		return fail(err, ERR_INVALID, "'%s' is not a file, a folder or a pipe", path);
	source->path = source->kind == SOURCE_PIPE ? xstrdup(path) : realpath(path, NULL);
	if (!source->path)
		return fail(err, errno, "cannot find '%s'", path);
	source->key = xformat("%s%s%s", source->path, *source->tag ? ":" : "", source->tag);
	if (source->kind != SOURCE_FOLDER)
		snprintf(source->stamp, sizeof(source->stamp), "%lx %lx %lx.%lx %lx.%lx",
			 status->st_ino, status->st_size, status->st_mtim.tv_sec,
			 status->st_mtim.tv_nsec, status->st_ctim.tv_sec, status->st_ctim.tv_nsec);
	return 0;
}

int source_locate(const char *word, struct source *source, struct error *err)
{
	struct stat status;

	*source = (struct source){ SOURCE_WORD, .tag = "" };
	if (span_starts(span_of(word), REGISTRY_PREFIX))
		return 0;
	source->kind = kind_of(word, &status);
	if (source->kind != SOURCE_WORD)
		return describe(source, word, &status, err);

	/* A plain folder has no tags, so ./node does not stand in the way of node:22. */
	for (const char *colon = word; (colon = strchr(colon, ':')); colon++) {
		auto_free char *path = span_dup(span_first(span_of(word), (size_t)(colon - word)));
		enum source_kind kind = kind_of(path, &status);

		if (kind != SOURCE_WORD && kind != SOURCE_FOLDER) {
			*source = (struct source){ kind, .tag = colon + 1 };
			return describe(source, path, &status, err);
		}
	}
	return 0;
}

static bool looks_like_path(const char *word)
{
	static const char *const endings[] = { "/",    ".tar", ".gz",  ".tgz",  ".xz",   ".txz",
					       ".zst", ".bz2", ".tbz", ".tbz2", ".tzst", ".oci" };
	struct span whole = span_of(word), untagged = span_first(whole, span_until(whole, ":"));
	auto_free char *first = span_dup(span_first(whole, span_until(whole, "/")));
	struct stat status;

	for (size_t i = 0; i < COUNT(endings); i++)
		if (span_ends(untagged, endings[i]) || span_ends(whole, endings[i]))
			return true;
	return span_while(whole, "/.~") > 0 ||
	       (span_has(whole, '/') && stat(first, &status) == 0 && S_ISDIR(status.st_mode));
}

/* skopeo knows the grammar. This only keeps from it what is plainly something else. */
static bool may_be_reference(struct span text)
{
	return span_while(text, LOWER_AND_DIGITS "[") > 0 &&
	       span_while(text, LOWER_AND_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZ._-/:@[]") ==
		       text.length;
}

int source_make_reference(const char *word, struct source *source, struct error *err)
{
	bool is_marked = span_starts(span_of(word), REGISTRY_PREFIX);
	const char *reference = is_marked ? word + strlen(REGISTRY_PREFIX) : word;
	struct stat status;

	if (!is_marked && looks_like_path(word)) {
		error_set(err, stat(word, &status) < 0 ? errno : ENOENT, "cannot find '%s'", word);
		if (may_be_reference(span_of(word)))
			error_advise(err, "if it is in a registry, write " REGISTRY_PREFIX "%s",
				     word);
		return -1;
	}
	if (!may_be_reference(span_of(reference)))
		return fail(err, ERR_INVALID,
			    "'%s' is not a file, an image or a registry reference", word);
	source->kind = SOURCE_REGISTRY;
	source->key = xformat(REGISTRY_PREFIX "%s", reference);
	return 0;
}

int source_open(const struct store *store, const struct source *source, int *ret_fd,
		struct error *err)
{
	auto_free char *state = NULL;

	if (store_real_path(store, &state, err) < 0)
		return -1;
	if (source->kind == SOURCE_FOLDER && path_within(source->path, state))
		return fail(err, ERR_DENIED,
			    "it is Cordon's own state; copy files out with 'cordon copy'");
	*ret_fd = open(source->path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
	return *ret_fd < 0 ? fail(err, errno, "cannot open it") : 0;
}
