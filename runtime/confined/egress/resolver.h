/*
 * Real lookups, made only for what a policy has allowed. They use the host's own resolver, in
 * threads, so /etc/hosts, VPNs and a changed network all work as they do outside.
 */
#pragma once

#include <sys/queue.h>

#include "policy/host.h"
#include "runtime/lib/base/loop.h"

enum { RESOLVED_MAX = 16 };

struct resolved {
	struct address addresses[RESOLVED_MAX]; /* the two families in turn */
	size_t count;
	const char *failure;            /* if there are none */
	bool is_missing, is_unanswered; /* there is no such name; no server has said */
	struct span reply; /* to a query for other records: the DNS message. The resolver owns it */
};

struct waiter {
	void (*answered)(void *owner, const struct resolved *resolved);
	void *owner;
	bool waiting;
	LIST_ENTRY(waiter) link;
};

struct resolver;

int resolver_new(struct event_base *loop, struct resolver **ret_resolver, struct error *err);

/*
 * `type` is a DNS record type, or 0 for addresses. Returns a recent answer, or else NULL and later
 * calls the waiter's `answered`.
 */
const struct resolved *resolver_ask(struct resolver *resolver, const struct host *name,
				    unsigned type, struct waiter *waiter);
void resolver_cancel(struct waiter *waiter);

/* The addresses that are known without a query: from a recent answer, or from /etc/hosts. */
void resolver_recall(const struct resolver *resolver, const struct host *name,
		     struct resolved *ret_known);

/* Whether an interface of the host has the address. True if that cannot be found out. */
bool resolver_is_this_machine(struct resolver *resolver, struct address address);
