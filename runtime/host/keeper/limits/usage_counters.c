#include "runtime/host/keeper/limits/usage_counters.h"

#include <fcntl.h>

#include "runtime/host/keeper/limits/private.h"
#include "runtime/lib/base/clock.h"
#include "runtime/lib/wire/shared_memory.h"

int usage_counters_open(struct limiter *limiter, struct error *err)
{
	struct usage_counters *usage = &limiter->usage;

	if (!limiter->keeper->sandbox.throwaway &&
	    usage_read_counters(limiter->keeper->sandbox.folder, &usage->before, err) < 0)
		return -1;
	usage->current = usage->before;
	usage->meter = openat(limiter->keeper->sandbox.folder, "meter",
			      O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	usage->saved_at = clock_milliseconds();
	return 0;
}

void usage_counters_add_command(struct limiter *limiter)
{
	limiter->usage.current.of[USED_COMMANDS]++;
}

static void raise_to(uint64_t *figure, uint64_t value)
{
	*figure = value > *figure ? value : *figure;
}

void usage_counters_raise(struct limiter *limiter, uint64_t cpu_ms, uint64_t memory)
{
	struct usage_counters *usage = &limiter->usage;

	raise_to(&usage->current.of[USED_CPU_MS], usage->before.of[USED_CPU_MS] + cpu_ms);
	raise_to(&usage->current.of[USED_PEAK_MEMORY], memory);
}

void usage_counters_save(struct limiter *limiter)
{
	struct usage_counters *usage = &limiter->usage;
	uint64_t now = clock_milliseconds(), *used = usage->current.of;

	if (!limiter->pause.paused)
		used[USED_RUNNING_MS] += now - usage->saved_at;
	usage->saved_at = now;
	if (usage->traffic) {
		used[USED_BYTES_IN] = usage->before.of[USED_BYTES_IN] + usage->traffic->in;
		used[USED_BYTES_OUT] = usage->before.of[USED_BYTES_OUT] + usage->traffic->out;
	}
	usage_write(usage->meter, &usage->current);
}

int usage_counters_share_traffic(struct limiter *limiter)
{
	struct usage_counters *usage = &limiter->usage;

	if (usage->traffic_fd < 0)
		usage->traffic_fd = shared_create(sizeof(struct traffic));
	if (!usage->traffic)
		usage->traffic = shared_map(usage->traffic_fd, sizeof(struct traffic));
	return fcntl(usage->traffic_fd, F_DUPFD_CLOEXEC, 0);
}
