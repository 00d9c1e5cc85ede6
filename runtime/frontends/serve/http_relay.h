/* Carries a request to a port of a sandbox or to a peer, in HTTP/1.1. Both ways it is written anew.
 */
#pragma once

#include "runtime/frontends/serve/request.h"

/* Takes the connected socket. `tls` may be NULL. */
void http_relay_begin(struct request *request, int socket, SSL_CTX *tls);
