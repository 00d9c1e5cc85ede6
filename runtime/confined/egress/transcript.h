/*
 * What a request and its response said, for the user who approves it and for `[audit] capture`. It
 * is what the workload sent and saw: taken before secrets are put in, and after they are masked.
 */
#pragma once

#include "runtime/lib/http/flow.h"
#include "runtime/lib/wire/note.h"

struct transcript {
	size_t body_max; /* of each body; 0 to keep none */
	struct buffer parts[NOTE_PARTS];
};

/* Takes the query, and with `headers` those too. */
void transcript_take_request(struct transcript *transcript, const struct flow *request,
			     bool headers);
void transcript_take_response(struct transcript *transcript, const struct flow *response);
void transcript_take_body(struct transcript *transcript, enum note_part which, struct span piece);

/* The note then points into the transcript. */
void transcript_lend(const struct transcript *transcript, struct note *note);

void transcript_free(struct transcript *transcript);
