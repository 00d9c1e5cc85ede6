#include "runtime/host/keeper/limits/limits.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "runtime/host/keeper/exec/command.h"
#include "runtime/host/keeper/keeper.h"
#include "runtime/lib/base/clock.h"
#include "runtime/lib/base/fd.h"

enum {
	GUARDING_MS = 25,   /* between looks, if a limit depends on them */
	COUNTING_MS = 1000, /* if only the tally does */
	REST_FACTOR = 10, /* times what a look took, so that a crowd cannot keep the keeper busy */
	SAVE_MS = 5000,
	TICKS_PER_FILE_SCAN = 8,
	CPU_PERIOD_US = 100 * 1000, /* the kernel's default */
};

static bool has(const struct keeper *keeper, enum controller controller)
{
	return keeper->cgroup.controllers & controller;
}

int limits_apply(struct keeper *keeper, struct error *err)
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

static uint64_t temporary_bytes(const struct keeper *keeper, bool *ret_full)
{
	struct statvfs space;

	if (fstatvfs(keeper->watch.temporary, &space) < 0)
		return 0;
	if (ret_full)
		*ret_full = space.f_bavail == 0;
	return (space.f_blocks - space.f_bfree) * space.f_frsize;
}

static uint64_t memfd_bytes(const struct keeper *keeper, const struct census *census)
{
	auto_fd int sample = memfd_create("sample", MFD_CLOEXEC);
	struct stat status;

	return fstat(sample, &status) < 0 ?
		       0 :
		       census_unnamed_bytes(keeper->proc, census, status.st_dev);
}

/*
 * Walking page tables is dear, so below `floor` the sum of resident sizes will do, which can only
 * be too high. Files in memory may or may not be among what is mapped.
 */
static uint64_t memory_in_use(const struct keeper *keeper, const struct census *census,
			      uint64_t floor, const struct resident **ret_largest)
{
	uint64_t files = temporary_bytes(keeper, NULL) + keeper->watch.unnamed_memory;
	uint64_t private = 0, shared = 0, most = 0;
	bool hides = false;

	for (size_t i = 0; i < census->count; i++)
		hides |= census->items[i].state == 'Z';
	if (!hides && census->resident_bytes + files <= floor)
		return 0;
	for (const struct resident *one = census->items; one < census->items + census->count;
	     one++) {
		uint64_t own, mapped;

		resident_memory(keeper->proc, one, &own, &mapped);
		private += own;
		shared += mapped;
		if (own + mapped >= most) {
			most = own + mapped;
			*ret_largest = one;
		}
	}
	return private + (shared > files ? shared : files);
}

void limits_observe(struct keeper *keeper, const struct census *census)
{
	const struct cgroup *cgroup = &keeper->cgroup;
	const struct resident *largest;

	tally_observe(keeper,
		      cgroup->controllers ? cgroup_get(cgroup, "cpu.stat", "usage_usec") / 1000 :
					    census->cpu_ms,
		      memory_in_use(keeper, census, keeper->tally.current.of[USED_PEAK_MEMORY],
				    &largest));
}

static void guard_memory(struct keeper *keeper, const struct census *census)
{
	uint64_t limit = keeper->policy->limits.memory;
	const struct resident *largest = NULL;
	struct watch *watch = &keeper->watch;

	if (watch->ticks % TICKS_PER_FILE_SCAN == 0 || watch->unnamed_memory > 0)
		watch->unnamed_memory = memfd_bytes(keeper, census);

	uint64_t used = memory_in_use(keeper, census, limit, &largest);
	if (used <= limit || !largest)
		return;

	auto_free char *detail = xformat("killed process %d: %s of memory in use, of %s",
					 largest->pid, size_text(used).text, size_text(limit).text);
	resident_kill(keeper->proc, largest);
	tally_observe(keeper, 0, used);
	watch->strikes.of[LIMIT_MEMORY]++;
	keeper_log_provoked(keeper, "limit", detail);
}

