/*
 * The processes that carry out orders; see tasks.h. Those about one sandbox are done in turn,
 * except that a deletion waits for none. No key's orders take more than a part of the workers.
 */
#pragma once

#include "runtime/frontends/serve/templates.h"
#include "runtime/lib/base/loop.h"
#include "runtime/lib/wire/message.h"

struct outcome {
	const struct error *failure; /* or NULL */
	const json_t *order, *result;
	struct message *reply; /* for its descriptors */
};

typedef void order_done(void *context, const struct outcome *outcome);

struct workers;

struct workers *workers_new(struct event_base *loop, const struct templates *templates) never_null;

/* Takes the order. `done` is called once, and never from within this. */
void workers_submit(struct workers *workers, const char *key, json_t *object, order_done *done,
		    void *context);

/* Fails that context's order, if it has not begun. */
void workers_withdraw(struct workers *workers, const void *context);
