/* Copies of what an inspected sandbox sends, for its evidence. In any other a tap does nothing. */
#pragma once

#include "policy/decide.h"
#include "runtime/lib/wire/evidence.h"
#include "runtime/lib/wire/message.h"

struct egress;
struct flow;

struct tap {
	const struct evidence *evidence; /* NULL if it is off */
	uint32_t channel, process;
	bool has_heard;
};

/* `type` is DEED_STREAM or DEED_WIRE. */
void tap_open(struct tap *tap, const struct egress *egress, enum deed_type type,
	      const struct destination *to);

/* Only in an inspection. Records a request's head, and as much of its body as has come. */
void tap_open_request(struct tap *tap, const struct flow *request, const struct egress *egress,
		      const struct destination *to, bool secure);

void tap_sent(const struct tap *tap, struct span data);

/* Only the start of what comes back is kept. `status` is 0 for a raw stream. */
void tap_heard(struct tap *tap, unsigned status, struct span data);

/* MSG_EVIDENCE: answers once every connection has ended, or has had a moment to. */
void tap_settle(struct egress *egress, struct message *order);
