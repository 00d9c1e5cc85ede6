#include "runtime/guest/gui/gui.h"

#include <errno.h>
#include <poll.h>

#include "runtime/lib/base/clock.h"

int request_time_left(const struct gui_request *request)
{
	uint64_t now = clock_milliseconds();

	return now < request->deadline ? (int)smaller(request->deadline - now, INT32_MAX) : 0;
}

int request_check(const struct gui_request *request, const char *awaited, struct error *err)
{
	if (poll(&(struct pollfd){ .fd = request->caller }, 1, 0) > 0)
		return fail(err, ECANCELED, "the caller has gone");
	if (request_time_left(request) > 0)
		return 0;
	error_set(err, ERR_UNAVAILABLE,
		  "timed out waiting for %s; try again, or with a longer timeout", awaited);
	err->code = ETIMEDOUT;
	return -1;
}

struct gui_request request_within(const struct gui_request *request, uint64_t milliseconds)
{
	struct gui_request sooner = *request;

	if (milliseconds < (uint64_t)request_time_left(request))
		sooner.deadline = clock_milliseconds() + milliseconds;
	return sooner;
}

void request_print(const struct gui_request *request, struct span text)
{
	size_t room = GUI_TEXT_MAX - smaller(GUI_TEXT_MAX, buffer_length(request->result));

	if (text.length > room) {
		while (room > 0 && (text.data[room] & 0xc0) == 0x80)
			room--;
		buffer_add(request->result, text.data, room);
		buffer_printf(request->result, "\n[cut at %s]\n", size_text(GUI_TEXT_MAX).text);
		return;
	}
	buffer_add_span(request->result, text);
	if (!span_ends(text, "\n"))
		buffer_add_byte(request->result, '\n');
}
