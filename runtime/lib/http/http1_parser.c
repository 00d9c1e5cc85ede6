#include "runtime/lib/http/http1_parser.h"

#ifdef HAVE_LLHTTP
#include <llhttp.h>
typedef llhttp_t library_parser;
typedef llhttp_settings_t library_settings;
#else
#include <http_parser.h>
typedef http_parser library_parser;
typedef http_parser_settings library_settings;
#endif

struct http1_parser {
	library_parser library;
	enum http1_expected expected;
	struct flow *flow;
	struct buffer name, value; /* a trailer may arrive in pieces */
	bool in_value, past_head, complete;
	struct error *err;
	bool refused; /* by a callback, which has filled in *err */
};

static struct http1_parser *owner(library_parser *library)
{
	return library->data;
}

static int check(struct http1_parser *parser, int result)
{
	parser->refused |= result < 0;
	return result;
}

static int end_field(struct http1_parser *parser)
{
	struct flow *flow = parser->flow;
	int result = 0;

	if (buffer_length(&parser->name) > 0)
		result = flow_add_header(flow, parser->past_head ? &flow->trailers : &flow->headers,
					 buffer_span(&parser->name), buffer_span(&parser->value),
					 parser->err);
	buffer_truncate(&parser->name, 0);
	buffer_truncate(&parser->value, 0);
	parser->in_value = false;
	return check(parser, result);
}

static int add_piece(struct http1_parser *parser, struct buffer *part, const char *data,
		     size_t length)
{
	buffer_add(part, data, length);
	return check(parser,
		     buffer_length(part) > HEAD_BYTES_MAX ? flow_fail_too_large(parser->err) : 0);
}

static int on_name(library_parser *library, const char *data, size_t length)
{
	struct http1_parser *parser = owner(library);

	if (parser->in_value && end_field(parser) < 0)
		return -1;
	return add_piece(parser, &parser->name, data, length);
}

static int on_value(library_parser *library, const char *data, size_t length)
{
	owner(library)->in_value = true;
	return add_piece(owner(library), &owner(library)->value, data, length);
}

/* The head is fed whole, so these two are called once. */
static int on_target(library_parser *library, const char *data, size_t length)
{
	owner(library)->flow->target =
		flow_keep(owner(library)->flow, (struct span){ data, length });
	return 0;
}

static int on_reason(library_parser *library, const char *data, size_t length)
{
	owner(library)->flow->reason =
		flow_keep(owner(library)->flow, (struct span){ data, length });
	return 0;
}

/* Returning 1 tells either library that no body follows. */
static int on_head(library_parser *library)
{
	struct http1_parser *parser = owner(library);
	unsigned status = parser->flow->status =
		parser->expected == HTTP1_REQUEST ? 0 : library->status_code;

	if (end_field(parser) < 0)
		return -1;
	parser->past_head = true;
	parser->flow->bodiless = parser->expected == HTTP1_RESPONSE_TO_HEAD || status / 100 == 1 ||
				 status == 204 || status == 304;
	return parser->flow->bodiless;
}

static int on_body(library_parser *library, const char *data, size_t length)
{
	struct http1_parser *parser = owner(library);

	return check(parser,
		     flow_add_body(parser->flow, (struct span){ data, length }, parser->err));
}

static int library_pause(library_parser *library);

static int on_end(library_parser *library)
{
	owner(library)->complete = true;
	return end_field(owner(library)) < 0 ? -1 : library_pause(library);
}

static const library_settings settings = {
	.on_url = on_target,
	.on_status = on_reason,
	.on_header_field = on_name,
	.on_header_value = on_value,
	.on_headers_complete = on_head,
	.on_body = on_body,
	.on_message_complete = on_end,
};

/* All that differs between the libraries. library_run returns NULL, or what is wrong. */
#ifdef HAVE_LLHTTP

static void library_start(library_parser *library, bool is_request)
{
	llhttp_init(library, is_request ? HTTP_REQUEST : HTTP_RESPONSE, &settings);
}

static int library_pause(library_parser *library)
{
	return HPE_PAUSED;
}

static const char *library_run(library_parser *library, struct span data, size_t *used)
{
	llhttp_errno_t code = llhttp_execute(library, data.data, data.length);

	*used = code == HPE_OK ? data.length : (size_t)(llhttp_get_error_pos(library) - data.data);
	return code == HPE_OK || code == HPE_PAUSED ? NULL : llhttp_get_error_reason(library);
}

static const char *library_method(const library_parser *library)
{
	return llhttp_method_name(library->method);
}

#else

static void library_start(library_parser *library, bool is_request)
{
	http_parser_init(library, is_request ? HTTP_REQUEST : HTTP_RESPONSE);
}

static int library_pause(library_parser *library)
{
	http_parser_pause(library, 1);
	return 0;
}

static const char *library_run(library_parser *library, struct span data, size_t *used)
{
	*used = http_parser_execute(library, &settings, data.data, data.length);

	enum http_errno code = HTTP_PARSER_ERRNO(library);
	return code == HPE_OK || code == HPE_PAUSED ? NULL : http_errno_description(code);
}

static const char *library_method(const library_parser *library)
{
	return http_method_str(library->method);
}

#endif

struct http1_parser *http1_parser_new(void)
{
	return xcalloc(1, sizeof(struct http1_parser));
}

void http1_parser_free(struct http1_parser *parser)
{
	if (!parser)
		return;
	buffer_free(&parser->name);
	buffer_free(&parser->value);
	free(parser);
}

int http1_parser_body(struct http1_parser *parser, struct span data, size_t *ret_used,
		      struct error *err)
{
	parser->err = err;

	const char *problem = library_run(&parser->library, data, ret_used);
	if (parser->refused)
		return -1;
	return problem ? fail(err, ERR_INVALID, "the message is not HTTP/1.1: %s", problem) : 0;
}

int http1_parser_head(struct http1_parser *parser, enum http1_expected expected, struct span head,
		      struct flow *flow, unsigned *ret_version, struct error *err)
{
	library_parser *library = &parser->library;
	size_t used;

	library_start(library, expected == HTTP1_REQUEST);
	library->data = parser;
	parser->expected = expected;
	parser->flow = flow;
	parser->past_head = parser->complete = parser->refused = false;
	if (http1_parser_body(parser, head, &used, err) < 0)
		return -1;
	if (!parser->past_head || used != head.length || library->http_major != 1 ||
	    library->http_minor > 1)
		return fail(err, ERR_INVALID, "the message is neither HTTP/1.1 nor HTTP/1.0");
	if (expected == HTTP1_REQUEST)
		flow->method = span_of(library_method(library));
	*ret_version = 10U + library->http_minor;
	return 0;
}

bool http1_parser_is_complete(const struct http1_parser *parser)
{
	return parser->complete;
}
