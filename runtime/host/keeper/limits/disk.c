#include "runtime/host/keeper/limits/disk.h"

#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "runtime/host/keeper/exec/command.h"
#include "runtime/host/keeper/keeper.h"
#include "runtime/host/store/measure.h"
#include "runtime/lib/base/clock.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/isolate/owner.h"
#include "runtime/lib/wire/protocol.h"

/* Others may free space as fast as the sandbox takes it, so it is also measured now and then. */
enum { RECHECK_MS = 2000, RECHECK_FACTOR = 20, SLACK_BYTES = 1 << 20 };

static uint64_t free_bytes(const struct keeper *keeper)
{
	struct statvfs space;

	return fstatvfs(keeper->sandbox.folder, &space) < 0 ? 0 : space.f_bfree * space.f_frsize;
}

static uint64_t unnamed_bytes(const struct keeper *keeper)
{
	auto_census struct census census = { 0 };
	struct stat folder;

	census_take(keeper->proc, &census);
	return fstat(keeper->sandbox.folder, &folder) < 0 ?
		       0 :
		       census_unnamed_bytes(keeper->proc, &census, folder.st_dev);
}

static void judge(struct keeper *keeper, uint64_t used, const char *trouble)
{
	uint64_t limit = keeper->policy->limits.disk;
	struct disk *disk = &keeper->disk;
	bool has_grown = !disk->is_over || used > disk->used + SLACK_BYTES;

	disk->is_over = used > limit;
	disk->used = used;
	if (!disk->is_over || !has_grown)
		return;

	struct message order = { .type = MSG_KILL };
	auto_free char *detail = xformat("killed every process: %s of disk in use, of %s",
					 size_text(used).text, size_text(limit).text);
	message_put_number(&order, REACH_ALL);
	channel_send(keeper->init, &order);
	keeper->watch.strikes.of[LIMIT_DISK]++;
	keeper_log_provoked(keeper, "limit", trouble ? trouble : detail);
}

static bool start(struct keeper *keeper);

/* A tree that cannot be measured could hide anything. */
static void on_answer(int socket, short what, void *argument)
{
	struct keeper *keeper = argument;
	auto_message struct message answer = { 0 };
	struct disk *disk = &keeper->disk;
	struct error err;

	if (owner_finish(socket, disk->child, &answer, &err) == 0)
		judge(keeper, message_get_number(&answer, UINT64_MAX) + unnamed_bytes(keeper),
		      NULL);
	else
		judge(keeper, keeper->policy->limits.disk + 1, err.text);
	event_drop(&disk->answer);
	close(socket);

	uint64_t now = clock_milliseconds();
	disk->due = now + RECHECK_MS + RECHECK_FACTOR * (now - disk->began);
	if (!disk->again || !start(keeper))
		command_finish_ended(keeper);
}

static bool start(struct keeper *keeper)
{
	struct disk *disk = &keeper->disk;
	struct error err;
	int socket;

	disk->again = false;
	if (owner_start(measure_task, &keeper->sandbox.folder, &socket, &disk->child, &err) < 0)
		return false; /* the next look tries again */
	disk->began = clock_milliseconds();
	disk->free_then = free_bytes(keeper);
	disk->answer = event_watch(keeper->loop, socket, EV_READ, on_answer, keeper);
	return true;
}

void disk_open(struct keeper *keeper)
{
	uint64_t limit = keeper->policy->limits.disk;
	struct disk *disk = &keeper->disk;
	struct error err;

	if (limit == 0)
		return;
	disk->free_then = free_bytes(keeper);
	if (measure_as_owner(keeper->sandbox.folder, sandbox_parts, &disk->used, &err) < 0)
		disk->used = limit + 1;
	disk->is_over = disk->used > limit;
	disk->due = clock_milliseconds() + RECHECK_MS;
}

static bool may_have_passed(const struct keeper *keeper)
{
	const struct disk *disk = &keeper->disk;
	uint64_t bound = disk->is_over ? disk->used + SLACK_BYTES : keeper->policy->limits.disk;

	return disk->used + disk->free_then > bound + free_bytes(keeper);
}

void disk_review(struct keeper *keeper)
{
	const struct disk *disk = &keeper->disk;

	if (keeper->policy->limits.disk && !disk->answer &&
	    (may_have_passed(keeper) || clock_milliseconds() > disk->due))
		start(keeper);
}

bool disk_settle(struct keeper *keeper)
{
	struct disk *disk = &keeper->disk;

	if (keeper->policy->limits.disk == 0)
		return false;
	disk->again = disk->answer;
	return disk->again || ((disk->is_over || may_have_passed(keeper)) && start(keeper));
}
