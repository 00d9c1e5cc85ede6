/*
 * The keeper: the host's side of one running sandbox. It trusts its user, whose commands come over
 * the control socket, and never init, egress or the workload. If it dies, so does the sandbox.
 */
#pragma once

#include <sys/queue.h>

#include "runtime/host/keeper/acceptor.h"
#include "runtime/host/keeper/limits/disk.h"
#include "runtime/host/keeper/limits/limits.h"
#include "runtime/host/keeper/limits/pause.h"
#include "runtime/host/keeper/limits/usage_counters.h"
#include "runtime/host/store/journal.h"
#include "runtime/host/store/sandbox.h"
#include "runtime/lib/base/text.h"
#include "runtime/lib/isolate/cgroup.h"
#include "runtime/lib/isolate/namespaces.h"
#include "runtime/lib/wire/channel.h"
#include "runtime/lib/wire/evidence.h"
#include "runtime/lib/wire/note.h"
#include "runtime/lib/wire/vault.h"

/* What the client that started it has asked for. */
struct start_mode {
	bool is_owned;   /* by that client, until it has finished making the sandbox */
	bool is_salvage; /* its policy is damaged: it has an empty one, and only lets files out */
};

struct keeper {
	struct event_base *loop;
	struct sandbox sandbox;
	int lock; /* LOCK_ALIVE, held until the process ends */
	json_t *record;
	json_t *image;         /* its record, or NULL */
	struct policy *policy; /* as it was at the start */
	struct policy *rules;  /* as it is now: the network and the lifetime follow this one */
	char *authority;       /* the CA's folder */
	struct identity identity;
	int landlock_abi; /* in force; 0 if waived */
	struct short_text started;
	struct journal journals[JOURNAL_STREAMS];

	pid_t init_pid;
	int init_pidfd;
	struct channel *init;
	bool ready;           /* init is confined */
	struct error failure; /* or why it is not */
	int proc;             /* the sandbox's /proc */

	struct acceptor control;
	LIST_HEAD(, client) clients;
	LIST_HEAD(, command) commands;
	uint32_t last_command;
	struct event *idle;

	struct cgroup cgroup;
	struct pause pause;
	struct watch watch;
	struct disk disk;
	struct tally tally;
	struct seals *seals;
	enum inspection inspection;
	struct observer *observer; /* if it is inspected */

	struct door *door;
	struct lobby *lobby;
	bool brokers; /* else clients come through proxy variables */
	struct event *broker;
	struct error broker_trouble; /* why this host would not let it */
	struct stand_ins *stand_ins;
	struct egress_link *egress;
	int vaults[VAULTS];
	LIST_HEAD(, question) questions;
	LIST_HEAD(, forward) forwards;

	const char *ending; /* why the loop was told to end */
	bool abandoned;     /* it is to be deleted, and nobody else will do that */
	bool has_expired;   /* and that is because its lifetime is over */
	struct start_mode mode;
};

/* Ends the sandbox once the current callback returns. */
void keeper_stop(struct keeper *keeper, const char *why);

void keeper_log(struct keeper *keeper, const char *event, const char *detail);

/* For what the workload can cause at will. It goes with the network's records. */
void keeper_log_provoked(struct keeper *keeper, const char *event, const char *detail);

/* Gives memory back, unless there is more to do soon. */
void keeper_trim_soon(struct keeper *keeper);

/*
 * Writes down a decision of the network door, and holds a denial against `command`. With `more`,
 * the writing waits for the next call.
 */
void keeper_note(struct keeper *keeper, uint32_t command, const struct note *note, bool more);

/* The name that a printed fix should use; NULL if the sandbox will not outlast its command. */
const char *keeper_lasting_name(const struct keeper *keeper);
