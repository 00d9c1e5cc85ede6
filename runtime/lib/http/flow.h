/*
 * One HTTP message on its way through, in no particular version's syntax. One side parses into it
 * and the other writes from it, so nothing is ever forwarded as it came. The fields that frame a
 * message or concern one hop are not among its headers; each writer makes its own.
 */
#pragma once

#include "runtime/lib/base/buffer.h"

enum { HEAD_BYTES_MAX = 64 * 1024, HEADERS_MAX = 200 };

struct header {
	struct span name, value;
};

struct headers {
	struct header *items;
	size_t count, bytes;
};

/* How a flow's owner sees or changes what is added to it. Each function may be NULL. */
struct flow_hooks {
	void *owner;
	void (*see_body)(void *owner, struct span data); /* before its length is checked */
	void (*filter_text)(void *owner, char *text,
			    size_t length); /* all but the body, in place */
	void (*filter_body)(void *owner, struct span data, bool is_last, struct buffer *body);
};

struct flow {
	struct arena arena;
	struct span method, target, authority, upgrade; /* of a request */
	unsigned status;                                /* of a response */
	struct span reason;
	struct headers headers, trailers;
	bool takes_trailers; /* TE said so */
	struct flow_hooks hooks;

	bool has_length; /* `length` was declared */
	uint64_t length, received;
	bool bodiless; /* whatever `length` says, as in the answer to HEAD */
	struct buffer body;
	bool collecting; /* it is kept whole, so there is always room */
	bool raw;        /* it is what follows an upgrade, and has no framing */

	/* The producer's progress */
	bool has_head, ended, broken;
	/* The consumer's */
	bool head_sent, finished;
	bool unwanted; /* there is no consumer, so the body is dropped */
};

void flow_free(struct flow *flow);

/* Forgets an interim response. */
void flow_reset(struct flow *flow);

/* Copies `text` so that it lasts as long as the flow, and ends in a NUL. */
struct span flow_keep(struct flow *flow, struct span text);

/* Refuses a name or value that could be read as anything but one field, and too many of them. */
int flow_add_header(struct flow *flow, struct headers *headers, struct span name, struct span value,
		    struct error *err);

/* Returns -1 with the code E2BIG. */
int flow_fail_too_large(struct error *err);

/* `wanted` is in lower case. An underscore counts as a hyphen, as it does to CGI and its heirs. */
bool header_is(struct span name, const char *wanted);

/* Sets a field of Cordon's own, in place of any of that name. */
void flow_set_header(struct flow *flow, const char *name, const char *value);
void headers_remove(struct headers *headers, const char *name);

/* How many fields have the name; *value is the last one's. */
size_t headers_find(const struct headers *headers, const char *name, struct span *value);

/* Whether a field of that name has `word` in its comma-separated list. */
bool headers_list(const struct headers *headers, const char *name, const char *word);

/* Takes Content-Length and Host out of the headers, and drops the hop-by-hop ones. */
int flow_settle_head(struct flow *flow, struct error *err);

/* Both refuse a body that differs from its declared length. */
int flow_add_body(struct flow *flow, struct span data, struct error *err);
int flow_end(struct flow *flow, struct error *err);

/* For a body that is whole, and of which nothing has been sent. */
void flow_replace_body(struct flow *flow, struct span body);

bool flow_has_room(const struct flow *flow);
void flow_discard(struct flow *flow);

/* The message is over, and the bytes of another protocol follow. */
void flow_become_raw(struct flow *flow);
