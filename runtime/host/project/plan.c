#include "runtime/host/project/plan.h"

#include <unistd.h>

enum { PLAN_FORMAT = 2 };

/* Format 1 knew no merges, so its steps end with NEW. */
int plan_read(const struct baseline *baseline, const char *name, struct knowns *plan,
	      struct error *err)
{
	auto_knowns struct knowns stored = { 0 };
	int format = knowns_read(baseline->folder, name, PLAN_FORMAT, &stored, err);
	size_t length = format == 1 ? NEW + 1 : STEP;

	if (format < 0)
		return -1;
	for (size_t at = 0; at + length <= stored.count; at += length)
		for (size_t i = 0; i < STEP; i++) {
			const struct known *entry = &stored.items[at + smaller(i, length - 1)];

			knowns_add(plan, entry->path, entry->version, entry->stamp);
		}
	return 0;
}

int plan_write(const struct baseline *baseline, const char *name, const struct knowns *plan,
	       struct error *err)
{
	return knowns_write(baseline->folder, name, PLAN_FORMAT, plan, err);
}

bool plan_is_stored(const struct baseline *baseline, const char *name)
{
	return faccessat(baseline->folder, name, F_OK, 0) == 0;
}

bool step_is_merge(const struct known *step)
{
	const struct version *written = &step[NEW].version, *agreed = &step[AGREED].version;

	return written->offset != agreed->offset || written->size != agreed->size;
}
