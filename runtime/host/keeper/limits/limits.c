#include "runtime/host/keeper/limits/limits.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/statvfs.h>

#include "runtime/host/keeper/limits/disk.h"
#include "runtime/host/keeper/limits/private.h"
#include "runtime/host/keeper/limits/usage_counters.h"
#include "runtime/lib/base/clock.h"
#include "runtime/lib/base/fd.h"

enum {
	GUARDING_MS = 25,   /* between polls, if a limit depends on them */
	COUNTING_MS = 1000, /* if only the usage counters do */
	REST_FACTOR = 10,   /* times what a poll took, so that many processes cannot keep it busy */
	SAVE_MS = 5000,
	TICKS_PER_FILE_SCAN = 8,
	CLOCKED_THREADS_MAX = 128,  /* gathering CPU clocks reads a file for each thread */
	CPU_PERIOD_US = 100 * 1000, /* the kernel's default */
};

_Static_assert(COUNTING_MS / GUARDING_MS % TICKS_PER_FILE_SCAN == 0,
	       "the poll before those that are skipped has to scan the files");

struct limiter *limiter_new(struct keeper *keeper, int alive,
			    const struct limiter_callbacks *callbacks, void *owner)
{
	struct limiter *limiter = xcalloc(1, sizeof(*limiter));

	*limiter = (struct limiter){ keeper, callbacks, owner, .pause.alive = alive };
	limiter->usage.meter = limiter->usage.traffic_fd = -1;
	return limiter;
}

static bool has(const struct keeper *keeper, enum controller controller)
{
	return keeper->cgroup.controllers & controller;
}

int limits_apply(const struct keeper *keeper, struct error *err)
{
	const struct limits *limits = &keeper->policy->limits;
	const struct cgroup *cgroup = &keeper->cgroup;

	/* A kernel that does not account for swap has no file for it. */
	if (limits->memory && has(keeper, CGROUP_MEMORY) &&
	    (cgroup_set(cgroup, "memory.max", limits->memory, err) < 0 ||
	     (cgroup_set(cgroup, "memory.swap.max", 0, err) < 0 && err->code != ENOENT)))
		return -1;
	if (limits->processes && has(keeper, CGROUP_PIDS) &&
	    cgroup_set(cgroup, "pids.max", limits->processes + 1 /* init */, err) < 0)
		return -1;
	if (limits->cpu && has(keeper, CGROUP_CPU))
		return cgroup_set(cgroup, "cpu.max", limits->cpu * CPU_PERIOD_US / 1000, err);
	return 0;
}

uint64_t limits_processes_for_init(const struct keeper *keeper)
{
	return has(keeper, CGROUP_PIDS) ? 0 : keeper->policy->limits.processes;
}

uint64_t limits_processors_for_init(const struct keeper *keeper)
{
	return has(keeper, CGROUP_CPU) ? 0 : (keeper->policy->limits.cpu + 999) / 1000;
}

static uint64_t temporary_bytes(const struct limiter *limiter, bool *ret_full)
{
	struct statvfs space;

	if (fstatvfs(limiter->keeper->tmp, &space) < 0)
		return 0;
	if (ret_full)
		*ret_full = space.f_bavail == 0;
	return (space.f_blocks - space.f_bfree) * space.f_frsize;
}

/*
 * Walking page tables is slow, so below `floor` the sum of resident sizes will do, which can only
 * be too high. Files in memory may or may not be among what is mapped.
 */
static uint64_t memory_in_use(const struct limiter *limiter, const struct process_list *list,
			      uint64_t floor, const struct process **ret_largest)
{
	uint64_t files = temporary_bytes(limiter, NULL) + limiter->unnamed_memory;
	uint64_t private = 0, shared = 0, most = 0;
	bool has_zombie = false; /* its live threads' memory is not in `resident_bytes` */

	for (size_t i = 0; i < list->count; i++)
		has_zombie |= list->items[i].state == 'Z';
	if (!has_zombie && list->resident_bytes + files <= floor)
		return 0;
	for (const struct process *one = list->items; one < list->items + list->count; one++) {
		uint64_t own, mapped;

		process_memory(limiter->keeper->proc, one, &own, &mapped);
		private += own;
		shared += mapped;
		if (own + mapped >= most) {
			most = own + mapped;
			*ret_largest = one;
		}
	}
	return private + (shared > files ? shared : files);
}

