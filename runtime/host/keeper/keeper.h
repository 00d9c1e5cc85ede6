/*
 * The keeper: the host's side of one running sandbox. It trusts its user, whose requests come over
 * the control socket, and never init, egress or the workload. If it dies, so does the sandbox.
 *
 * Calls run one way: main, control, exec/, net/, limits/, and last this file. Each of the
 * three folders keeps its state behind a handle, and reports upward through callbacks.
 */
#pragma once

#include "runtime/host/store/journal.h"
#include "runtime/host/store/sandbox.h"
#include "runtime/lib/isolate/cgroup.h"
#include "runtime/lib/isolate/namespaces.h"
#include "runtime/lib/wire/channel.h"
#include "runtime/lib/wire/evidence.h"
#include "runtime/lib/wire/image_record.h"

/* Unless it is kept, the keeper deletes the sandbox as it ends. */
enum fate { FATE_KEPT, FATE_ABANDONED, FATE_EXPIRED };

/* What every part may know. Only `rules`, `secrets` and the last two change once the sandbox is
 * ready. */
struct keeper {
	struct event_base *loop;
	struct sandbox sandbox;
	struct sandbox_record record;
	struct image_record image; /* empty if it has none */
	struct policy *policy;     /* as it was at the start */
	struct policy *rules;      /* as it is now: the network and the lifetime follow this one */
	struct strings secrets;    /* the names of those that have a value */
	struct identity identity;
	bool is_salvage; /* its policy is damaged: it has an empty one, and only lets files out */
	bool brokers;    /* else programs reach the network through proxy variables */
	enum inspection inspection;
	struct cgroup cgroup;
	pid_t init_pid;
	struct channel *init;
	int proc, tmp; /* the sandbox's /proc, and the filesystem of its /tmp */
	struct journal journal;

	const char *ending; /* why the loop was told to end */
	enum fate fate;
};

/* Ends the sandbox once the current callback returns. */
void keeper_stop(struct keeper *keeper, const char *why);

void keeper_log(struct keeper *keeper, const char *event, const char *detail);

/* For what the workload can cause at will. It goes with the network's records. */
void keeper_log_provoked(struct keeper *keeper, const char *event, const char *detail);

/* Whether the workload is root, in name. An image's package manager insists on that. */
bool keeper_gives_root(const struct keeper *keeper);

/* The name that a printed fix should use; NULL if the sandbox will not outlast its command. */
const char *keeper_lasting_name(const struct keeper *keeper);
