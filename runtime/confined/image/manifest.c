#include "runtime/confined/image/manifest.h"

#include <string.h>

#include "runtime/confined/image/choose.h"
#include "runtime/lib/base/fd.h"

static const struct blob marker_file = { "oci-layout" }, index_file = { "index.json" },
			 manifest_file = { "manifest.json" };

/* Turns what a document says of a blob into the blob. */
typedef int locator(struct arena *arena, const json_t *mention, struct blob *blob,
		    struct error *err);

void manifest_free(struct manifest *manifest)
{
	arena_free(&manifest->arena);
}

static int locate_pulled(struct arena *arena, const json_t *descriptor, struct blob *blob,
			 struct error *err)
{
	blob->digest = arena_copy_text(arena, json_text(descriptor, "digest"));
	if (digest_check_form(blob->digest, err) < 0)
		return -1;
	blob->path = strchr(blob->digest, ':') + 1;
	return 0;
}

static int locate_in_blobs(struct arena *arena, const json_t *descriptor, struct blob *blob,
			   struct error *err)
{
	if (locate_pulled(arena, descriptor, blob, err) < 0)
		return -1;

	auto_free char *path = xformat("blobs/%s", blob->digest);
	*strchr(path, ':') = '/';
	blob->path = arena_copy_text(arena, path);
	return 0;
}

/* Only a file's name tells its digest: blobs/ALGORITHM/DIGITS, or for an old config DIGITS.json. */
static int locate_saved(struct arena *arena, const json_t *name, struct blob *blob,
			struct error *err)
{
	auto_free char *digest = NULL;
	struct span algorithm, digits;
	struct error ignored;

	if (!json_is_string(name))
		return fail(err, ERR_INVALID,
			    "'manifest.json' does not name all of the image's files");
	blob->path = arena_copy_text(arena, json_string_value(name));

	struct span path = span_of(blob->path);
	if (span_starts(path, "blobs/") &&
	    span_split(span_after(path, strlen("blobs/")), '/', &algorithm, &digits))
		digest = xformat("%.*s:%.*s", SPAN_ARGS(algorithm), SPAN_ARGS(digits));
	else if (span_ends(path, ".json"))
		digest = xformat("sha256:%.*s", (int)(path.length - strlen(".json")), path.data);
	if (digest && digest_check_form(digest, &ignored) == 0)
		blob->digest = arena_copy_text(arena, digest);
	return 0;
}

static int take_blobs(struct manifest *manifest, const json_t *config, const json_t *layers,
		      locator *locate, struct error *err)
{
	struct arena *arena = &manifest->arena;
	const json_t *layer;
	size_t index;

	if (!config)
		return fail(err, ERR_INVALID,
			    "its manifest names no config, so it is not a container image");
	if (json_array_size(layers) > LAYERS_MAX)
		return fail(err, ERR_LIMIT, "the image has more than %d layers", LAYERS_MAX);
	json_array_foreach(layers, index, layer)
		if (locate(arena, layer, list_append(arena, &manifest->layers), err) < 0)
			return -1;
	return locate(arena, config, &manifest->config, err);
}

static int read_index(int layout, struct blob blob, const char *tag, int depth,
		      struct manifest *manifest, struct error *err)
{
	json_auto_t *document = NULL;
	const json_t *chosen;

	if (blob_read(layout, blob, &document, NULL, err) < 0)
		return -1;

	const json_t *listed = json_object_get(document, "manifests");
	if (!listed && depth > 0)
		return take_blobs(manifest, json_object_get(document, "config"),
				  json_object_get(document, "layers"), locate_in_blobs, err);
	if (depth == INDEX_DEPTH_MAX)
		return fail(err, ERR_LIMIT, "its indexes are more than %d deep", INDEX_DEPTH_MAX);
	if (choose_image(listed, tag, depth > 0, &chosen, err) < 0 ||
	    locate_in_blobs(&manifest->arena, chosen, &blob, err) < 0)
		return -1;
	return read_index(layout, blob, "", depth + 1, manifest, err);
}

/* NULL if there is none: a root may have a manifest.json of its own. */
static json_t *read_saved_list(int layout)
{
	json_auto_t *list = NULL;
	struct error ignored;

	if (blob_read(layout, manifest_file, &list, NULL, &ignored) < 0 ||
	    !json_object_get(json_array_get(list, 0), "Config"))
		return NULL;
	return take_pointer(&list);
}

static bool has(int layout, struct blob blob)
{
	auto_fd int fd = -1;
	struct error ignored;

	return blob_open(layout, blob, &fd, &ignored) == 0;
}

/* "repositories" comes with every save that has a tag, and gives away one that is damaged. */
bool manifest_is_present(int layout)
{
	json_auto_t *saved = read_saved_list(layout);

	return saved || has(layout, marker_file) ||
	       (has(layout, manifest_file) && has(layout, (struct blob){ "repositories" }));
}

/* A newer save has both. Its index, unlike its list, may name platforms that it lacks. */
int manifest_read(int layout, const char *tag, struct manifest *manifest, struct error *err)
{
	json_auto_t *saved = read_saved_list(layout);
	const json_t *chosen;

	manifest->kind = saved ? "docker" : "oci";
	if (!saved && has(layout, marker_file))
		return read_index(layout, index_file, tag, 0, manifest, err);
	if ((!saved && blob_read(layout, manifest_file, &saved, NULL, err) < 0) ||
	    choose_image(saved, tag, false, &chosen, err) < 0)
		return -1;
	return take_blobs(manifest, json_object_get(chosen, "Config"),
			  json_object_get(chosen, "Layers"), locate_saved, err);
}

int manifest_read_pulled(int layout, struct manifest *manifest, struct error *err)
{
	json_auto_t *document = NULL;

	manifest->kind = "registry";
	if (blob_read(layout, manifest_file, &document, NULL, err) < 0)
		return -1;
	return take_blobs(manifest, json_object_get(document, "config"),
			  json_object_get(document, "layers"), locate_pulled, err);
}
