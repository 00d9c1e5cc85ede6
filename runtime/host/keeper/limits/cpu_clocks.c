#include "runtime/host/keeper/limits/cpu_clocks.h"

#include <ctype.h>
#include <fcntl.h>
#include <time.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/process.h"

struct pids {
	pid_t *items;
	size_t count;
};

static bool add_time(clockid_t clock, uint64_t *total_ns)
{
	struct timespec used;

	if (clock_gettime(clock, &used) < 0)
		return false;
	*total_ns += (uint64_t)used.tv_sec * 1000 * 1000 * 1000 + (uint64_t)used.tv_nsec;
	return true;
}

/* Each thread has children of its own. */
static void add_children(pid_t pid, struct pids *pids, struct arena *arena)
{
	auto_free char *path = xformat("/proc/%d/task", pid);
	auto_dir DIR *tasks = dir_open(AT_FDCWD, path);
	auto_buffer struct buffer file = { 0 };
	uint64_t child;

	for (pid_t thread; tasks && (thread = process_next(tasks));) {
		process_read(dirfd(tasks), thread, "children", &file);
		for (struct span rest = buffer_span(&file), word;
		     span_next(&rest, " ", &word) && span_to_number(word, INT32_MAX, &child);)
			*list_append(arena, pids) = (pid_t)child;
	}
}

/* A processor that is listed there can go a second without a tick. */
static bool may_lag(void)
{
	auto_buffer struct buffer list = { 0 };

	file_read(AT_FDCWD, "/sys/devices/system/cpu/nohz_full", 4096, &list);
	return isdigit((unsigned char)*buffer_text(&list));
}

/* A clock is read before its process's children are listed, so a later fork moves it. */
struct cpu_clocks cpu_clocks_gather(pid_t init)
{
	struct cpu_clocks clocks = { 0 };
	struct pids pids = { 0 };
	clockid_t clock;

	if (may_lag())
		return clocks;
	*list_append(&clocks.arena, &pids) = init;
	for (size_t i = 0; i < pids.count; i++) {
		if (clock_getcpuclockid(pids.items[i], &clock) != 0 ||
		    !add_time(clock, &clocks.total_ns)) {
			cpu_clocks_free(&clocks);
			break;
		}
		*list_append(&clocks.arena, &clocks) = clock;
		add_children(pids.items[i], &pids, &clocks.arena);
	}
	return clocks;
}

void cpu_clocks_free(struct cpu_clocks *clocks)
{
	arena_free(&clocks->arena);
	*clocks = (struct cpu_clocks){ 0 };
}

bool cpu_clocks_stand_still(const struct cpu_clocks *clocks)
{
	uint64_t total_ns = 0;

	for (size_t i = 0; i < clocks->count; i++)
		if (!add_time(clocks->items[i], &total_ns))
			return false;
	return clocks->count > 0 && total_ns == clocks->total_ns;
}
