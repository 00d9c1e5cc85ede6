/* A command's life, from a client's request to its exit: its timeout, its denials, its record. */
#pragma once

#include "runtime/host/keeper/control.h"

enum { DENIALS_MAX = 16 }; /* distinct ones reported with a command; the journal has all */

int command_start(struct client *client, struct message *request, struct error *err);
int command_signal(struct client *client, struct message *request, struct error *err);

int command_signal_job(struct client *client, struct message *request, struct error *err);

/* Timeouts do not count while the sandbox stands still. */
void command_stop_clocks(struct keeper *keeper, bool stopped);

/* Reports those that were waiting for disk_settle. */
void command_finish_ended(struct keeper *keeper);

/* The client has gone, so its command's session goes too. */
void command_abandon(struct client *client);

void command_hear_init(struct keeper *keeper, struct message *message);
void command_add_denial(struct keeper *keeper, uint32_t id, const struct note *note);
size_t command_count(const struct keeper *keeper);

/* The sandbox is stopping. */
void command_end_all(struct keeper *keeper);
