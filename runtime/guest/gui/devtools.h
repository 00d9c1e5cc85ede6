/*
 * The DevTools protocol over Chromium's pipe: JSON messages, each ended by a NUL. One call is
 * awaited at a time, and the answer to one that was given up is dropped. Every number is a real.
 */
#pragma once

#include "runtime/guest/gui/gui.h"
#include "runtime/lib/base/json.h"

struct devtools {
	int to, from; /* -1 once Chromium has gone */
	void (*on_event)(const char *session, const char *event, const json_t *parameters);
	struct buffer outgoing, incoming;
	bool skipping; /* a message that is too long */
	int last_id;
	struct devtools_call {
		int id;
		const char *session;
		json_t *answer;
		const char *failure; /* why none will come */
	} awaited;
};

void devtools_close(struct devtools *devtools);

/* Does not wait. `session` is "" for the browser itself. Takes `parameters`, which may be NULL. */
void devtools_send(struct devtools *devtools, const char *session, const char *method,
		   json_t *parameters);

/* The same, and waits. What Chromium refuses has the code EPROTO. `ret_result` may be NULL. */
int devtools_call(struct devtools *devtools, const struct gui_request *request, const char *session,
		  const char *method, json_t *parameters, json_t **ret_result, struct error *err);

/* Waits once for Chromium or for `other`, and handles any events. True if `other` is ready. */
bool devtools_pump(struct devtools *devtools, int other, int milliseconds);

/* One such wait for a request. It fails if that is over, or Chromium has gone. */
int devtools_wait(struct devtools *devtools, const struct gui_request *request, const char *awaited,
		  struct error *err);
