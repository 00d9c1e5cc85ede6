/*
 * The honeypot's servers, for all that is not HTTP. SMTP and FTP share one dialogue, which agrees
 * to everything; any other client is told "OK". No code here dials, and a honeypot's policy allows
 * none to.
 */
#pragma once

#include "runtime/confined/egress/connection.h"

/* The step of CONNECTION_HONEYPOT. It leaves that state if the client speaks TLS or HTTP. */
bool honeypot_advance(struct connection *connection);

/* Ends the sending half, for a client that awaits commands. What it sends later is still kept. */
void honeypot_stop_sending(struct connection *connection);
