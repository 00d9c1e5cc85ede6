/* The GUI driver's devices, and the requests that they serve. wire/gui_driver.h has the overview.
 */
#pragma once

#include "runtime/lib/base/buffer.h"
#include "runtime/lib/wire/gui_driver.h"

enum { SCREEN_WIDTH = 1280, SCREEN_HEIGHT = 800 }; /* of the desktop, and of a page */

/* A request is over at its deadline, or when its caller hangs up. */
struct gui_request {
	char *const *words; /* the parameters; they end in NULL */
	uint64_t deadline;  /* by clock_milliseconds */
	int caller;
	struct buffer *result;
	const char *const *constants; /* its handler's */
};

struct handler {
	const char *name; /* of the action; NULL ends a table */
	size_t words;     /* the fewest that it needs */
	int (*run)(const struct gui_request *request, struct error *err);
	const char *constants[2]; /* they tell apart the actions that share a function */
};

struct device {
	const char *name;
	const struct handler *handlers;
	int (*prepare)(const struct gui_request *request, struct error *err); /* before each one */
	void (*recover)(void);      /* after one that was cut short; may be NULL */
	void (*idle)(int listener); /* returns once that is readable; may be NULL */
};

extern const struct device browser_device, desktop_device;

/* Milliseconds, as poll wants them. */
int request_time_left(const struct gui_request *request);

/* Fails with the code ETIMEDOUT or ECANCELED once it is over. `awaited` is for the message. */
int request_check(const struct gui_request *request, const char *awaited, struct error *err);

/* The same request, with a deadline no further off than this. */
struct gui_request request_within(const struct gui_request *request, uint64_t milliseconds);

/* Adds text to the result, and ends its line. What is over GUI_TEXT_MAX is left out. */
void request_print(const struct gui_request *request, struct span text);
