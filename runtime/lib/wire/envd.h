/*
 * A call of E2B's "envd" or interpreter protocol, between 'cordon serve' and the command inside
 * that carries it out. Each way it is frames on a pipe, so that a cut is never taken for an end:
 * a head, any data, and an end. Of requests, only an upload has data. A frame is a type, a
 * four-byte big-endian length, and the bytes.
 *
 *   a request's head   {"method", "path", "query": {}, "headers": {}, "body"}
 *   a reply's head     {"status", "type"}, and "length" if that is known
 */
#pragma once

#include "runtime/lib/base/json.h"

/* The messages of a Connect stream are framed in the same way, with the first and the last. */
enum frame_type { FRAME_DATA, FRAME_HEAD, FRAME_END };

enum {
	FRAME_HEADER_BYTES = 5,
	CALL_BODY_MAX = 4 << 20, /* of anything but an upload */
	CALL_PIPE_BYTES = 1 << 20,
	ENVD_PORT = 49983,
	INTERPRETER_PORT = 49999,
};

void frame_add_header(struct buffer *out, enum frame_type type, size_t length);
void frame_add(struct buffer *out, enum frame_type type, struct span bytes);
void frame_add_json(struct buffer *out, enum frame_type type, const json_t *value);

/* False if `bytes` do not hold a whole header yet. */
bool frame_peek(struct span bytes, unsigned *ret_type, size_t *ret_length);

/* How a route says that it has failed */
enum call_form { FORM_REST, FORM_UNARY, FORM_STREAM };

enum call_form call_form_of(const char *path);
const char *call_content_type(enum call_form form) never_null;

/* The HTTP status that stands for an error's kind. */
unsigned call_status_of(const struct error *err);

/* Adds the body of a reply that says so. A stream's own status stays 200. */
void call_add_failure(struct buffer *out, enum call_form form, unsigned status, const char *text);
