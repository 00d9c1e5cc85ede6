#include "runtime/guest/gui/task.h"

#include <errno.h>
#include <poll.h>

#include "runtime/lib/base/clock.h"

int order_time_left(const struct order *order)
{
	uint64_t now = clock_milliseconds();

	return now < order->deadline ? (int)smaller(order->deadline - now, INT32_MAX) : 0;
}

int order_check(const struct order *order, const char *awaited, struct error *err)
{
	if (poll(&(struct pollfd){ .fd = order->caller }, 1, 0) > 0)
		return fail(err, ECANCELED, "the caller has gone");
	if (order_time_left(order) > 0)
		return 0;
	error_set(err, 0, "timed out waiting for %s; try again, or with a longer timeout", awaited);
	err->code = ETIMEDOUT;
	return -1;
}

struct order order_within(const struct order *order, uint64_t milliseconds)
{
	struct order sooner = *order;

	if (milliseconds < (uint64_t)order_time_left(order))
		sooner.deadline = clock_milliseconds() + milliseconds;
	return sooner;
}

void order_yield(const struct order *order, struct span text)
{
	size_t room = PILOT_TEXT_MAX - smaller(PILOT_TEXT_MAX, buffer_length(order->result));

	if (text.length > room) {
		while (room > 0 && (text.data[room] & 0xc0) == 0x80)
			room--;
		buffer_add(order->result, text.data, room);
		buffer_printf(order->result, "\n[cut at %s]\n", size_text(PILOT_TEXT_MAX).text);
		return;
	}
	buffer_add_span(order->result, text);
	if (!span_ends(text, "\n"))
		buffer_add_byte(order->result, '\n');
}
