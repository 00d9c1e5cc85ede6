/* One call, and the ways to answer it. See lib/wire/envd.h. */
#pragma once

#include "runtime/lib/wire/envd.h"

struct call {
	json_t *head;
	const char *method, *path;
	const json_t *body;
	struct buffer unread; /* of standard input */
	json_t *result;       /* set by a handler, unless it answers by itself */
	int exit_code;
};

typedef int call_handler(struct call *call, struct error *err);

void call_use_head(struct call *call, json_t *taken);
void call_free(struct call *call);
#define auto_call cleanup_with(call_free)

/* Reads the next frame from standard input. `bytes` is valid until the next is read. */
int call_read_frame(struct call *call, unsigned *ret_type, struct span *ret_bytes,
		    struct error *err);

const char *call_header(const struct call *call, const char *name) never_null;

/* A path of the client's as an absolute one: a relative one, and ~, start at the home. */
char *call_resolve(const char *path) never_null;

/* These add frames. `length` is UINT64_MAX if it is not known. */
void reply_add_head(struct buffer *out, unsigned status, const char *type, uint64_t length);
void reply_add_end(struct buffer *out);

/* Writes a whole reply: the call's result, or with `failure` that. */
void reply_send(const struct call *call, int fd, const struct error *failure);
