/*
 * Sandboxes that a server makes for a client. One made with LIFESPAN_OWNED belongs to its session:
 * if that ends, even by a kill, the keeper deletes it. The owner may instead keep it, for the same
 * agent to find later. Its stored `terms` then tell the server what it was granted under.
 */
#pragma once

#include "runtime/api/session.h"
#include "runtime/lib/wire/message.h"

/* Makes the session's sandbox a lasting one. */
void ownership_keep(struct session *session);

/* Ownership passes to another process in a message. *session must hold no sandbox yet. */
void ownership_put(struct session *session, struct message *message);
int ownership_get(struct session *session, struct message *message, struct error *err);

/* Whether the sandbox is still there. A new one of the same name does not count. */
bool ownership_stands(const struct session *owner);

/* Points `session` at the owner's sandbox, without taking it over. */
int ownership_borrow(struct session *session, const struct session *owner, struct error *err);

/* The terms of the session's sandbox. The first fails with the code ENOENT if it has none. */
int ownership_read_terms(const struct session *session, struct buffer *terms, struct error *err);
int ownership_write_terms(const struct session *session, struct span terms, struct error *err);

/* Puts what a client has had the server do into the sandbox's journal. */
void ownership_log_call(struct session *session, const char *words);

/* Which kept sandboxes a client may come back to. */
struct kept_filter {
	const char *agent;
	bool (*accepts)(const void *context, const char *profile, struct span terms);
	const void *context;
};

/* As session_find, but returns 1, or 0 if there is no such sandbox that passes the filter. */
int ownership_find_kept(struct session *session, const char *name, const struct kept_filter *filter,
			struct error *err);

/* Returns how many pass it. */
int ownership_count_kept(struct session *session, const struct kept_filter *filter,
			 struct error *err);
