/*
 * What there is to know about sandboxes. Looking starts and resumes none. A result's texts and
 * lists lie in the caller's arena, and a text that does not apply is "".
 */
#pragma once

#include "runtime/api/session.h"
#include "runtime/lib/wire/journal_record.h"
#include "runtime/lib/wire/usage_row.h"

/* A standing sandbox is ready until its first use makes it. */
enum sandbox_status { STATUS_STOPPED, STATUS_RUNNING, STATUS_PAUSED, STATUS_READY, STATUSES };

const char *status_name(enum sandbox_status status) never_null;

/* It asks no keeper, and so is cheap enough for a list of thousands. */
struct sandbox_summary {
	const char *name, *profile, *agent, *created, *project, *image;
	struct strings labels; /* NAME=VALUE */
	enum sandbox_status status;
	bool throwaway;
};

int describe_summary(struct session *session, struct arena *arena,
		     struct sandbox_summary *ret_summary, struct error *err);
json_t *summary_json(const struct sandbox_summary *summary) never_null;

struct overview {
	LIST(struct sandbox_summary) sandboxes;
	int with_status[STATUSES];
	const char *state_folder;
	int landlock_abi;
};

/* The listener hears of a sandbox that cannot be read, which is left out. */
int describe_all(struct session *session, struct arena *arena, struct overview *overview,
		 struct error *err);

/* All but the list of sandboxes. */
json_t *overview_json(const struct overview *overview) never_null;

struct enforced_limit {
	const char *name;
	const char *by; /* "cgroup", "watch", "rlimit" or "affinity" */
	uint64_t value; /* 0 for no limit */
	enum { IN_BYTES, IN_UNITS, IN_THOUSANDTHS } unit;
};

/* What is in force on a sandbox, or would be if it were started. */
struct sandbox_details {
	const char *started; /* this and the next three only while it runs */
	uint64_t keeper_pid, commands;
	bool held;

	bool needs_restart; /* a part of the stored policy is not in force yet */
	uint64_t lifetime_ms, exec_timeout_ms;
	const char *on_timeout, *pause_by, *otherwise;
	struct enforced_limit limits[4];
	struct strings read, write, devices, mounts, egress, secrets;

	struct strings namespaces;
	int host_uid, landlock_abi;
	bool broker, host_sockets_blocked, ptrace;
};

int describe_in_detail(struct session *session, struct arena *arena,
		       struct sandbox_details *ret_details, struct error *err);

/* Adds them to `object`, which is what summary_json gave, and returns that. */
json_t *details_json(const struct sandbox_details *details, json_t *object) never_null;

/*
 * What it has used so far, apart from the disk, and its requests that wait for approval. Returns
 * 1, or 0 if no keeper answered.
 */
int describe_activity(struct session *session, struct usage *ret_used,
		      struct journal_records *waiting, struct error *err);

/* The ids are those that the sandbox sees. */
struct sandbox_process {
	uint64_t pid, ppid, rss_kib;
	const char *state;
	struct strings argv;
};

struct sandbox_processes {
	struct sandbox_process *items;
	size_t count;
};

int describe_processes(struct session *session, struct arena *arena,
		       struct sandbox_processes *processes, struct error *err);
json_t *process_json(const struct sandbox_process *process) never_null;
