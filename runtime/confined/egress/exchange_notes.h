/*
 * What the journal hears of an exchange. An allowed one is written down when it is over, with its
 * status and sizes. One that lasts is written down after a second, and again as "closed" at its
 * end.
 */
#pragma once

#include "runtime/confined/egress/connection.h"

enum { EXCHANGE_NOTE_MS = 1000 };

/* It points into the exchange and into both texts, which may be NULL. */
struct note exchange_note(const struct exchange *exchange, enum note_verdict verdict,
			  const char *detail, const char *fix);

/* `status` is that of Cordon's own answer, or 0 if there is none. */
void exchange_note_denied(struct exchange *exchange, unsigned status, const char *detail,
			  const char *fix);

/* Both do nothing unless it was allowed. `trouble` is why it was not sent or answered, or NULL. */
void exchange_note_under_way(struct exchange *exchange);
void exchange_note_over(struct exchange *exchange, const char *trouble);
