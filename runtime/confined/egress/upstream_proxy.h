/* Dialling through the proxy of a company's network. */
#pragma once

#include "runtime/confined/egress/egress.h"

/* The Proxy-Authorization line with its CRLF, or "". */
char *proxy_authorization(const struct egress *egress) never_null;

/* Asks the proxy at the other end of `socket` for a tunnel. Returns -1 and leaves errno. */
int proxy_request_tunnel(const struct egress *egress, int socket, const struct host *host,
			 uint16_t port);

/*
 * Reads the proxy's answer and not a byte more, keeping what it has read so far in `head`. Returns
 * the status, 0 if the answer is not whole yet, or -1 if there will be none.
 */
int proxy_read_answer(int socket, struct buffer *head);
