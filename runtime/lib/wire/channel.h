/*
 * A message socket in an event loop. Sending never blocks: what the peer has not taken waits in a
 * bounded queue, and a peer that lets it fill is cut off.
 */
#pragma once

#include "runtime/lib/base/loop.h"
#include "runtime/lib/wire/message.h"

enum { CHANNEL_QUEUE_MAX = 16384 };

struct channel;

struct channel_handlers {
	/* Either handler may free the channel. */
	void (*received)(void *owner, struct message *message);
	/* `cause` is an errno value, or 0 for an orderly end; `last` is what could not be read. */
	void (*closed)(void *owner, int cause, const struct message *last);
};

/* Takes the socket. */
struct channel *channel_new(struct event_base *loop, int socket,
			    const struct channel_handlers *handlers, void *owner) never_null;

/* Takes the message's contents. A failure shows later, as the channel closing. */
void channel_send(struct channel *channel, struct message *message);

/* Handles one waiting message now, ahead of the loop. False if there was none. */
bool channel_receive(struct channel *channel);

void channel_free(struct channel *channel);
