/*
 * Secret values on their way to egress: a JSON object in a sealed memfd. The client fills one, the
 * keeper holds it unread for each egress that it starts, and it is never on a disk or in init.
 */
#pragma once

#include "runtime/lib/base/json.h"
#include "runtime/lib/wire/message.h"

enum vault { VAULT_SECRETS, VAULT_INFERENCE, VAULTS };

#define VAULT_PROXY "proxy credentials" /* a key among the secrets that no variable can have */

/* Adds `contents` to the message; with NULL, adds that there is none. */
int vault_put(struct message *message, const json_t *contents, struct error *err);

/* Adds a copy of `vault`, which may be -1. */
void vault_pass(struct message *message, int vault);

/* The next vault of a message: as a descriptor or -1, or as its contents or NULL. */
int vault_take(struct message *message);
json_t *vault_open(struct message *message);
