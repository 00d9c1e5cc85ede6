/*
 * egress: the one process that speaks both to a sandbox and to the network. It trusts neither, and
 * is itself confined, since it parses what both send. It obeys only the keeper.
 * HTTP goes through connection.h and exchange.h, and raw TCP through tunnel.h.
 */
#pragma once

#include <sys/queue.h>

#include "policy/policy.h"
#include "runtime/confined/egress/inference.h"
#include "runtime/lib/base/loop.h"
#include "runtime/lib/wire/evidence.h"
#include "runtime/lib/wire/note.h"
#include "runtime/lib/wire/traffic.h"

struct egress {
	struct event_base *loop;
	struct policy *policy;
	json_t *secrets; /* their values, by name */
	struct inference inference;
	char *sandbox; /* for printed fixes; NULL if it is a throwaway */

	int reports; /* to the keeper; blocking, so a flood of notes slows its own source */
	struct message notes;
	struct event *notes_due;
	uint64_t window_end; /* notes are counted by windows of time */
	unsigned notes_in_window;

	struct tls *tls;
	struct traffic *traffic;
	enum inspection inspection;
	struct evidence evidence;
	struct event *finish_check;
	struct resolver *resolver;
	size_t lookups; /* for which a query from the sandbox waits */
	LIST_HEAD(, connection) connections;
	size_t connection_count;
	struct event *tick;
	LIST_HEAD(, pooled) pool;
	size_t pooled_count;
	LIST_HEAD(, tunnel) tunnels;
	size_t tunnel_count;
	LIST_HEAD(, approval) approvals;
	uint32_t last_approval;
	size_t collected, window_growth; /* budgets that all exchanges share */
};

/* Ends egress if the keeper cannot be told: nothing may pass that is not written down. */
void egress_report(const struct egress *egress, const struct message *message);

/*
 * A note reaches the keeper before this returns, and so before the workload has its answer. In a
 * flood, those that are neither a denial nor have a fix are gathered for a few milliseconds.
 */
void egress_note(struct egress *egress, const struct note *note);
void egress_send_notes(struct egress *egress);