static void count_usage(struct limiter *limiter, const struct process_list *list)
{
	const struct cgroup *cgroup = &limiter->keeper->cgroup;
	const struct process *largest;
	uint64_t peak = limiter->usage.current.of[USED_PEAK_MEMORY];
	uint64_t cpu_ms = cgroup->controllers ?
				  cgroup_get(cgroup, "cpu.stat", "usage_usec") / 1000 :
				  list->cpu_ms;

	usage_counters_raise(limiter, cpu_ms, memory_in_use(limiter, list, peak, &largest));
}

void limits_refresh_usage(struct limiter *limiter)
{
	auto_process_list struct process_list list = process_list_take(limiter->keeper->proc);

	count_usage(limiter, &list);
	usage_counters_save(limiter);
}

static void guard_memory(struct limiter *limiter, const struct process_list *list)
{
	struct keeper *keeper = limiter->keeper;
	uint64_t limit = keeper->policy->limits.memory;
	const struct process *largest = NULL;

	if (limiter->ticks % TICKS_PER_FILE_SCAN == 0 || limiter->unnamed_memory > 0) {
		auto_fd int sample = memfd_create("sample", MFD_CLOEXEC);

		limiter->unnamed_memory = process_list_unnamed_bytes(keeper->proc, list, sample);
	}

	uint64_t used = memory_in_use(limiter, list, limit, &largest);
	if (used <= limit || !largest)
		return;

	auto_free char *detail = xformat("killed process %d: %s of memory in use, of %s",
					 largest->pid, size_text(used).text, size_text(limit).text);
	process_kill(keeper->proc, largest);
	usage_counters_raise(limiter, 0, used);
	limiter->hits.of[LIMIT_MEMORY]++;
	keeper_log_provoked(keeper, "limit", detail);
}

/* Nothing counts the forks that RLIMIT_NPROC refuses, so being at the limit has to do. */
static void review_threads(struct limiter *limiter, uint64_t threads)
{
	uint64_t limit = limits_processes_for_init(limiter->keeper);

	if (limit && threads >= limit - limit / 16)
		limiter->hits.of[LIMIT_PROCESSES]++;
}

static bool guards_memory(const struct keeper *keeper)
{
	return keeper->policy->limits.memory && !has(keeper, CGROUP_MEMORY);
}

/* Returns whether there will be anything to poll next time. */
static bool poll_sandbox(struct limiter *limiter, bool counts_usage)
{
	auto_process_list struct process_list list = process_list_take(limiter->keeper->proc);

	if (list.count == 0 || list.listed != limiter->clocks.count)
		cpu_clocks_free(&limiter->clocks);
	limiter->threads = list.threads;
	if (guards_memory(limiter->keeper))
		guard_memory(limiter, &list);
	if (counts_usage)
		count_usage(limiter, &list);
	review_threads(limiter, list.threads);
	disk_review(limiter);
	return list.count > 0 || list.is_partial ||
	       (limiter->callbacks->activity(limiter->owner) & ACTIVITY_COMMANDS);
}

