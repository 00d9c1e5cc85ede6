#include "runtime/host/keeper/limits/disk.h"

#include <sys/statvfs.h>
#include <unistd.h>

#include "runtime/host/keeper/limits/private.h"
#include "runtime/host/store/measure.h"
#include "runtime/lib/base/clock.h"
#include "runtime/lib/isolate/owner.h"

/* Others may free space as fast as the sandbox takes it, so it is also measured now and then. */
enum { RECHECK_MS = 2000, RECHECK_FACTOR = 20, SLACK_BYTES = 1 << 20 };

static uint64_t free_bytes(const struct keeper *keeper)
{
	struct statvfs space;

	return fstatvfs(keeper->sandbox.folder, &space) < 0 ? 0 : space.f_bfree * space.f_frsize;
}

static uint64_t unnamed_bytes(const struct keeper *keeper)
{
	auto_process_list struct process_list list = process_list_take(keeper->proc);

	return process_list_unnamed_bytes(keeper->proc, &list, keeper->sandbox.folder);
}

static void enforce(struct limiter *limiter, uint64_t used, const char *trouble)
{
	uint64_t limit = limiter->keeper->policy->limits.disk;
	struct disk *disk = &limiter->disk;
	bool has_grown = !disk->is_over || used > disk->used + SLACK_BYTES;

	disk->is_over = used > limit;
	disk->used = used;
	if (!disk->is_over || !has_grown)
		return;

	struct message message = { .type = MSG_KILL };
	auto_free char *detail = xformat("killed every process: %s of disk in use, of %s",
					 size_text(used).text, size_text(limit).text);
	message_put_number(&message, REACH_ALL);
	channel_send(limiter->keeper->init, &message);
	limiter->hits.of[LIMIT_DISK]++;
	keeper_log_provoked(limiter->keeper, "limit", trouble ? trouble : detail);
}

static bool start(struct limiter *limiter);

/* A tree that cannot be measured could hide anything. */
static void on_answer(int socket, short what, void *argument)
{
	struct limiter *limiter = argument;
	auto_message struct message answer = { 0 };
	struct disk *disk = &limiter->disk;
	struct error err;

	if (owner_finish(socket, disk->child, &answer, &err) == 0)
		enforce(limiter,
			message_get_number(&answer, UINT64_MAX) + unnamed_bytes(limiter->keeper),
			NULL);
	else
		enforce(limiter, limiter->keeper->policy->limits.disk + 1, err.text);
	event_drop(&disk->answer);
	close(socket);

	uint64_t now = clock_milliseconds();
	disk->due = now + RECHECK_MS + RECHECK_FACTOR * (now - disk->began);
	if (!disk->again || !start(limiter))
		limiter->callbacks->disk_measured(limiter->owner);
}

static bool start(struct limiter *limiter)
{
	struct disk *disk = &limiter->disk;
	struct error err;
	int socket;

	disk->again = false;
	if (owner_start(measure_task, &limiter->keeper->sandbox.folder, &socket, &disk->child,
			&err) < 0)
		return false; /* the next poll tries again */
	disk->began = clock_milliseconds();
	disk->free_then = free_bytes(limiter->keeper);
	disk->answer = event_watch(limiter->keeper->loop, socket, EV_READ, on_answer, limiter);
	return true;
}

void disk_open(struct limiter *limiter)
{
	uint64_t limit = limiter->keeper->policy->limits.disk;
	struct disk *disk = &limiter->disk;
	struct error err;

	if (limit == 0)
		return;
	disk->free_then = free_bytes(limiter->keeper);
	if (measure_as_owner(limiter->keeper->sandbox.folder, sandbox_parts, &disk->used, &err) < 0)
		disk->used = limit + 1;
	disk->is_over = disk->used > limit;
	disk->due = clock_milliseconds() + RECHECK_MS;
}

bool disk_is_over(const struct limiter *limiter)
{
	return limiter->disk.is_over;
}

static bool may_have_passed(const struct limiter *limiter)
{
	const struct disk *disk = &limiter->disk;
	uint64_t bound =
		disk->is_over ? disk->used + SLACK_BYTES : limiter->keeper->policy->limits.disk;

	return disk->used + disk->free_then > bound + free_bytes(limiter->keeper);
}

void disk_review(struct limiter *limiter)
{
	const struct disk *disk = &limiter->disk;

	if (limiter->keeper->policy->limits.disk && !disk->answer &&
	    (may_have_passed(limiter) || clock_milliseconds() > disk->due))
		start(limiter);
}

bool disk_settle(struct limiter *limiter)
{
	struct disk *disk = &limiter->disk;

	if (limiter->keeper->policy->limits.disk == 0)
		return false;
	disk->again = disk->answer;
	return disk->again || ((disk->is_over || may_have_passed(limiter)) && start(limiter));
}
