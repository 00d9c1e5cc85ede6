/*
 * Unpacked images in the store. Sandboxes share them, so a tree never changes once it is here.
 *
 *   images/ID/root/        the tree. Strangers shaped it: follow none of its links on the host
 *   images/ID/image.json   "id", "name" if it has one, "source", "kind", "created", "bytes",
 *                          "files" and "environment"
 *   images/aliases/        see alias.h
 *
 * An image appears and disappears by one rename. Its ID is a SHA-256 of its content.
 */
#pragma once

#include "runtime/host/store/store.h"
#include "runtime/lib/base/json.h"

enum { IMAGE_ID_SHORT = 12, IMAGE_ID_LENGTH = 64, IMAGE_NAME_MAX = 63 };

struct image {
	char id[IMAGE_ID_LENGTH + 1];
	int folder; /* holds a shared lock, so the image cannot be deleted while this is open */
};

#define IMAGE_CLOSED         \
	{                    \
		.folder = -1 \
	}

void image_close(struct image *image);
#define auto_image cleanup_with(image_close)

/* Whether `text` is an ID, or enough of the start of one. */
bool image_is_id(const char *text);
int image_check_name(const char *name, struct error *err);

/* Takes a whole ID. Fails with the code ENOENT if there is no such image. */
int image_open(const struct store *store, const char *id, struct image *image, struct error *err);

/* As image_open, given a name or the start of an ID. */
int image_find(const struct store *store, const char *word, struct image *image, struct error *err);

void image_list(const struct store *store, struct strings *ids);

int image_read_record(const struct image *image, json_t **ret_record, struct error *err);

/* Gives the image its one name, and takes that from any other image. */
int image_set_name(const struct store *store, const struct image *image, const char *name,
		   struct error *err);

/*
 * Makes an image of the folder `draft` in scratch/, which holds root/ and which the caller has
 * locked as `folder`. Fails with the code EEXIST if the record's ID is there already.
 */
int image_publish(const struct store *store, const char *draft, int folder, const json_t *record,
		  struct image *image, struct error *err);

/* The sandboxes whose records name the image. */
void image_list_users(const struct store *store, const char *id, struct strings *names);

/* Refuses while a sandbox uses the image, or another process has it open. */
int image_erase(const struct store *store, const struct image *image, struct error *err);
