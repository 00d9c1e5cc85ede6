/* The state of this folder's files. No other includes this. */
#pragma once

#include <sys/queue.h>

#include "runtime/host/keeper/net/fake_ip.h"
#include "runtime/host/keeper/net/net.h"
#include "runtime/lib/base/acceptor.h"

struct net {
	struct keeper *keeper;
	struct limiter *limiter;
	const struct net_callbacks *callbacks;
	void *owner;
	int vaults[VAULTS];
	struct fake_ips *fake_ips;
	json_t *real_names; /* see real_names.h */
	struct egress_link *egress;
	struct intercept *intercept;
	struct pending *pending;
	struct sweeps *sweeps;
	struct {
		int copies, raw;
		uint32_t drops; /* that have been journalled */
		bool is_prepared;
	} datagrams;
	struct event *audit_retry; /* while the audit cannot be written */
	struct recorder *recorder; /* if it is inspected */
	struct event *broker;      /* if it is not, and the broker is not waived */
	int seccomp;               /* the listener for notifications */
	LIST_HEAD(, approval) approvals;
	LIST_HEAD(, forward) forwards;
	STAILQ_HEAD(, incoming) incoming;
};
