/*
 * Requests that wait for the user. Only the control socket can answer one, and nothing in a sandbox
 * can reach that.
 */
#pragma once

#include "runtime/host/keeper/net/net.h"

enum { APPROVALS_MAX = 64 };

/* MSG_ASK and MSG_WITHDRAW */
void approvals_hear_egress(struct net *net, struct message *message);
void approvals_forget_all(struct net *net);

/* An array of journal records, each with an "id". */
json_t *approvals_describe(const struct net *net) never_null;

/* MSG_DECIDE */
int approvals_decide(struct net *net, struct message *request, struct error *err);
