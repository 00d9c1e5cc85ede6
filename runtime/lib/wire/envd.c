#include "runtime/lib/wire/envd.h"

#include <arpa/inet.h>
#include <errno.h>

void frame_add_header(struct buffer *out, enum frame_type type, size_t length)
{
	buffer_add_byte(out, (int)type);
	buffer_add(out, &(uint32_t){ htonl((uint32_t)length) }, sizeof(uint32_t));
}

void frame_add(struct buffer *out, enum frame_type type, struct span bytes)
{
	frame_add_header(out, type, bytes.length);
	buffer_add_span(out, bytes);
}

void frame_add_json(struct buffer *out, enum frame_type type, const json_t *value)
{
	auto_free char *text = must(json_dumps(value, JSON_COMPACT));

	frame_add(out, type, span_of(text));
}

bool frame_peek(struct span bytes, unsigned *ret_type, size_t *ret_length)
{
	uint32_t length;

	if (bytes.length < FRAME_HEADER_BYTES)
		return false;
	memcpy(&length, bytes.data + 1, sizeof(length));
	*ret_type = (unsigned char)bytes.data[0];
	*ret_length = ntohl(length);
	return true;
}

enum call_form call_form_of(const char *path)
{
	struct span whole = span_of(path);

	if (!span_starts(whole, "/process.Process/") &&
	    !span_starts(whole, "/filesystem.Filesystem/"))
		return FORM_REST;
	return span_ends(whole, "/Start") || span_ends(whole, "/Connect") ||
			       span_ends(whole, "/WatchDir") ?
		       FORM_STREAM :
		       FORM_UNARY;
}

const char *call_content_type(enum call_form form)
{
	return form == FORM_STREAM ? "application/connect+json" : "application/json";
}

unsigned call_status_of(const struct error *err)
{
	static const unsigned statuses[] = { [-ERR_INTERNAL] = 500,   [-ERR_NOT_FOUND] = 404,
					     [-ERR_EXISTS] = 409,     [-ERR_DENIED] = 403,
					     [-ERR_INVALID] = 400,    [-ERR_LIMIT] = 429,
					     [-ERR_UNAVAILABLE] = 503 };

	return err->code == ENOSPC || err->code == EFBIG ? 507 : statuses[-err->kind];
}

static const char *connect_code(unsigned status)
{
	static const struct {
		unsigned status;
		const char *code;
	} codes[] = { { 400, "invalid_argument" },   { 401, "unauthenticated" },
		      { 403, "permission_denied" },  { 404, "not_found" },
		      { 409, "already_exists" },     { 413, "resource_exhausted" },
		      { 429, "resource_exhausted" }, { 501, "unimplemented" },
		      { 502, "unavailable" },        { 503, "unavailable" },
		      { 504, "deadline_exceeded" },  { 507, "resource_exhausted" } };

	for (size_t i = 0; i < COUNT(codes); i++)
		if (codes[i].status == status)
			return codes[i].code;
	return "internal";
}

void call_add_failure(struct buffer *out, enum call_form form, unsigned status, const char *text)
{
	json_auto_t *failure = must(json_pack("{s:o, s:o}", "code",
					      form == FORM_REST ? json_integer(status) :
								  json_string(connect_code(status)),
					      "message", json_from_span(span_of(text))));
	json_auto_t *ending = must(json_pack("{s:O}", "error", failure));

	if (form == FORM_STREAM)
		frame_add_json(out, FRAME_END, ending);
	else
		json_write(out, failure, JSON_COMPACT);
}
