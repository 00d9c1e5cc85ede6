/*
 * The adapter over llhttp or, where that is not packaged, http-parser. Either only finds the parts
 * of a message; http1.c decides whether they are acceptable, since http-parser is lenient.
 */
#pragma once

#include "runtime/lib/http/flow.h"

struct http1_parser;

struct http1_parser *http1_parser_new(void) never_null;
void http1_parser_free(struct http1_parser *parser);

enum http1_expected { HTTP1_REQUEST, HTTP1_RESPONSE, HTTP1_RESPONSE_TO_HEAD };

/* Reads a whole head into `flow`, and starts a new message. Yields 10 or 11 as the version. */
int http1_parser_head(struct http1_parser *parser, enum http1_expected expected, struct span head,
		      struct flow *flow, unsigned *ret_version, struct error *err);

/* Reads on into the same flow, and stops at the end of the message. */
int http1_parser_body(struct http1_parser *parser, struct span data, size_t *ret_used,
		      struct error *err);

bool http1_parser_is_complete(const struct http1_parser *parser);
