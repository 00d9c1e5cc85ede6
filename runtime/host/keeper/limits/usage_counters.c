#include "runtime/host/keeper/limits/usage_counters.h"

#include <fcntl.h>

#include "runtime/host/keeper/keeper.h"
#include "runtime/lib/base/clock.h"
#include "runtime/lib/wire/shared_memory.h"

void tally_open(struct keeper *keeper)
{
	struct tally *tally = &keeper->tally;

	if (!keeper->sandbox.throwaway)
		tally->before = tally->current = usage_read(keeper->sandbox.folder);
	tally->meter =
		openat(keeper->sandbox.folder, "meter", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	tally->traffic_fd = -1;
	tally->saved_at = clock_milliseconds();
}

static void raise_to(uint64_t *figure, uint64_t value)
{
	*figure = value > *figure ? value : *figure;
}

void tally_observe(struct keeper *keeper, uint64_t cpu_ms, uint64_t memory)
{
	struct tally *tally = &keeper->tally;

	raise_to(&tally->current.of[USED_CPU_MS], tally->before.of[USED_CPU_MS] + cpu_ms);
	raise_to(&tally->current.of[USED_PEAK_MEMORY], memory);
}

void tally_save(struct keeper *keeper)
{
	struct tally *tally = &keeper->tally;
	uint64_t now = clock_milliseconds(), *used = tally->current.of;

	if (!keeper->pause.paused)
		used[USED_RUNNING_MS] += now - tally->saved_at;
	tally->saved_at = now;
	if (tally->traffic) {
		used[USED_BYTES_IN] = tally->before.of[USED_BYTES_IN] + tally->traffic->in;
		used[USED_BYTES_OUT] = tally->before.of[USED_BYTES_OUT] + tally->traffic->out;
	}
	usage_write(tally->meter, &tally->current);
}

void tally_refresh(struct keeper *keeper)
{
	auto_census struct census census = { 0 };

	census_take(keeper->proc, &census);
	limits_observe(keeper, &census);
	tally_save(keeper);
}

int tally_share_traffic(struct keeper *keeper)
{
	struct tally *tally = &keeper->tally;

	if (tally->traffic_fd < 0)
		tally->traffic_fd = shared_create(sizeof(struct traffic));
	if (!tally->traffic)
		tally->traffic = shared_map(tally->traffic_fd, sizeof(struct traffic));
	return fcntl(tally->traffic_fd, F_DUPFD_CLOEXEC, 0);
}
