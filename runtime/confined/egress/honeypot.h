/*
 * The honeypot's servers, for all that is not HTTP. SMTP and FTP share one dialogue, which agrees
 * to everything; any other client is told "OK". No code here dials, and a honeypot's policy allows
 * none to.
 */
#pragma once

#include "runtime/confined/egress/connection.h"

/* The step of CONNECTION_DECOY. It hands a client that turns out to speak HTTP on to that. */
bool decoy_advance(struct connection *connection);

/* Ends the sending half, for a client that waits for orders; what it sends later is still kept. */
void decoy_fall_silent(struct connection *connection);
