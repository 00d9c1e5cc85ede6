/*
 * Writing down what happens on the network. Decisions go to the journal. In an inspection the
 * recorder also holds the logs of evidence, starts the tracer, and records connects and datagrams.
 */
#pragma once

#include "runtime/host/keeper/net/connect_request.h"

/* Also reports a denial for `command`. With `more`, the writing waits for the next call. */
void recorder_note(struct net *net, const struct note *note, bool more);

/* These do nothing unless the sandbox is inspected. Call the first before init has its plan. */
int recorder_open(struct net *net, struct error *err);
void recorder_connect(struct net *net, const struct connect_request *request, int error);
void recorder_datagram(struct net *net, const struct destination *to, struct span payload);
void recorder_count_loss(struct net *net); /* egress has died, with what it had not read */
void recorder_close(struct net *net);

/* Takes the socket, and starts the tracer, which passes each connect() down the pipe *ret_calls. */
int recorder_start(struct net *net, int *ret_calls);

/* A copy of a log's descriptor, or -1. */
int recorder_share(const struct net *net, enum evidence_source source);

/* Brings the keeper's own log up to date, and adds all the logs to a MSG_EVIDENCE. */
void recorder_put_logs(struct net *net, struct message *reply);
