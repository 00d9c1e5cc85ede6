#include "runtime/host/store/image.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/host/store/alias.h"
#include "runtime/host/store/sandbox.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/remove.h"

void image_close(struct image *image)
{
	close_fd(&image->folder);
}

bool image_is_id(const char *text)
{
	size_t length = strspn(text, "0123456789abcdef");

	return text[length] == '\0' && length >= IMAGE_ID_SHORT && length <= IMAGE_ID_LENGTH;
}

static bool is_name(const char *name)
{
	size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789._-");

	return name[0] >= 'a' && name[length] == '\0' && length <= IMAGE_NAME_MAX &&
	       !image_is_id(name);
}

int image_check_name(const char *name, struct error *err)
{
	if (is_name(name))
		return 0;
	return fail(err, 0,
		    "'%s' is not an image name; use a lower-case letter and then up to 62 of "
		    "a-z, 0-9, '.', '_' and '-', that do not read as an ID",
		    name);
}

static char *path_of(const struct store *store, const char *id)
{
	return xformat("%s/images/%s", store->path, id);
}

static int no_such_image(const char *word, struct error *err)
{
	error_set(err, 0, "there is no image '%s'; see 'cordon image list'", word);
	err->code = ENOENT;
	return -1;
}

/* Whoever had to wait for a lock may find that the image was deleted meanwhile. */
static bool still_leads_to(const char *path, int folder)
{
	struct stat held, named;

	return fstat(folder, &held) == 0 && stat(path, &named) == 0 && held.st_ino == named.st_ino;
}

int image_open(const struct store *store, const char *id, struct image *image, struct error *err)
{
	auto_free char *path = path_of(store, id);

	image_close(image);
	if (!image_is_id(id))
		return no_such_image(id, err);

	auto_fd int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (folder < 0 && errno == ENOENT)
		return no_such_image(id, err);
	if (folder < 0 || TEMP_FAILURE_RETRY(flock(folder, LOCK_SH)) < 0)
		return fail(err, errno, "cannot open the image '%s'", path);
	if (!still_leads_to(path, folder))
		return no_such_image(id, err);
	memmove(image->id, id, strlen(id) + 1);
	image->folder = take_fd(&folder);
	return 0;
}

void image_list(const struct store *store, struct strings *ids)
{
	auto_free char *path = path_of(store, ".");
	auto_dir DIR *dir = dir_open_unless_starved(AT_FDCWD, path);

	for (const struct dirent *entry; dir && (entry = dir_next(dir));)
		if (image_is_id(entry->d_name))
			strings_add(ids, entry->d_name);
	strings_sort(ids);
}

int image_read_record(const struct image *image, json_t **ret_record, struct error *err)
{
	if (json_read_file(image->folder, "image.json", ret_record, err) < 0)
		return fail_within(err, "image %.*s", IMAGE_ID_SHORT, image->id);
	return 0;
}

static int write_record(int folder, const json_t *record)
{
	auto_buffer struct buffer text = { 0 };

	json_write(&text, record, JSON_COMPACT);
	return file_replace(folder, "image.json", 0600, buffer_span(&text));
}

static bool open_if_named(const struct store *store, const char *id, const char *name,
			  struct image *image)
{
	struct error err;

	if (image_open(store, id, image, &err) < 0) {
		end_if_starved(err.code);
		return false;
	}

	json_auto_t *record = json_read_optional(image->folder, "image.json");
	if (strcmp(json_text(record, "name"), name) == 0)
		return true;
	image_close(image);
	return false;
}

/* The records say who has a name. Its alias only spares reading them all. */
static int find_by_name(const struct store *store, const char *name, struct image *image,
			struct error *err)
{
	auto_free char *likely = alias_get(store, name, "");
	auto_strings struct strings ids = { 0 };

	if (likely && open_if_named(store, likely, name, image))
		return 0;
	image_list(store, &ids);
	for (size_t i = 0; i < ids.count; i++)
		if (open_if_named(store, ids.items[i], name, image))
			return 0;
	return no_such_image(name, err);
}

int image_find(const struct store *store, const char *word, struct image *image, struct error *err)
{
	auto_strings struct strings ids = { 0 };
	const char *found = NULL;

	if (is_name(word))
		return find_by_name(store, word, image, err);
	if (image_is_id(word))
		image_list(store, &ids);
	for (size_t i = 0; i < ids.count; i++) {
		if (!span_starts(span_of(ids.items[i]), word))
			continue;
		if (found)
			return fail(err, 0, "several IDs start with %s; give more digits", word);
		found = ids.items[i];
	}
	return image_open(store, found ? found : word, image, err);
}

