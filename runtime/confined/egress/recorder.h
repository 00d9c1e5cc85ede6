/* Records an inspected sandbox's traffic as evidence. In any other sandbox it does nothing. */
#pragma once

#include "policy/decide.h"
#include "runtime/lib/wire/evidence.h"
#include "runtime/lib/wire/message.h"

struct egress;
struct flow;

struct recorder {
	const struct evidence *evidence; /* NULL if it is off */
	uint32_t event, process; /* `event` is the request or connection that the bytes are of */
	bool has_reply;
};

/* `type` is TRACE_STREAM or TRACE_WIRE. */
struct recorder recorder_begin(const struct egress *egress, enum trace_type type,
			       const struct destination *to);

/* Only in an inspection. Records a request's head, and as much of its body as has come. */
void recorder_open_request(struct recorder *recorder, const struct flow *request,
			   const struct egress *egress, const struct destination *to, bool secure);

void recorder_add(const struct recorder *recorder, struct span data);

/* Only the start of what comes back is kept. `status` is 0 for a raw stream. */
void recorder_reply(struct recorder *recorder, unsigned status, struct span data);

/* MSG_EVIDENCE: answers once every connection has ended, or has had a moment to. */
void recorder_finish(struct egress *egress, struct message *message);
