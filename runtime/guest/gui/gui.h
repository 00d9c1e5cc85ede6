/* A device that the GUI driver works, and the orders that it obeys. */
#pragma once

#include "runtime/lib/base/buffer.h"
#include "runtime/lib/wire/gui_order.h"

enum { SCREEN_WIDTH = 1280, SCREEN_HEIGHT = 800 }; /* of the desktop, and of a page */

struct order {
	char *const *words; /* the parameters; they end in NULL */
	uint64_t deadline;  /* by clock_milliseconds */
	int caller;         /* hangs up if it no longer cares */
	struct buffer *result;
};

struct maneuver {
	const char *name; /* NULL ends a table */
	size_t words;     /* the fewest that it needs */
	int (*run)(const struct order *order, struct error *err);
};

struct device {
	const char *name;
	const struct maneuver *maneuvers;
	int (*prepare)(const struct order *order, struct error *err); /* before each of them */
	void (*recover)(void);      /* after one that was cut short; may be NULL */
	void (*idle)(int listener); /* returns once that is readable; may be NULL */
};

extern const struct device browser_device, desktop_device;
