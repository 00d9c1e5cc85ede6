/* Conveniences over jansson, for text that may come from a sandbox and need not be UTF-8. */
#pragma once

#include <jansson.h>

#include "runtime/lib/base/buffer.h"

/* A string of `text`, with each malformed byte replaced by U+FFFD. */
json_t *json_from_span(struct span text) never_null;
json_t *json_from_strings(const struct strings *list) never_null;
void json_to_strings(const json_t *array, struct strings *list);

/* Sets a member to `text`; leaves it out if that is NULL or empty. */
void json_put_text(json_t *object, const char *key, const char *text);
void json_put_number(json_t *object, const char *key, uint64_t number);

/* Sets a member to text, or KEY_base64 if the bytes are not UTF-8. */
void json_put_bytes(json_t *object, const char *key, struct span bytes);

/* A member's text, or "" if it has none. */
const char *json_text(const json_t *object, const char *key) never_null;
uint64_t json_number(const json_t *object, const char *key);

/* The object or array under `key`, made if it is missing. */
json_t *json_member_object(json_t *object, const char *key) never_null;
json_t *json_member_array(json_t *object, const char *key) never_null;

/* Adds `value` and a newline, in printable ASCII alone, so that it is harmless on a terminal. */
void json_write(struct buffer *out, const json_t *value, size_t flags);

/* The same for one string, without the newline. */
void json_write_text(struct buffer *out, struct span text);

/* Reads a file that holds one object. A missing file has the code ENOENT. */
int json_read_file(int at, const char *path, json_t **ret_object, struct error *err);
