/*
 * HTTP/1.1 syntax, for both sides: bytes into a flow, and a flow into bytes. What RFC 9112 leaves
 * a recipient free to read in more than one way is refused.
 */
#pragma once

#include "runtime/lib/http/http1_parser.h"

struct http1_reader {
	struct http1_parser *parser;
	size_t searched;  /* how much of the input is known to hold no end of a head */
	unsigned version; /* 10 or 11, of the last head */
	bool keep_alive;  /* the sender will take another message */
	bool until_close; /* the body has no framing */
};

void http1_reader_free(struct http1_reader *reader);

/* Reads from `in` no further than the end of the flow's message. Returns 1 if it got anywhere. */
int http1_read(struct http1_reader *reader, enum http1_expected expected, struct buffer *in,
	       struct flow *flow, struct error *err);

struct http1_writer {
	bool can_chunk; /* the recipient speaks 1.1 */
	bool closing;   /* this message is the last; set too when it has to end by closing */
	bool chunked;
	const char *proxy_fields; /* set only for a proxy, which also wants the whole URL */
};

/* Moves all that the flow has into `out`. Returns whether it got anywhere. */
bool http1_write(struct http1_writer *writer, struct flow *flow, struct buffer *out);
