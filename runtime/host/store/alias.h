/*
 * Which image a path, a registry reference or a name led to last time, found in one read however
 * many there are. Each is a file in images/aliases/, named by alias_hash of its key, that holds
 * the image's ID, a stamp and the key. Losing one costs time and nothing else.
 */
#pragma once

#include "runtime/host/store/store.h"
#include "runtime/lib/base/text.h"

/* Sixteen hexadecimal digits. Two keys may share them. */
struct short_text alias_hash(const char *key);

/* Gives the ID that was set with the same key and stamp, or else leaves *ret_id alone. */
int alias_get(const struct store *store, const char *key, const char *stamp, char **ret_id,
	      struct error *err);

int alias_set(const struct store *store, const char *key, const char *stamp, const char *id,
	      struct error *err);

/* Removes those that lead to `id`. */
void alias_forget(const struct store *store, const char *id);
