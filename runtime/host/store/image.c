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

static char *path_of(const struct store *store, const char *id)
{
	return xformat("%s/images/%s", store->path, id);
}

char *image_root_path(const char *state, const char *id)
{
	return xformat("%s/images/%s/root", state, id);
}

static int no_such_image(const char *word, struct error *err)
{
	return fail(err, ERR_NOT_FOUND, "there is no image '%s'; see 'cordon image list'", word);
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

int image_list(const struct store *store, struct strings *ids, struct error *err)
{
	auto_free char *path = path_of(store, ".");
	auto_dir DIR *dir = dir_open(AT_FDCWD, path);

	if (!dir && is_shortage(errno))
		return fail(err, errno, "cannot list '%s/images'", store->path);
	for (const struct dirent *entry; dir && (entry = dir_next(dir));)
		if (image_is_id(entry->d_name))
			strings_add(ids, entry->d_name);
	strings_sort(ids);
	return 0;
}

int image_read_record(const struct store *store, const char *id, struct image_record *record,
		      struct arena *arena, struct error *err)
{
	auto_free char *path = path_of(store, id);
	auto_fd int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	json_auto_t *object = NULL;

	if (folder < 0)
		return fail(err, errno, "cannot open the image '%s'", path);
	if (json_read_file(folder, "image.json", &object, err) < 0)
		return fail_within(err, "image %.*s", IMAGE_ID_SHORT, id);
	record_read(image_record_members, object, record, arena);
	return 0;
}

static int write_record(int folder, const struct image_record *record)
{
	json_auto_t *object = record_write(image_record_members, record, NULL);
	auto_buffer struct buffer text = { 0 };

	json_write(&text, object, JSON_COMPACT);
	return file_replace(folder, "image.json", 0600, buffer_span(&text));
}

/* Returns 1 if it has the name. One whose record is damaged has none. */
static int open_if_named(const struct store *store, const char *id, const char *name,
			 struct image *image, struct error *err)
{
	auto_arena struct arena arena = { 0 };
	struct image_record record;

	if (image_read_record(store, id, &record, &arena, err) < 0)
		return is_shortage(err->code) ? -1 : 0;
	if (strcmp(record.name, name) != 0)
		return 0;
	return image_open(store, id, image, err) < 0 ? -1 : 1;
}

/* The records say who has a name. Its alias only spares reading them all. */
static int find_by_name(const struct store *store, const char *name, struct image *image,
			struct error *err)
{
	auto_strings struct strings ids = { 0 };
	auto_free char *likely = NULL;
	int found = alias_get(store, name, "", &likely, err);

	if (likely)
		found = open_if_named(store, likely, name, image, err);
	if (found == 0)
		found = image_list(store, &ids, err);
	for (size_t i = 0; i < ids.count && found == 0; i++)
		found = open_if_named(store, ids.items[i], name, image, err);
	if (found == 0)
		return no_such_image(name, err);
	return found < 0 ? -1 : 0;
}

int image_find(const struct store *store, const char *word, struct image *image, struct error *err)
{
	auto_strings struct strings ids = { 0 };
	const char *found = NULL;

	if (image_is_name(word))
		return find_by_name(store, word, image, err);
	if (image_is_id(word) && image_list(store, &ids, err) < 0)
		return -1;
	for (size_t i = 0; i < ids.count; i++) {
		if (!span_starts(span_of(ids.items[i]), word))
			continue;
		if (found)
			return fail(err, ERR_INVALID, "several IDs start with %s; give more digits",
				    word);
		found = ids.items[i];
	}
	return image_open(store, found ? found : word, image, err);
}

static int rename_record(const struct store *store, const struct image *image, const char *name,
			 struct error *err)
{
	auto_arena struct arena arena = { 0 };
	struct image_record record;

	if (image_read_record(store, image->id, &record, &arena, err) < 0)
		return -1;
	record.name = name;
	if (write_record(image->folder, &record) < 0)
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
	if (find_by_name(store, name, &holder, err) < 0 && err->kind != ERR_NOT_FOUND)
		return -1;
	if (holder.folder >= 0 && strcmp(holder.id, image->id) != 0 &&
	    rename_record(store, &holder, "", err) < 0)
		return -1;
	if (rename_record(store, image, name, err) < 0)
		return -1;
	return alias_set(store, name, "", image->id, err);
}

int image_publish(const struct scratch *unpacked, const struct image_record *record,
		  struct image *image, struct error *err)
{
	const struct store *store = unpacked->store;
	auto_free char *images = path_of(store, ""), *path = path_of(store, record->id);
	int folder = unpacked->folder;

	/*
	 * The tree goes to disk first, so that not even a loss of power leaves half of one. An
	 * image's folder is never empty, so the rename cannot replace one.
	 */
	bool is_stored = (mkdir(images, 0700) == 0 || errno == EEXIST) && syncfs(folder) == 0 &&
			 write_record(folder, record) == 0 &&
			 renameat(store->scratch, unpacked->name, AT_FDCWD, path) == 0 &&
			 flock(folder, LOCK_SH) == 0;
	if (!is_stored && errno != ENOTEMPTY && errno != EEXIST)
		return fail(err, errno, "cannot store '%s'", path);
	return image_open(store, record->id, image, err);
}

/* A throwaway counts before it runs, so this does not go through sandbox_open. */
int image_list_users(const struct store *store, const char *id, struct strings *names,
		     struct error *err)
{
	const int parents[] = { store->sandboxes, store->scratch };
	auto_strings struct strings all = { 0 };

	if (store_list(store, &all, err) < 0)
		return -1;
	for (size_t i = 0; i < all.count; i++) {
		auto_free char *path = xformat("%s/sandbox.json", all.items[i]);
		json_auto_t *record = NULL;

		for (size_t at = 0; at < COUNT(parents) && !record; at++)
			if (json_read_file(parents[at], path, &record, err) < 0 &&
			    is_shortage(err->code))
				return -1;
		if (strcmp(json_text(record, "image"), id) == 0)
			strings_add(names, all.items[i]);
	}
	strings_sort(names);
	return 0;
}

static int check_unused(const struct store *store, const struct image *image, struct error *err)
{
	auto_strings struct strings users = { 0 };
	auto_buffer struct buffer list = { 0 };

	/* Whoever makes a sandbox has the image open until the sandbox's record names it. */
	bool is_alone = flock(image->folder, LOCK_EX | LOCK_NB) == 0;

	if (image_list_users(store, image->id, &users, err) < 0)
		return -1;
	for (size_t i = 0; i < users.count; i++)
		buffer_printf(&list, "%s'%s'", i > 0 ? ", " : "", users.items[i]);
	if (users.count > 0)
		return fail(err, ERR_EXISTS, "the image %.*s is used by %s; delete %s first",
			    IMAGE_ID_SHORT, image->id, buffer_text(&list),
			    users.count == 1 ? "that sandbox" : "those sandboxes");
	if (!is_alone)
		return fail(err, ERR_UNAVAILABLE,
			    "another command has the image %.*s open; try again", IMAGE_ID_SHORT,
			    image->id);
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
