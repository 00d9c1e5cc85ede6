#include "runtime/guest/envd/audience.h"

#include <errno.h>
#include <unistd.h>

#include "runtime/lib/base/clock.h"
#include "runtime/lib/base/fd.h"

enum { UNSENT_MAX = 256 * 1024, OTHERS_MAX = 8 };

static void add_event(const struct audience *audience, struct listener *listener, json_t *event)
{
	json_auto_t *whole = audience->wrapper ?
				     must(json_pack("{s:O}", audience->wrapper, event)) :
				     json_incref(event);
	auto_buffer struct buffer message = { 0 };

	frame_add_json(&message, FRAME_DATA, whole);
	if (!listener->has_ended)
		frame_add(&listener->unsent, FRAME_DATA, buffer_span(&message));
}

static uint64_t header_number(const struct call *call, const char *name)
{
	uint64_t number = 0;

	span_to_number(span_of(call_header(call, name)), DURATION_MS_MAX, &number);
	return number;
}

int audience_add(struct audience *audience, const struct call *call, int *fd, json_t *first,
		 struct error *err)
{
	uint64_t now = clock_milliseconds(),
		 ping_ms = 1000 * header_number(call, "keepalive-ping-interval"),
		 timeout_ms = header_number(call, "connect-timeout-ms");
	json_auto_t *event = first;

	if (audience->count == AUDIENCE_MAX)
		return fail(err, ERR_LIMIT, "it has %d clients, which is the most; disconnect one",
			    AUDIENCE_MAX);

	struct listener *listener = &audience->all[audience->count++];
	*listener = (struct listener){ take_fd(fd), .ping_ms = ping_ms, ping_ms ? now + ping_ms : 0,
				       timeout_ms ? now + timeout_ms : 0 };
	fd_set_nonblocking(listener->fd);
	reply_add_head(&listener->unsent, 200, call_content_type(FORM_STREAM), UINT64_MAX);
	add_event(audience, listener, event);
	return 0;
}

void audience_tell(struct audience *audience, json_t *event)
{
	for (size_t i = 0; i < audience->count; i++)
		add_event(audience, &audience->all[i], event);
	json_decref(event);
}

static void end_stream(struct listener *listener, unsigned status, const char *failure)
{
	auto_buffer struct buffer message = { 0 };

	if (listener->has_ended)
		return;
	if (failure)
		call_add_failure(&message, FORM_STREAM, status, failure);
	else
		frame_add(&message, FRAME_END, span_of("{}"));
	frame_add(&listener->unsent, FRAME_DATA, buffer_span(&message));
	reply_add_end(&listener->unsent);
	listener->has_ended = true;
	listener->deadline = listener->ping_at = 0;
}

void audience_end(struct audience *audience, const struct error *failure)
{
	for (size_t i = 0; i < audience->count; i++)
		end_stream(&audience->all[i], failure ? call_status_of(failure) : 0,
			   failure ? failure->text : NULL);
}

bool audience_has_room(const struct audience *audience)
{
	for (size_t i = 0; i < audience->count; i++)
		if (buffer_length(&audience->all[i].unsent) > UNSENT_MAX)
			return false;
	return true;
}

/* Returns false once the client has had all, or has gone. */
static bool serve(const struct audience *audience, struct listener *listener, uint64_t now)
{
	if (listener->deadline && now >= listener->deadline)
		end_stream(listener, 504, "the stream's time is over");
	if (listener->ping_at && now >= listener->ping_at) {
		json_auto_t *ping = must(json_pack("{s:{}}", "keepalive"));

		add_event(audience, listener, ping);
		listener->ping_at = now + listener->ping_ms;
	}

	struct span unsent = buffer_span(&listener->unsent);
	ssize_t written = unsent.length > 0 ? write(listener->fd, unsent.data, unsent.length) : 0;
	if (written < 0)
		return errno == EAGAIN;
	buffer_consume(&listener->unsent, (size_t)written);
	return !listener->has_ended || buffer_length(&listener->unsent) > 0;
}

static void drop(struct audience *audience, size_t index)
{
	close(audience->all[index].fd);
	buffer_free(&audience->all[index].unsent);
	audience->all[index] = audience->all[--audience->count];
}

void audience_poll(struct audience *audience, struct pollfd *others, size_t count, int timeout_ms)
{
	struct pollfd watched[OTHERS_MAX + AUDIENCE_MAX];
	uint64_t now = clock_milliseconds(),
		 wait_ms = timeout_ms < 0 ? UINT64_MAX : (uint64_t)timeout_ms;

	for (size_t i = 0; i < count; i++)
		watched[i] = others[i];
	for (size_t i = 0; i < audience->count; i++) {
		const struct listener *listener = &audience->all[i];
		const uint64_t moments[] = { listener->ping_at, listener->deadline };

		watched[count + i] =
			(struct pollfd){ listener->fd,
					 buffer_length(&listener->unsent) > 0 ? POLLOUT : 0 };
		for (size_t j = 0; j < COUNT(moments); j++)
			wait_ms = moments[j] ?
					  smaller(wait_ms, moments[j] - smaller(now, moments[j])) :
					  wait_ms;
	}
	poll(watched, count + audience->count,
	     wait_ms == UINT64_MAX ? -1 : (int)smaller(wait_ms, INT32_MAX));
	for (size_t i = 0; i < count; i++)
		others[i] = watched[i];
	for (size_t i = audience->count; i-- > 0;)
		if ((watched[count + i].revents & ~POLLOUT) ||
		    !serve(audience, &audience->all[i], clock_milliseconds()))
			drop(audience, i);
}
