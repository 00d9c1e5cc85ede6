/*
 * Secret values on their way to egress: a JSON object in a sealed memfd. The client fills one, the
 * keeper holds it unread for each egress that it starts, and it is never on a disk or in init.
 */
#pragma once

#include "runtime/lib/base/json.h"
#include "runtime/lib/wire/message.h"

enum vault { VAULT_SECRETS, VAULT_INFERENCE, VAULTS };

#define VAULT_PROXY "proxy credentials" /* a key among the secrets that no variable can have */

/* Adds `contents` to the message as the descriptor FD_SECRETS + `which`; with NULL, nothing. */
int vault_put(struct message *message, enum vault which, const json_t *contents, struct error *err);

/* NULL if the message has none. */
json_t *vault_open(struct message *message, enum vault which);
