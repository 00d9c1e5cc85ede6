#include "runtime/guest/envd/multipart.h"

enum { PART_HEAD_MAX = 16 * 1024, BOUNDARY_MAX = 70 };

/* The value of a parameter in a header's value, or NULL. Browsers escape as %22, and Python as \".
 */
static char *find_parameter(struct span header, const char *wanted)
{
	for (struct span rest = span_after(header, span_until(header, ";") + 1), name;
	     span_split(rest, '=', &name, &rest);) {
		auto_buffer struct buffer value = { 0 };
		bool is_quoted = span_starts(rest, "\"");

		for (rest = span_after(rest, is_quoted);
		     rest.length > 0 && *rest.data != (is_quoted ? '"' : ';');) {
			bool is_escaped = span_starts(rest, "\\\"") || span_starts(rest, "\\\\");

			buffer_add_byte(&value,
					span_starts(rest, "%22") ? '"' : rest.data[is_escaped]);
			rest = span_after(rest, span_starts(rest, "%22") ? 3 : 1U + is_escaped);
		}
		if (span_is_folded(span_trim(name), wanted))
			return buffer_take_text(&value);
		rest = span_after(rest, span_until(rest, ";") + 1);
	}
	return NULL;
}

int multipart_open(struct multipart *multipart, const char *content_type, struct error *err)
{
	auto_free char *boundary = find_parameter(span_of(content_type), "boundary");

	if (!boundary || !*boundary || strlen(boundary) > BOUNDARY_MAX)
		return fail(err, ERR_INVALID,
			    "the Content-Type has no boundary of 1 to %d characters; give one",
			    BOUNDARY_MAX);
	multipart->delimiter = xformat("\r\n--%s", boundary);
	buffer_add_text(&multipart->unread, "\r\n"); /* which the first delimiter lacks */
	return 0;
}

static char *filename_in(struct span disposition)
{
	auto_free char *field = find_parameter(disposition, "name");
	char *filename = find_parameter(disposition, "filename");

	return !filename && field && strcmp(field, "file") == 0 ? xstrdup("") : filename;
}

/* These two return 1 if they have come to the next state, and 0 if they need more. */
static int read_head(struct multipart *multipart, struct error *err)
{
	struct span unread = buffer_span(&multipart->unread);
	size_t length = span_find(span_first(unread, PART_HEAD_MAX), span_of("\r\n\r\n"));
	auto_free char *filename = NULL;

	if (span_starts(unread, "--")) {
		multipart->state = IN_EPILOGUE;
		return 1;
	}
	if (length == PART_HEAD_MAX)
		return fail(err, ERR_INVALID, "the head of a part is over %d bytes; shorten it",
			    PART_HEAD_MAX);
	if (length == unread.length)
		return 0;
	for (struct span rest = span_first(unread, length), line, name, value;
	     !filename && span_next(&rest, "\r\n", &line);)
		if (span_split(line, ':', &name, &value) &&
		    span_is_folded(name, "content-disposition"))
			filename = filename_in(value);
	buffer_consume(&multipart->unread, length + strlen("\r\n\r\n"));
	multipart->state = IN_BODY;
	return multipart->begin(multipart->owner, filename, err) < 0 ? -1 : 1;
}

static int read_to_delimiter(struct multipart *multipart, struct error *err)
{
	struct span unread = buffer_span(&multipart->unread),
		    delimiter = span_of(multipart->delimiter);
	size_t at = span_find(unread, delimiter);
	bool is_found = at < unread.length, is_body = multipart->state == IN_BODY;

	if (!is_found) /* the end may be the start of one */
		at -= smaller(at, delimiter.length - 1);
	if (is_body && (multipart->take(multipart->owner, span_first(unread, at), err) < 0 ||
			(is_found && multipart->end(multipart->owner, err) < 0)))
		return -1;
	buffer_consume(&multipart->unread, at + (is_found ? delimiter.length : 0));
	if (is_found)
		multipart->state = AFTER_DELIMITER;
	return is_found;
}

int multipart_feed(struct multipart *multipart, struct span bytes, struct error *err)
{
	int result = 1;

	if (multipart->state != IN_EPILOGUE)
		buffer_add_span(&multipart->unread, bytes);
	while (result > 0 && multipart->state != IN_EPILOGUE)
		result = (multipart->state == AFTER_DELIMITER ? read_head :
								read_to_delimiter)(multipart, err);
	return result < 0 ? -1 : 0;
}

int multipart_finish(const struct multipart *multipart, struct error *err)
{
	return multipart->state == IN_EPILOGUE ?
		       0 :
		       fail(err, ERR_INVALID, "the body ends within a part; send it again");
}

void multipart_free(struct multipart *multipart)
{
	free(multipart->delimiter);
	buffer_free(&multipart->unread);
}