/* Nothing counts the forks that RLIMIT_NPROC refuses, so being at the limit has to do. */
static void review_threads(struct keeper *keeper, uint64_t threads)
{
	uint64_t limit = limits_processes_for_init(keeper);

	if (limit && threads >= limit - limit / 16)
		keeper->watch.strikes.of[LIMIT_PROCESSES]++;
}

static bool guards_memory(const struct keeper *keeper)
{
	return keeper->policy->limits.memory && !has(keeper, CGROUP_MEMORY);
}

static uint64_t interval(const struct keeper *keeper)
{
	return guards_memory(keeper) || keeper->policy->limits.disk ? GUARDING_MS : COUNTING_MS;
}

static void look(int fd, short what, void *argument)
{
	struct keeper *keeper = argument;
	auto_census struct census census = { 0 };
	uint64_t began = clock_milliseconds();

	census_take(keeper->proc, &census);
	if (guards_memory(keeper))
		guard_memory(keeper, &census);
	if (keeper->watch.ticks++ % (COUNTING_MS / interval(keeper)) == 0)
		limits_observe(keeper, &census);
	review_threads(keeper, census.threads);
	disk_review(keeper);

	bool goes_on = (census.count > 0 || census.is_partial || command_count(keeper) > 0) &&
		       !keeper->pause.paused;
	uint64_t rest = REST_FACTOR * (clock_milliseconds() - began);
	if (!goes_on || began > keeper->tally.saved_at + SAVE_MS)
		tally_save(keeper);
	if (goes_on)
		event_after(keeper->loop, &keeper->watch.tick,
			    rest > interval(keeper) ? smaller(rest, COUNTING_MS) : interval(keeper),
			    look, keeper);
	else
		keeper_trim_soon(keeper);
}

void limits_watch(struct keeper *keeper)
{
	struct event **tick = &keeper->watch.tick;

	if (!*tick || !evtimer_pending(*tick, NULL))
		event_after(keeper->loop, tick, GUARDING_MS, look, keeper);
}

void limits_review_failure(struct keeper *keeper, uint64_t threads)
{
	struct watch *watch = &keeper->watch;
	bool full = false;

	review_threads(keeper, threads + 1 /* its own */);
	if (keeper->policy->limits.memory)
		temporary_bytes(keeper, &full);
	watch->strikes.of[LIMIT_MEMORY] += full;
	watch->strikes.of[LIMIT_DISK] += keeper->disk.is_over;
	limits_read_cgroup(keeper);
}

void limits_read_cgroup(struct keeper *keeper)
{
	const struct limits *limits = &keeper->policy->limits;
	struct watch *watch = &keeper->watch;
	struct strikes now = { 0 };

	if (limits->memory && has(keeper, CGROUP_MEMORY))
		now.of[LIMIT_MEMORY] = cgroup_get(&keeper->cgroup, "memory.events", "oom_kill");
	if (limits->processes && has(keeper, CGROUP_PIDS))
		now.of[LIMIT_PROCESSES] = cgroup_get(&keeper->cgroup, "pids.events", "max");
	for (int i = 0; i < LIMITS; i++)
		watch->strikes.of[i] += now.of[i] > watch->by_kernel.of[i];
	watch->by_kernel = now;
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

const char *limits_met(const struct keeper *keeper, const struct strikes *since,
		       struct error *words)
{
	const struct limits *limits = &keeper->policy->limits;
	const uint64_t *now = keeper->watch.strikes.of;

	if (now[LIMIT_MEMORY] > since->of[LIMIT_MEMORY]) {
		error_set(words, 0,
			  "the sandbox reached its memory limit of %s, of which /tmp may take half",
			  size_text(limits->memory).text);
		advise_raising(keeper, "memory", words);
		return "memory";
	}
	if (now[LIMIT_DISK] > since->of[LIMIT_DISK]) {
		error_set(words, 0,
			  "the sandbox went over its disk limit of %s, and a command that starts "
			  "while it is over can remove files but not grow any",
			  size_text(limits->disk).text);
		advise_raising(keeper, "disk", words);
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
