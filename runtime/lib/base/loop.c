#include "runtime/lib/base/loop.h"

#include <errno.h>

#include "runtime/lib/base/clock.h"

static void *reallocate(void *old, size_t size)
{
	return xreallocarray(old, size, 1);
}

/* Only the keeper and egress have a loop, and neither can do anything without one. */
static void end_on_shortage(void)
{
	if (errno == EMFILE)
		end_exhausted("out of descriptors; raise 'ulimit -n'");
	if (errno == ENFILE)
		end_exhausted("out of descriptors; raise the sysctl fs.file-max");
	if (errno == ENOMEM)
		must(NULL);
}

/* It comes here if it cannot make its pipe for signals, and for a broken assertion. */
static void on_fatal(int status)
{
	end_on_shortage();
	abort();
}

/* libevent would otherwise drop a timer that it has no memory for, and so a deadline. */
static struct event_base *make_loop(int flags)
{
	event_set_mem_functions(xmalloc, reallocate, free);
	event_set_fatal_callback(on_fatal);

	struct event_config *config = must(event_config_new());
	event_config_set_flag(config, flags);

	struct event_base *loop = event_base_new_with_config(config);
	if (!loop)
		end_on_shortage();
	event_config_free(config);
	return must(loop);
}

struct event_base *loop_new(void)
{
	return make_loop(0);
}

struct event_base *loop_new_precise(void)
{
	return make_loop(EVENT_BASE_FLAG_PRECISE_TIMER);
}

void event_drop(struct event **event)
{
	if (*event)
		event_free(take_pointer(event));
}

struct event *event_watch(struct event_base *loop, int fd, short what, event_callback_fn callback,
			  void *argument)
{
	struct event *event =
		must(event_new(loop, fd, (short)(what | EV_PERSIST), callback, argument));

	return must(event_add(event, NULL) == 0 ? event : NULL);
}

void event_after(struct event_base *loop, struct event **event, uint64_t milliseconds,
		 event_callback_fn callback, void *argument)
{
	struct timeval delay = clock_interval(milliseconds);

	if (!*event)
		*event = must(evtimer_new(loop, callback, argument));
	evtimer_add(*event, &delay);
}
