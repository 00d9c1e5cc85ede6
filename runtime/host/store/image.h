/*
 * Unpacked images in the store. Sandboxes share them, so a tree never changes once it is here.
 *
 *   images/ID/root/        the tree. Strangers shaped it: follow none of its links on the host
 *   images/ID/image.json   a struct image_record
 *   images/aliases/        see alias.h
 *
 * An image appears and disappears by one rename. Its ID is a SHA-256 of its content.
 */
#pragma once

#include "runtime/host/store/store.h"
#include "runtime/lib/wire/image_record.h"

struct image {
	char id[IMAGE_ID_LENGTH + 1];
	int folder; /* holds a shared lock, so the image cannot be deleted while this is open */
};

#define IMAGE_CLOSED ((struct image){ .folder = -1 })

void image_close(struct image *image);
#define auto_image cleanup_with(image_close)

/* The first takes a whole ID, and the second a name or the start of an ID. */
int image_open(const struct store *store, const char *id, struct image *image, struct error *err);
int image_find(const struct store *store, const char *word, struct image *image, struct error *err);

int image_list(const struct store *store, struct strings *ids, struct error *err);

/* The record's texts lie in `arena`. */
int image_read_record(const struct store *store, const char *id, struct image_record *record,
		      struct arena *arena, struct error *err);

/* Where the image's tree is, given the state folder's path. */
char *image_root_path(const char *state, const char *id) never_null;

/* Gives the image its one name, and takes that from any other image. */
int image_set_name(const struct store *store, const struct image *image, const char *name,
		   struct error *err);

/* Makes an image of a scratch folder that holds root/, unless its ID is here, and opens it. */
int image_publish(const struct scratch *unpacked, const struct image_record *record,
		  struct image *image, struct error *err);

/* The sandboxes whose records name the image. */
int image_list_users(const struct store *store, const char *id, struct strings *names,
		     struct error *err);

/* Refuses while a sandbox uses the image, or another process has it open. */
int image_erase(const struct store *store, const struct image *image, struct error *err);
