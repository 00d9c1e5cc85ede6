/* What only a running sandbox has: requests that wait for approval, and forwarded ports. */
#pragma once

#include "runtime/api/session.h"

/* Gathers "approvals" or "forwards" from the sandbox `name`, or with NULL from all. */
int live_gather(struct session *session, const char *name, const char *what, json_t **ret_items,
		struct error *err);

/* With `always`, an approval also adds the rule that would have allowed the request. */
int live_decide(struct session *session, const char *id, bool approved, bool always,
		struct error *err);

/* `where` is [ADDRESS:]PORT. Unless `detached`, the forward lasts as long as the session. */
int live_forward(struct session *session, const char *where, bool detached, struct error *err);

/* Waits until an attached forward is stopped. */
int live_await_forward(struct session *session, struct error *err);

int live_stop_forward(struct session *session, uint16_t port, struct error *err);

/* Has every running sandbox take up a changed provider, or with NULL a changed inference route. */
int live_refresh(struct session *session, const char *provider, struct error *err);
