/* The connection to a sandbox's keeper, and starting one where there is none. */
#pragma once

#include "runtime/api/session.h"
#include "runtime/lib/wire/message.h"

/* Returns 1 if connected, or 0 if the sandbox is not running. */
int link_connect(struct session *session, struct error *err);

/* The same for one who holds LOCK_CHANGE: it waits out a keeper that is starting or ending. */
int link_connect_settled(struct session *session, struct error *err);

/* Lets a keeper load while the caller makes the sandbox that link_start will give it. */
int link_prepare(struct session *session, struct error *err);

/*
 * Connects, starting the sandbox if need be. If this session is still making the sandbox, the
 * keeper deletes it should the connection end before sandbox_finish.
 */
int link_start(struct session *session, struct error *err);

/*
 * Sends `request` and receives the first reply, turning MSG_ERROR into *err. With `start`, a keeper
 * that died before it read the request is replaced and asked again; without, that returns 0, as a
 * sandbox that is not running does. Returns 1 with a reply.
 */
int link_ask(struct session *session, bool start, const struct message *request,
	     struct message *reply, struct error *err);

int link_receive(struct session *session, struct message *reply, struct error *err);

/* Writes an action into the journal, by way of the keeper if there is one. */
void link_log(struct session *session, const char *event, const char *detail);

/* Returns once the keeper, if there is one, has ended. The caller holds LOCK_CHANGE. */
int link_stop_keeper(struct session *session, struct error *err);
