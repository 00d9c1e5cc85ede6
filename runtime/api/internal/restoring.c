#include "runtime/api/internal/restoring.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "runtime/api/internal/handle.h"
#include "runtime/api/internal/rescue.h"
#include "runtime/host/store/rescued.h"
#include "runtime/lib/isolate/owner.h"

/* Moving a folder needs write permission on it, which the workload may have taken away. */
static int move_task(void *folder, struct message *answer, struct error *err)
{
	int at = *(const int *)folder;

	for (const char *const *part = sandbox_parts; *part; part++) {
		auto_free char *fresh = xformat("restoring/%s", *part),
			       *stale = xformat("restoring/old-%s", *part);

		if (faccessat(at, fresh, F_OK, 0) == 0 &&
		    ((renameat(at, *part, at, stale) < 0 && errno != ENOENT) ||
		     renameat(at, fresh, at, *part) < 0))
			return fail(err, errno, "cannot move the restored %s into place", *part);
	}
	return 0;
}

int restoring_finish(struct session *session, struct error *err)
{
	auto_message struct message answer = { 0 };
	int folder = session->sandbox.folder;

	if (faccessat(folder, "restoring", F_OK, 0) < 0)
		return 0;
	if (owner_run(move_task, &folder, &answer, err) < 0)
		return -1;
	if (rescued_may_hold_work(folder) && faccessat(folder, "restoring/discard", F_OK, 0) < 0)
		return rescue_restored(session, err);
	return store_discard(&session->store, folder, "restoring", err);
}
