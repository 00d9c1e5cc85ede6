/* The keeper's part in an inspection: it holds the logs, starts the tracer, and hears datagrams. */
#pragma once

#include "runtime/host/keeper/control.h"
#include "runtime/host/keeper/net/connect_request.h"
#include "runtime/lib/wire/evidence.h"

/* Does nothing unless the sandbox is inspected. Call before init has its plan. */
int observer_open(struct keeper *keeper, struct error *err);

/* Takes both descriptors. */
void observer_start(struct keeper *keeper, int listener, int datagrams);
void observer_close(struct keeper *keeper);

/* These too do nothing unless it is inspected. */
void observer_saw_connect(const struct keeper *keeper, const struct knock *knock, int error);
void observer_saw_note(const struct keeper *keeper, const struct note *note);
void observer_lose(const struct keeper *keeper); /* egress has died, with what it had not read */

/* A copy of a log's descriptor, or -1. */
int observer_share(const struct keeper *keeper, enum witness witness);

/* The client is answered once egress has taken in what was sent to it. */
int observer_handle_evidence(struct client *client, struct message *request, struct error *err);
void observer_hand_over(struct keeper *keeper);
