/* Ports of the host that lead to a port in a sandbox. A forward ends with its keeper. */
#pragma once

#include "runtime/api/session.h"

struct port_forward {
	const char *sandbox, *address;
	uint64_t port, sandbox_port;
};

LIST_TYPE(port_forwards, struct port_forward);

/* Those of every sandbox. */
int forwards_list(struct session *session, struct port_forwards *forwards, struct arena *arena,
		  struct error *err);

/* `where` is [ADDRESS:][HOSTPORT:]PORT. Unless `detached`, the forward lasts as long as the
 * session. */
int forwards_start(struct session *session, const char *where, bool detached, struct error *err);

/* Waits until the session's forward is stopped. */
int forwards_wait(struct session *session, struct error *err);

/* Connects to a port of the sandbox's loopback, which it starts or resumes. */
int forwards_visit(struct session *session, uint16_t port, int *ret_socket, struct error *err);

int forwards_stop(struct session *session, uint16_t port, struct error *err);
