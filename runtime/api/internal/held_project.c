#include "runtime/api/internal/held_project.h"

#include "runtime/api/internal/handle.h"
#include "runtime/api/internal/hold.h"
#include "runtime/api/internal/rescue.h"
#include "runtime/api/internal/stored_project.h"
#include "runtime/host/project/history.h"
#include "runtime/host/store/measure.h"

int held_project_open(struct session *session, bool still, int *ret_lock, struct project *project,
		      struct error *err)
{
	auto_free char *path = NULL;

	if (stored_project_path(&session->sandbox, &path, err) < 0 ||
	    session_hold(session, still, ret_lock, err) < 0)
		return -1;
	return stored_project_open(&session->sandbox, project, err);
}

int held_project_lock(struct session *session, const struct project *project, int *ret_locks,
		      struct error *err)
{
	if (project->host < 0)
		return fail(err, ERR_NOT_FOUND,
			    "the project's folder '%s' is not there any more; put it back, or use "
			    "'cordon diff --patch'",
			    project->path);
	return store_open_locks(&session->store, ret_locks, err) < 0 ?
		       -1 :
		       project_lock(project, *ret_locks, err);
}

/* Under a disk limit, the history has the room that the sandbox's own files leave. */
static int trim_history(struct session *session, struct project *project, struct error *err)
{
	uint64_t room = UINT64_MAX, used;
	unsigned first;

	if (project->disk_limit) {
		if (measure_as_owner(session->sandbox.folder, sandbox_parts, &used, err) < 0)
			return -1;
		room = project->disk_limit - smaller(used, project->disk_limit);
	}
	if (history_choose(&project->baseline, room, &first, err) < 0 ||
	    (first > history_find(&project->baseline).first &&
	     rescue_replaced(session, project, first, err) < 0))
		return -1;
	return history_trim(&project->baseline, first, err);
}

void held_project_trim(struct session *session, struct project *project)
{
	struct error trouble;

	if (trim_history(session, project, &trouble) < 0)
		session_notify(session, "older applies take up space until the next one: %s",
			       trouble.text);
}
