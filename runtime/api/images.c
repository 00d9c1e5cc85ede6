#include "runtime/api/images.h"

#include "runtime/api/internal/handle.h"
#include "runtime/api/internal/import.h"
#include "runtime/api/internal/save_root.h"
#include "runtime/lib/base/fd.h"

static int describe(const struct store *store, const char *id, struct image_description *image,
		    struct arena *arena, struct error *err)
{
	auto_strings struct strings users = { 0 };

	*image = (struct image_description){ { arena_copy_text(arena, id), "", "", "", "" } };
	image->is_damaged = image_read_record(store, id, &image->record, arena, err) < 0;
	if (image->is_damaged)
		return is_shortage(err->code) ? -1 : 0;
	if (image_list_users(store, id, &users, err) < 0)
		return -1;
	image->record.id = arena_copy_text(arena, id);
	for (size_t i = 0; i < users.count; i++)
		*list_append(arena, &image->sandboxes) = arena_copy_text(arena, users.items[i]);
	return 0;
}

json_t *image_description_json(const struct image_description *image)
{
	if (image->is_damaged)
		return must(json_pack("{s:s}", "id", image->record.id));

	json_t *object = record_write(image_record_members, &image->record, NULL);
	json_object_set_new(object, "sandboxes", json_from_strings(&image->sandboxes));
	return object;
}

int images_add(struct session *session, const char *source, const struct image_options *options,
	       struct image_description *added, struct arena *arena, struct error *err)
{
	const struct store *store = &session->store;
	auto_image struct image image = IMAGE_CLOSED;

	if ((options->name && image_check_name(options->name, err) < 0) ||
	    session_open_store(session, err) < 0 ||
	    import_refresh(store, source, options->most, options->progress, &image, err) < 0 ||
	    (options->name && image_set_name(store, &image, options->name, err) < 0))
		return -1;
	return describe(store, image.id, added, arena, err);
}

int images_save(struct session *session, const struct image_options *options,
		struct image_description *saved, struct arena *arena, struct error *err)
{
	auto_image struct image image = IMAGE_CLOSED;

	if ((options->name && image_check_name(options->name, err) < 0) ||
	    save_root(session, options, &image, err) < 0 ||
	    (options->name && image_set_name(&session->store, &image, options->name, err) < 0))
		return -1;
	return describe(&session->store, image.id, saved, arena, err);
}

int images_list(struct session *session, struct image_descriptions *list, struct arena *arena,
		struct error *err)
{
	auto_strings struct strings ids = { 0 };

	if (session_open_store(session, err) < 0)
		return -1;
	store_sweep(&session->store);
	if (image_list(&session->store, &ids, err) < 0)
		return -1;
	for (size_t i = 0; i < ids.count; i++) {
		auto_image struct image held = IMAGE_CLOSED; /* against deletion meanwhile */
		const char *id = ids.items[i];

		if (image_open(&session->store, id, &held, err) < 0 && err->kind == ERR_NOT_FOUND)
			continue;
		if (describe(&session->store, id, list_append(arena, list), arena, err) < 0)
			return -1;
	}
	return 0;
}

bool images_has(struct session *session, const char *source)
{
	auto_image struct image image = IMAGE_CLOSED;
	struct error ignored;

	return session_open_store(session, &ignored) == 0 &&
	       import_find(&session->store, source, &image, &ignored) == 0;
}

int images_delete(struct session *session, const char *source, struct strings *deleted,
		  struct error *err)
{
	auto_image struct image image = IMAGE_CLOSED;

	if (session_open_store(session, err) < 0)
		return -1;
	store_sweep(&session->store);
	if (import_find(&session->store, source, &image, err) < 0 ||
	    image_erase(&session->store, &image, err) < 0)
		return -1;
	strings_add(deleted, image.id);
	return 0;
}
