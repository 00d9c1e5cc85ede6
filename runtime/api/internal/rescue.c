#include "runtime/api/internal/rescue.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "runtime/api/internal/handle.h"
#include "runtime/api/internal/stored_project.h"
#include "runtime/host/project/unapplied.h"
#include "runtime/host/store/rescued.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/remove.h"
#include "runtime/lib/isolate/owner.h"

/* One occasion of saving. The work is gathered in scratch/, and appears by one rename. */
struct saving {
	struct session *session;
	const struct sandbox *sandbox;
	const char *name; /* of the save */
	bool is_restore;
	struct save save;
};

static int move_in(const struct saving *saving, int parent, const char *name, struct error *err)
{
	auto_fd int saves = rescued_open(&saving->session->store, true);

	if (saves < 0 || utimensat(parent, name, NULL, 0) < 0 ||
	    renameat(parent, name, saves, saving->name) < 0)
		return fail(err, errno, "cannot save the work of '%s'", saving->sandbox->name);
	strings_add(&saving->session->saved, saving->save.path);
	return 0;
}

static int publish(const struct saving *saving, const struct scratch *scratch, struct span summary,
		   struct error *err)
{
	if (summary.length == 0)
		return 0;
	if (move_in(saving, scratch->store->scratch, scratch->name, err) < 0)
		return -1;
	session_notify(saving->session,
		       "saved work from '%s' (%.*s) in '%s'; its README says how to bring it back",
		       saving->sandbox->name, SPAN_ARGS(summary), saving->save.path);
	return 0;
}

/* Runs in a child that can read what the workload has closed to its owner. */
static int pick_task(void *context, struct message *answer, struct error *err)
{
	struct saving *saving = context;
	auto_project struct project project = PROJECT_CLOSED;
	auto_buffer struct buffer summary = { 0 };
	auto_fd int successor = -1;

	if (stored_project_open(saving->sandbox, &project, err) < 0)
		return -1;
	if (saving->is_restore) {
		successor = project.workspace;
		project.workspace = openat(saving->sandbox->folder, "restoring/old-workspace",
					   O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	}
	if (project.workspace < 0)
		return fail(err, errno, "cannot open the workspace");
	if (save_workspace(&project, successor, &saving->save, err) < 0 ||
	    (!saving->is_restore && save_replaced(&project, UINT_MAX, &saving->save, err) < 0) ||
	    save_describe(&project, &saving->save, &summary, err) < 0)
		return -1;
	message_put_span(answer, buffer_span(&summary));
	return 0;
}

static int pick_and_publish(struct saving *saving, struct error *err)
{
	auto_scratch struct scratch scratch = SCRATCH_CLOSED;
	auto_message struct message answer = { 0 };

	if (scratch_open(&saving->session->store, &scratch, err) < 0)
		return -1;
	saving->save.folder = scratch.folder;
	if (owner_run(pick_task, saving, &answer, err) < 0)
		return -1;
	return publish(saving, &scratch, message_get_span(&answer), err);
}

/* `name` in `parent` is the folder that holds the workspace that is going. */
static int save_and_remove(struct saving saving, int parent, const char *name, struct error *err)
{
	static const char *const unwanted[] = { "home",      "old-home", "layer",    "old-layer",
						"snapshots", "jobs",     "authority" };
	auto_free char *path = rescued_path(&saving.session->store, saving.name);
	auto_fd int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct error why;

	if (folder < 0)
		return fail(err, errno, "cannot save the work of '%s'", saving.sandbox->name);
	/* What is never saved goes first, which makes room on a disk that is full. */
	for (size_t i = 0; i < COUNT(unwanted); i++)
		remove_tree(folder, unwanted[i], &why);
	saving.save = (struct save){ -1, saving.sandbox->name, path };
	/* A command that was killed may have got as far as publishing. */
	if (access(path, F_OK) == 0 || pick_and_publish(&saving, &why) == 0)
		return store_discard(&saving.session->store, parent, name, err);
	if (move_in(&saving, parent, name, err) < 0)
		return -1;
	error_take_remedy(&why); /* that is for a sandbox that still has these files */
	session_notify(saving.session,
		       "saved the whole workspace of '%s' as '%s/%sworkspace', since its changes "
		       "could not be picked out: %s",
		       saving.sandbox->name, path, saving.is_restore ? "old-" : "", why.text);
	return 0;
}

void rescue_finish(struct session *session, const char *pending, int folder)
{
	struct span whole = span_of(pending);
	auto_free char *name = span_dup(span_first(whole, whole.length - strlen(RESCUED_PENDING)));
	auto_fd int saves = rescued_open(&session->store, false);
	struct sandbox sandbox = { .folder = folder, .claim = -1 };
	struct error err;

	span_to_text(span_first(whole, span_until(whole, ".")), sandbox.name, sizeof(sandbox.name));
	if (saves < 0)
		error_set(&err, errno, "cannot open the folder of saved work");
	if (saves < 0 ||
	    save_and_remove((struct saving){ session, &sandbox, name }, saves, pending, &err) < 0)
		session_notify(session, "'%s' is deleted, but files of it remain in '%s': %s",
			       sandbox.name, session->store.path, err.text);
	rescued_trim(&session->store);
}

void rescue_sweep(struct session *session)
{
	auto_fd int saves = rescued_open(&session->store, false);
	auto_strings struct strings pending = { 0 };

	if (saves < 0)
		return;
	rescued_list(&session->store, true, &pending);
	for (size_t i = 0; i < pending.count; i++) {
		auto_fd int folder =
			openat(saves, pending.items[i], O_RDONLY | O_DIRECTORY | O_CLOEXEC);

		/* Another may have finished with it since it was opened. */
		if (folder >= 0 && flock(folder, LOCK_EX | LOCK_NB) == 0 &&
		    faccessat(saves, pending.items[i], F_OK, 0) == 0)
			rescue_finish(session, pending.items[i], folder);
	}
	rescued_trim(&session->store);
}

int rescue_restored(struct session *session, struct error *err)
{
	auto_free char *name = rescued_new_name(session->sandbox.name);
	struct saving saving = { session, &session->sandbox, name, .is_restore = true };
	int result = save_and_remove(saving, session->sandbox.folder, "restoring", err);

	rescued_trim(&session->store);
	return result;
}

int rescue_replaced(struct session *session, struct project *project, unsigned end,
		    struct error *err)
{
	auto_free char *name = rescued_new_name(session->sandbox.name),
		       *path = rescued_path(&session->store, name);
	auto_scratch struct scratch scratch = SCRATCH_CLOSED;
	struct saving saving = { session, &session->sandbox, name };
	auto_buffer struct buffer summary = { 0 };

	if (scratch_open(&session->store, &scratch, err) < 0)
		return -1;
	saving.save = (struct save){ scratch.folder, session->sandbox.name, path };
	if ((project->pull ? save_overwritten(project, &saving.save, err) :
	     end > 0       ? save_replaced(project, end, &saving.save, err) :
			     save_edited(project, &saving.save, err)) < 0 ||
	    save_describe(project, &saving.save, &summary, err) < 0)
		return -1;
	return publish(&saving, &scratch, buffer_span(&summary), err);
}

char *rescue_find_latest(const struct session *session, const char *name)
{
	auto_free char *prefix = xformat("%s.", name);
	auto_strings struct strings names = { 0 };

	rescued_list(&session->store, false, &names);
	for (size_t i = names.count; i-- > 0;)
		if (span_starts(span_of(names.items[i]), prefix))
			return rescued_path(&session->store, names.items[i]);
	return NULL;
}
