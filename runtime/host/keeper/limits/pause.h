/*
 * Making a sandbox stand still: paused, by its user or at the end of its lifetime, or held for a
 * moment while its files are copied. A cgroup's freezer does it where there is one. Elsewhere init
 * sends SIGSTOP, and later SIGCONT to all but those that were stopped already.
 */
#pragma once

#include "runtime/host/keeper/limits/process_list.h"
#include "runtime/lib/wire/message.h"

struct keeper;
struct client;

struct pause {
	bool paused;
	unsigned holds;
	enum { THAWED, FREEZING, FROZEN } state;
	uint64_t since, cpu_ms; /* when it began to freeze, and what it had used */
	struct census stopped;  /* by the workload or its user */
	struct event *check, *lifetime;
	bool overdue; /* the lifetime is over, but a client is still there */
};

int pause_handle_pause(struct client *client, struct message *request, struct error *err);
int pause_handle_resume(struct client *client, struct message *request, struct error *err);
int pause_handle_review(struct client *client, struct message *request, struct error *err);
int pause_handle_hold(struct client *client, struct message *request, struct error *err);

/* Resumes the sandbox if it is paused, and starts its lifetime anew. */
void pause_end(struct keeper *keeper);
void pause_renew_lifetime(struct keeper *keeper);

/* Call once the client is off the list. */
void pause_forget_client(struct client *client);