/* A poll would find nothing new in a sandbox that has not run, so it gets only one a second. */
static void on_tick(int fd, short what, void *argument)
{
	struct limiter *limiter = argument;
	bool guards = guards_memory(limiter->keeper) || limiter->keeper->policy->limits.disk;
	uint64_t interval = guards ? GUARDING_MS : COUNTING_MS;
	uint64_t began = clock_milliseconds();
	bool counts_usage = limiter->ticks % (COUNTING_MS / interval) == 0;
	bool goes_on = !limiter->pause.paused;

	/* The clocks come before the poll, so that whatever it is too early for moves one. */
	bool is_still = cpu_clocks_stand_still(&limiter->clocks);
	if (!is_still)
		cpu_clocks_free(&limiter->clocks);
	if (!is_still && counts_usage && guards && limiter->threads <= CLOCKED_THREADS_MAX)
		limiter->clocks = cpu_clocks_gather(limiter->keeper->init_pid);
	if (!is_still || counts_usage)
		goes_on &= poll_sandbox(limiter, counts_usage);
	limiter->ticks++;

	/* All keepers wake at the same moments, so hundreds of them interrupt other work once. */
	uint64_t rest = REST_FACTOR * (clock_milliseconds() - began);
	uint64_t delay = rest > interval ? smaller(rest, COUNTING_MS) : interval - began % interval;
	if (!goes_on || began > limiter->usage.saved_at + SAVE_MS)
		usage_counters_save(limiter);
	if (goes_on)
		event_after(limiter->keeper->loop, &limiter->tick, delay, on_tick, limiter);
	else
		limiter->callbacks->idle(limiter->owner);
}

void limits_watch(struct limiter *limiter)
{
	if (!limiter->tick || !evtimer_pending(limiter->tick, NULL))
		event_after(limiter->keeper->loop, &limiter->tick, GUARDING_MS, on_tick, limiter);
}

struct limit_hits limits_count_hits(struct limiter *limiter)
{
	const struct keeper *keeper = limiter->keeper;
	const struct limits *limits = &keeper->policy->limits;
	struct limit_hits now = { 0 };

	if (limits->memory && has(keeper, CGROUP_MEMORY))
		now.of[LIMIT_MEMORY] = cgroup_get(&keeper->cgroup, "memory.events", "oom_kill");
	if (limits->processes && has(keeper, CGROUP_PIDS))
		now.of[LIMIT_PROCESSES] = cgroup_get(&keeper->cgroup, "pids.events", "max");
	for (int i = 0; i < LIMITS; i++)
		limiter->hits.of[i] += now.of[i] > limiter->by_kernel.of[i];
	limiter->by_kernel = now;
	return limiter->hits;
}

void limits_review_failure(struct limiter *limiter, uint64_t threads)
{
	bool full = false;

	review_threads(limiter, threads + 1 /* its own */);
	if (limiter->keeper->policy->limits.memory)
		temporary_bytes(limiter, &full);
	limiter->hits.of[LIMIT_MEMORY] += full;
	limiter->hits.of[LIMIT_DISK] += limiter->disk.is_over;
	limits_count_hits(limiter);
}

static void advise_raising(const struct keeper *keeper, const char *key, struct error *words)
{
	const char *name = keeper_lasting_name(keeper);

	if (name)
		error_advise(
			words,
			"to raise it, run 'cordon policy set %s --%s SIZE' and 'cordon stop %s'",
			name, key, name);
	else
		error_advise(words, "--%s raises it", key);
}

const char *limits_met(const struct limiter *limiter, const struct limit_hits *since,
		       struct error *words)
{
	const struct limits *limits = &limiter->keeper->policy->limits;
	const uint64_t *now = limiter->hits.of;

	if (now[LIMIT_MEMORY] > since->of[LIMIT_MEMORY]) {
		error_set(words, 0,
			  "the sandbox reached its memory limit of %s, of which /tmp may take half",
			  size_text(limits->memory).text);
		advise_raising(limiter->keeper, "memory", words);
		return "memory";
	}
	if (now[LIMIT_DISK] > since->of[LIMIT_DISK]) {
		error_set(words, 0,
			  "the sandbox went over its disk limit of %s, and a command that starts "
			  "while it is over can remove files but not grow any",
			  size_text(limits->disk).text);
		advise_raising(limiter->keeper, "disk", words);
		return "disk";
	}
	if (now[LIMIT_PROCESSES] > since->of[LIMIT_PROCESSES]) {
		error_set(words, 0,
			  "the sandbox reached its limit of %" PRIu64
			  " processes and threads; end some, or raise 'processes' under [limits]",
			  limits->processes);
		return "processes";
	}
	return NULL;
}
