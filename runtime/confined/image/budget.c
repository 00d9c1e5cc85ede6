#include "runtime/confined/image/budget.h"

#include <inttypes.h>

#include "runtime/lib/base/clock.h"
#include "runtime/lib/files/disk_budget.h"
#include "runtime/lib/wire/helper.h"
#include "runtime/lib/wire/message.h"
#include "runtime/lib/wire/protocol.h"

enum { REPORT_EVERY_MS = 50 };

static void report(struct budget *budget)
{
	auto_message struct message message = { .type = MSG_PROGRESS };
	uint64_t now = clock_milliseconds();

	if (now < budget->next_report)
		return;
	budget->next_report = now + REPORT_EVERY_MS;
	message_put_number(&message, budget->entries);
	message_put_number(&message, budget->bytes);
	message_send(HELPER_SOCKET, &message);
}

int budget_charge(struct budget *budget, uint64_t entries, uint64_t bytes, struct error *err)
{
	uint64_t entries_most = budget->most / BYTES_PER_ENTRY;

	if (bytes > budget->most - budget->bytes)
		return disk_fail_over_limit(budget->most, err);
	if (entries > entries_most - budget->entries)
		return fail(err, ERR_LIMIT,
			    "the image has more than %" PRIu64 " entries, one for each 4K of its "
			    "limit; allow more with 'cordon image add --max-size'",
			    entries_most);
	budget->bytes += bytes;
	budget->entries += entries;
	report(budget);
	return disk_check_room(budget->disk, bytes, err);
}
