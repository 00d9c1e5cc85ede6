#include "runtime/guest/envd/call.h"

#include <errno.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/path.h"

enum { FRAME_BYTES_MAX = 8 * CALL_BODY_MAX }; /* JSON may spell a byte as six */

void call_use_head(struct call *call, json_t *taken)
{
	call->head = taken;
	call->method = json_text(taken, "method");
	call->path = json_text(taken, "path");
	call->body = json_object_get(taken, "body");
}

void call_free(struct call *call)
{
	json_decref(call->head);
	json_decref(call->result);
	buffer_free(&call->unread);
}

static int read_at_least(struct buffer *unread, size_t count, struct error *err)
{
	while (buffer_length(unread) < count)
		if (buffer_read(unread, STDIN_FILENO, count - buffer_length(unread)) <= 0)
			return fail(err, ERR_INVALID, "the request was cut short; send it again");
	return 0;
}

int call_read_frame(struct call *call, unsigned *ret_type, struct span *ret_bytes,
		    struct error *err)
{
	size_t length = 0;

	buffer_truncate(&call->unread, 0);
	if (read_at_least(&call->unread, FRAME_HEADER_BYTES, err) < 0)
		return -1;
	frame_peek(buffer_span(&call->unread), ret_type, &length);
	if (length > FRAME_BYTES_MAX)
		return fail(err, ERR_LIMIT, "the request is too large; send less at once");
	if (read_at_least(&call->unread, FRAME_HEADER_BYTES + length, err) < 0)
		return -1;
	*ret_bytes = span_after(buffer_span(&call->unread), FRAME_HEADER_BYTES);
	return 0;
}

const char *call_header(const struct call *call, const char *name)
{
	return json_text(json_object_get(call->head, "headers"), name);
}

char *call_resolve(const char *path)
{
	const char *home = getenv("HOME");
	bool has_tilde = path[0] == '~' && (path[1] == '\0' || path[1] == '/');

	return path_clean(home && *home == '/' ? home : "/",
			  has_tilde ? path + 1 + strspn(path + 1, "/") : path);
}

void reply_add_head(struct buffer *out, unsigned status, const char *type, uint64_t length)
{
	json_auto_t *head = must(json_pack("{s:i, s:s}", "status", status, "type", type));

	if (length != UINT64_MAX)
		json_put_number(head, "length", length);
	frame_add_json(out, FRAME_HEAD, head);
}

void reply_add_end(struct buffer *out)
{
	frame_add_header(out, FRAME_END, 0);
}

void reply_send(const struct call *call, int fd, const struct error *failure)
{
	auto_buffer struct buffer body = { 0 }, frames = { 0 };
	enum call_form form = call_form_of(call->path);
	unsigned status = failure ? call_status_of(failure) : 200;

	if (failure)
		call_add_failure(&body, form, status, failure->text);
	else
		json_write(&body, call->result, JSON_COMPACT);
	reply_add_head(&frames, form == FORM_STREAM ? 200 : status, call_content_type(form),
		       buffer_length(&body));
	frame_add(&frames, FRAME_DATA, buffer_span(&body));
	reply_add_end(&frames);
	fd_write_all(fd, buffer_span(&frames));
}
