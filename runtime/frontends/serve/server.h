/*
 * 'cordon serve' speaks E2B's protocol. One loop serves every connection and never blocks: workers
 * call the API, and whatever concerns a sandbox's files or processes is carried out inside it.
 */
#pragma once

#include <sys/queue.h>

#include "runtime/frontends/serve/keys.h"
#include "runtime/frontends/serve/tls.h"
#include "runtime/frontends/serve/workers.h"
#include "runtime/lib/base/text.h"

struct peer_row {
	const char *host;
	uint16_t port;
	bool is_draining; /* it takes no new sandboxes */
};

struct fleet {
	struct watched_file file; /* its path is NULL for a server that stands alone */
	LIST(struct peer_row) list;
	struct arena arena;
	unsigned index;
	SSL_CTX *tls;
};

struct server {
	struct event_base *loop;
	struct templates templates;
	struct keys keys;
	struct client_tls tls;
	struct fleet fleet;
	struct workers *workers;
	const char *domain; /* or NULL */
	uint64_t budget;    /* or 0 */
	bool has_public_ports;

	LIST_HEAD(, served) sandboxes;
	json_t *by_id; /* their addresses, as a hash table */

	TAILQ_HEAD(, connection) connections; /* the oldest first */
	size_t connection_count;
	json_t *load;        /* by key, its open "requests", "visitors" and their "bytes" */
	uint64_t replies[6]; /* by the status's first digit */
	uint64_t created;
};
