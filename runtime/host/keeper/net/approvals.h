/*
 * Requests that wait for the user. Only the control socket can answer one, and nothing in a sandbox
 * can reach that.
 */
#pragma once

#include "runtime/host/keeper/control.h"

enum { APPROVALS_MAX = 64 };

/* MSG_ASK and MSG_WITHDRAW */
void approvals_hear_egress(struct keeper *keeper, struct message *message);
void approvals_forget_all(struct keeper *keeper);

/* An array of journal records, each with an "id". */
json_t *approvals_describe(const struct keeper *keeper) never_null;

int approvals_decide(struct client *client, struct message *request, struct error *err);