static int rename_record(const struct image *image, const char *name, struct error *err)
{
	json_auto_t *record = NULL;

	if (image_read_record(image, &record, err) < 0)
		return -1;
	json_object_del(record, "name");
	json_put_text(record, "name", name);
	if (write_record(image->folder, record) < 0)
		return fail(err, errno, "cannot name the image %.*s", IMAGE_ID_SHORT, image->id);
	return 0;
}

int image_set_name(const struct store *store, const struct image *image, const char *name,
		   struct error *err)
{
	auto_free char *path = path_of(store, ".");
	auto_fd int images = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	auto_image struct image holder = IMAGE_CLOSED;

	if (images < 0 || TEMP_FAILURE_RETRY(flock(images, LOCK_EX)) < 0)
		return fail(err, errno, "cannot lock '%s/images'", store->path);
	if (find_by_name(store, name, &holder, err) == 0 && strcmp(holder.id, image->id) != 0 &&
	    rename_record(&holder, NULL, err) < 0)
		return -1;
	if (rename_record(image, name, err) < 0)
		return -1;
	return alias_set(store, name, "", image->id, err);
}

int image_publish(const struct store *store, const char *draft, int folder, const json_t *record,
		  struct image *image, struct error *err)
{
	const char *id = json_text(record, "id");
	auto_free char *images = path_of(store, ""), *path = path_of(store, id);

	/*
	 * The tree goes to disk first, so that not even a loss of power leaves half of one. An
	 * image's folder is never empty, so the rename cannot replace one.
	 */
	if ((mkdir(images, 0700) < 0 && errno != EEXIST) || syncfs(folder) < 0 ||
	    write_record(folder, record) < 0 ||
	    renameat(store->scratch, draft, AT_FDCWD, path) < 0 || flock(folder, LOCK_SH) < 0)
		return fail(err, errno == ENOTEMPTY ? EEXIST : errno, "cannot store '%s'", path);
	return image_open(store, id, image, err);
}

/* A throwaway counts before it runs, so this does not go through sandbox_open. */
void image_list_users(const struct store *store, const char *id, struct strings *names)
{
	auto_strings struct strings all = { 0 };

	sandbox_list(store, &all);
	for (size_t i = 0; i < all.count; i++) {
		auto_free char *path = xformat("%s/sandbox.json", all.items[i]);
		json_auto_t *record = json_read_optional(store->sandboxes, path);

		if (!record)
			record = json_read_optional(store->scratch, path);
		if (strcmp(json_text(record, "image"), id) == 0)
			strings_add(names, all.items[i]);
	}
	strings_sort(names);
}

static int check_unused(const struct store *store, const struct image *image, struct error *err)
{
	auto_strings struct strings users = { 0 };
	auto_buffer struct buffer list = { 0 };

	/* Whoever makes a sandbox has the image open until the sandbox's record names it. */
	bool is_alone = flock(image->folder, LOCK_EX | LOCK_NB) == 0;

	image_list_users(store, image->id, &users);
	for (size_t i = 0; i < users.count; i++)
		buffer_printf(&list, "%s'%s'", i > 0 ? ", " : "", users.items[i]);
	if (users.count > 0)
		return fail(err, 0, "the image %.*s is used by %s; delete %s first", IMAGE_ID_SHORT,
			    image->id, buffer_text(&list),
			    users.count == 1 ? "that sandbox" : "those sandboxes");
	if (!is_alone)
		return fail(err, 0, "another command has the image %.*s open; try again",
			    IMAGE_ID_SHORT, image->id);
	return 0;
}

int image_erase(const struct store *store, const struct image *image, struct error *err)
{
	auto_free char *path = path_of(store, image->id), *doomed = store_random_name(".old-");

	if (check_unused(store, image, err) < 0)
		return -1;
	if (!still_leads_to(path, image->folder))
		return no_such_image(image->id, err);
	alias_forget(store, image->id);
	if (renameat(AT_FDCWD, path, store->scratch, doomed) < 0)
		return fail(err, errno, "cannot delete '%s'", path);
	if (remove_tree(store->scratch, doomed, err) < 0)
		return fail_within(err, "files of the image remain in '%s/scratch'", store->path);
	return 0;
}
