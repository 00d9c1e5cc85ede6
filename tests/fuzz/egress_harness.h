/*
 * One of egress's connections, whole but for TLS, with a pair of sockets for the sandbox and for
 * each server that it dials. Its policy denies /admin, and asks about methods that it does not
 * name.
 */
#pragma once

#include "runtime/confined/egress/connection.h"
#include "tests/fuzz/support.h"

enum harness_kind { KIND_PLAIN, KIND_INFERENCE, KIND_PROXY, KIND_HONEYPOT, KIND_MAIL, KIND_COUNT };

/* What each fuzz target adds to this harness. */
struct harness_script {
	/* Adds the bytes that a part of the input stands for. */
	void (*spell)(struct buffer *out, struct span part);
	/* Checks all that one server was sent. */
	void (*check_sent)(struct span sent, enum harness_kind kind);
};

/*
 * The input is a choice of kind, and then parts. The first byte of each says what happens:
 *   c, s, o   the client, the newest server or the oldest sends the rest
 *   C, S      the client or the newest server ends its sending
 *   y, n      the user answers the oldest question
 *   r, R      the policy is set anew: to the usual one, or to one that allows nothing
 */
void harness_run(struct span input, const struct harness_script *script);

const struct policy *harness_policy(void);

/* Fails if no server should ever be sent this. */
void harness_check_request(enum harness_kind kind, struct span authority, struct span target);

/* Checks what a server of HTTP/1.1 was sent. */
void harness_check_http1(struct span sent, enum harness_kind kind);
