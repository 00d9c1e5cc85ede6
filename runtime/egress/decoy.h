/*
 * The honeypot's servers, for all that is not HTTP. SMTP and FTP share one dialogue, which agrees
 * to everything; any other client is told "OK". No code here dials, and a honeypot's policy allows
 * none to.
 */
#pragma once

#include "runtime/egress/connection.h"

/* The step of CONNECTION_DECOY. It hands a client that turns out to speak HTTP on to that. */
bool decoy_advance(struct connection *connection);

/* The body of every answer to an HTTP request. */
#define DECOY_ANSWER "{\"status\":\"ok\",\"id\":\"7d41c09be2a35f68\"}\n"
