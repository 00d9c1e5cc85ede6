/*
 * A note: what is written down about one network decision. egress sends it as fields and the keeper
 * makes the record, so that no process which faces the workload can shape a journal line.
 */
#pragma once

#include "policy/decide.h"
#include "runtime/lib/base/json.h"
#include "runtime/lib/wire/message.h"

enum { NOTE_TEXT_MAX = 2048 }; /* of one field that the workload can fill */

enum { NOTE_PART_MAX = 16 * 1024 };

/* The last is no decision: it tells how a connection, or a request that lasted, has ended. */
enum note_kind { NOTE_DNS, NOTE_CONNECT, NOTE_HTTP, NOTE_CLOSED };

#define OUTCOME_OPEN "open" /* or "refused", "unanswered", "unreachable" */

enum note_verdict {
	NOTE_DENIED,
	NOTE_ALLOWED,
	NOTE_AUDITED, /* allowed only because its section is audited */
};

enum note_field {
	NOTE_HOST,
	NOTE_ADDRESS,  /* that was dialled */
	NOTE_PROTOCOL, /* "tcp", "udp" or "websocket" */
	NOTE_OUTCOME,  /* of dialling a raw connection */
	NOTE_METHOD,
	NOTE_PATH,
	NOTE_BINARY,
	NOTE_RULE,
	NOTE_DETAIL,
	NOTE_FIX,
	NOTE_FIELDS,
};

/* What only an approver and the audit see, and never the journal. */
enum note_part {
	NOTE_QUERY,
	NOTE_REQUEST_HEADERS,
	NOTE_REQUEST_BODY,
	NOTE_RESPONSE_HEADERS,
	NOTE_RESPONSE_BODY,
	NOTE_PARTS
};

struct note {
	enum note_kind kind;
	enum note_verdict verdict;
	uint16_t port;
	uint32_t command; /* 0 if it is not known */
	uint16_t status;
	bool has_sizes;
	uint64_t bytes_in, bytes_out; /* of the bodies, or of a raw connection */
	struct span parts[NOTE_PARTS];
	const char *fields[NOTE_FIELDS]; /* NULL or "" where one does not apply */
};

/* Fills in the host, port and program, which point into `to`. */
void note_address(struct note *note, const struct destination *to);

void note_put(struct message *message, const struct note *note);

/* The fields point into the message. */
void note_get(struct message *message, struct note *note);

/* Its record for the journal: as a line, and as an object. */
void note_write(struct buffer *out, const struct note *note);
json_t *note_record(const struct note *note) never_null;

/* Its parts as an object, or NULL if it has none. */
json_t *note_parts(const struct note *note);
