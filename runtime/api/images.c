#include "runtime/api/images.h"

#include <errno.h>

#include "runtime/api/internal/handle.h"
#include "runtime/api/internal/import.h"
#include "runtime/lib/base/fd.h"

/* Opens *image if `word` is a name or an ID. If not, *source says where to import it from. */
static int resolve(struct session *session, const char *word, struct source *source,
		   struct image *image, struct error *err)
{
	image_close(image);
	if (session_open_store(session, err) < 0 || source_locate(word, source, err) < 0)
		return -1;
	if (source->kind != SOURCE_WORD || image_find(&session->store, word, image, err) == 0)
		return 0;
	if (err->code != ENOENT || image_is_id(word))
		return -1;
	return source_make_reference(word, source, err);
}

static int obtain(struct session *session, const char *word, uint64_t most, bool adding,
		  struct progress *progress, struct image *image, struct error *err)
{
	auto_source struct source source = { 0 };
	struct progress unseen = { 0 };

	if (resolve(session, word, &source, image, err) < 0)
		return -1;

	bool anew = source.kind == SOURCE_PIPE || (adding && !*source.stamp);
	struct import import = { &session->store, &source, most, anew,
				 progress ? progress : &unseen };
	return image->folder >= 0 || import_recall(&import, image) ?
		       0 :
		       import_run(&import, image, err);
}

int images_obtain(struct session *session, const char *source, struct progress *progress,
		  struct image *image, struct error *err)
{
	return obtain(session, source, IMAGE_BYTES_DEFAULT, false, progress, image, err);
}

int images_add(struct session *session, const char *source, const struct image_options *options,
	       struct progress *progress, struct image *image, struct error *err)
{
	if ((options->name && image_check_name(options->name, err) < 0) ||
	    obtain(session, source, options->most, true, progress, image, err) < 0)
		return -1;
	return options->name ? image_set_name(&session->store, image, options->name, err) : 0;
}

int images_describe(struct session *session, const struct image *image, json_t **ret_description,
		    struct error *err)
{
	auto_strings struct strings users = { 0 };

	if (image_read_record(image, ret_description, err) < 0)
		return -1;
	image_list_users(&session->store, image->id, &users);
	json_object_set_new(*ret_description, "sandboxes", json_from_strings(&users));
	return 0;
}

int images_list(struct session *session, json_t **ret_images, struct error *err)
{
	auto_strings struct strings ids = { 0 };
	struct error trouble;

	if (session_open_store(session, err) < 0)
		return -1;
	store_sweep(&session->store);
	image_list(&session->store, &ids);
	*ret_images = must(json_array());
	for (size_t i = 0; i < ids.count; i++) {
		auto_image struct image image = IMAGE_CLOSED;
		json_t *description;

		if (image_open(&session->store, ids.items[i], &image, &trouble) < 0) {
			end_if_starved(trouble.code);
			continue;
		}
		if (images_describe(session, &image, &description, &trouble) < 0) {
			end_if_starved(trouble.code);
			description = must(json_pack("{s:s}", "id", image.id));
		}
		json_array_append_new(*ret_images, description);
	}
	return 0;
}

/* Here a name comes first: the folder that it was made from may well lie beside it. */
static int find_imported(struct session *session, const char *word, struct image *image,
			 struct error *err)
{
	auto_source struct source source = { 0 };
	struct import import = { &session->store, &source };
	struct error ignored;

	if (image_find(&session->store, word, image, err) == 0)
		return 0;
	if (err->code != ENOENT || resolve(session, word, &source, image, &ignored) < 0)
		return -1;
	return image->folder >= 0 || import_recall(&import, image) ? 0 : -1;
}

int images_delete(struct session *session, const char *source, struct image *image,
		  struct error *err)
{
	if (session_open_store(session, err) < 0)
		return -1;
	store_sweep(&session->store);
	if (find_imported(session, source, image, err) < 0)
		return -1;

	int result = image_erase(&session->store, image, err);
	image_close(image);
	return result;
}
