/*
 * The server's keys. Their file has a line for each: its name, the SHA-256 of the key, and its
 * quota of sandboxes and of bytes of memory. A key is random and long, so its hash needs no salt.
 */
#pragma once

#include "runtime/frontends/serve/watched_file.h"

enum { KEY_NAME_MAX = 63 };

struct key_row {
	const char *name, *hash;
	uint64_t sandboxes, memory;
};

struct keys {
	struct watched_file file;
	LIST(struct key_row) list;
	struct arena arena;
};

/* Follows the file. If that cannot be read whole, no key is valid. */
int keys_refresh(struct keys *keys, struct error *err);
int keys_parse(struct keys *keys, struct span text, struct error *err);

/* Both give NULL if there is none. The row lasts until the next refresh. */
const struct key_row *keys_find(const struct keys *keys, const char *name);
const struct key_row *keys_check(const struct keys *keys, struct span key);

/* `wanted` needs no hash. */
int keys_create(struct keys *keys, struct key_row wanted, char **ret_key, struct error *err);
int keys_delete(struct keys *keys, const char *name, struct error *err);
