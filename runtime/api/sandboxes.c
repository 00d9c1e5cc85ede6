#include "runtime/api/sandboxes.h"

#include <errno.h>

#include <string.h>

#include "runtime/api/internal/handle.h"
#include "runtime/api/internal/link.h"
#include "runtime/api/internal/rescue.h"
#include "runtime/host/store/journal.h"
#include "runtime/host/store/recent.h"
#include "runtime/host/store/usage.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/text.h"
#include "runtime/lib/isolate/namespaces.h"
#include "runtime/lib/wire/protocol.h"

static const struct standing standing_sandboxes[] = {
	{ "coder-sandbox", "coder" },
	{ "debug-sandbox", "debug" },
	{ "security-sandbox", "security" },
	{ "test-sandbox", "test" },
	{ 0 },
};

const struct standing *standing_find(const char *name)
{
	for (const struct standing *standing = standing_sandboxes; standing->name; standing++)
		if (strcmp(standing->name, name) == 0)
			return standing;
	return NULL;
}

int session_list(struct session *session, struct strings *names, struct error *err)
{
	if (session_open_store(session, err) < 0)
		return -1;
	store_sweep(&session->store);
	rescue_sweep(session);
	if (store_list(&session->store, names, err) < 0)
		return -1;
	for (const struct standing *standing = standing_sandboxes; standing->name; standing++)
		if (!strings_contain(names, standing->name))
			strings_add(names, standing->name);
	strings_sort(names);
	return 0;
}

/* Says so if the last sandbox of this name expired. */
static void mention_expiry(const struct session *session, const char *name, struct error *err)
{
	auto_arena struct arena arena = { 0 };
	struct usage_rows rows = { 0 };
	struct error ignored;

	usage_read_history(&session->store, &arena, &rows, &ignored);
	while (rows.count > 0 && strcmp(rows.items[rows.count - 1].name, name) != 0)
		rows.count--;
	if (rows.count > 0 && rows.items[rows.count - 1].expired)
		error_advise(err, "it expired at %.19sZ, and was deleted as its 'on_timeout' says",
			     rows.items[rows.count - 1].deleted);
}

/* Says what became of a sandbox that is not there, or else which one may have been meant. */
static int explain_absence(struct session *session, const char *name, struct error *err)
{
	auto_strings struct strings names = { 0 };
	struct suggestion near = { .typed = name };
	struct error ignored;

	session_list(session, &names, &ignored);
	mention_expiry(session, name, err);

	auto_free char *saved = rescue_find_latest(session, name);
	if (saved)
		return fail_advising(err, "the last work that was saved under that name is in '%s'",
				     saved);
	for (size_t i = 0; i < names.count; i++)
		if (strcmp(names.items[i], name) != 0)
			suggestion_offer(&near, names.items[i]);
	if (near.best)
		return fail_advising(err, "did you mean '%s'?", near.best);
	return fail_advising(err, "see 'cordon list', or make it with 'cordon create %s'", name);
}

/* One whose maker was killed before it had all of its files is deleted, and so not found. */
static int open_finished(struct session *session, const char *name, struct error *err)
{
	if (sandbox_open(&session->store, name, &session->sandbox, err) < 0)
		return -1;

	int is_abandoned = sandbox_is_abandoned(&session->sandbox, err);
	if (is_abandoned <= 0)
		return is_abandoned;
	if (session_delete(session, err) < 0)
		return -1;
	return sandbox_open(&session->store, name, &session->sandbox, err);
}

int session_find(struct session *session, const char *name, struct error *err)
{
	close_fd(&session->keeper);
	if (session_open_store(session, err) < 0)
		return -1;
	if (open_finished(session, name, err) == 0)
		return 0;
	if (err->code != ENOENT)
		return -1;
	return standing_find(name) ? 0 : explain_absence(session, name, err);
}

int session_load_policy(struct session *session, struct policy_choice choice,
			struct policy **ret_policy, struct strings *problems, struct error *err)
{
	auto_strings struct strings own = { 0 };
	auto_free char *state = NULL;

	if (session_state_folder(session, &state, err) < 0)
		return -1;
	problems = problems ? problems : &own;
	choice.state_folder = state;
	*ret_policy = policy_load(&choice, problems);
	return *ret_policy ? 0 : fail(err, ERR_INVALID, "%s", problems->items[0]);
}

int session_read_policy(struct session *session, struct policy **ret_policy, struct error *err)
{
	if (session_is_made(session))
		return sandbox_read_policy(&session->sandbox, ret_policy, err);
	return session_load_policy(
		session, (struct policy_choice){ standing_find(session->sandbox.name)->profile },
		ret_policy, NULL, err);
}

int session_create(struct session *session, const struct sandbox_spec *spec, struct error *err)
{
	auto_free char *picked =
		spec->name ? NULL : store_random_name(spec->throwaway ? "run-" : "box-");
	struct identity identity = identity_choose();
	struct sandbox_spec whole = *spec;

	whole.name = picked ? picked : spec->name;
	whole.owner = identity.uid;
	whole.group = identity.gid;
	session->is_audited = spec->policy->audit.to.count > 0;
	if (session_open_store(session, err) < 0)
		return -1;
	if (spec->name && open_finished(session, spec->name, err) < 0 && err->code != ENOENT)
		return -1;
	if (!spec->throwaway)
		recent_forget(&session->store, whole.name);
	if (sandbox_make(&session->store, &whole, &session->sandbox, err) < 0)
		return -1;
	rescue_sweep(session);
	return 0;
}

int session_open(struct session *session, const char *name, struct error *err)
{
	while (session_find(session, name, err) == 0) {
		auto_policy struct policy *policy = NULL;

		if (session_is_made(session))
			return 0;
		if (session_read_policy(session, &policy, err) < 0)
			break;

		struct sandbox_spec spec = { name, standing_find(name)->profile, .policy = policy };
		if (session_create(session, &spec, err) == 0)
			return 0;
		if (err->code != EEXIST) /* else another caller was quicker */
			break;
	}
	return -1;
}

int session_last_used(struct session *session, char **ret_name, struct error *err)
{
	if (session_open_store(session, err) < 0)
		return -1;
	*ret_name = recent_read(&session->store);
	return 0;
}

void session_mark_used(const struct session *session)
{
	if (!session->sandbox.throwaway)
		recent_write(&session->store, session->sandbox.name);
}

int session_pause(struct session *session, struct error *err)
{
	auto_message struct message reply = { 0 };

	return link_ask(session, false, &(struct message){ .type = MSG_PAUSE }, &reply, err);
}

int session_resume(struct session *session, struct error *err)
{
	auto_message struct message order = { .type = MSG_RESUME }, reply = { 0 };

	return link_ask(session, true, &order, &reply, err) < 0 ? -1 : 0;
}

/* Takes both of the sandbox's locks. Returns 1, or 0 if the sandbox is not there. */
static int stop_and_lock(struct session *session, int *ret_changing, int *ret_alive,
			 struct error *err)
{
	const struct sandbox *sandbox = &session->sandbox;

	if (!session_is_made(session))
		return 0;
	if (sandbox_lock(sandbox, LOCK_CHANGE, ret_changing, err) < 0)
		return sandbox_exists(&session->store, sandbox) ? -1 : 0;
	if (link_stop_keeper(session, err) < 0)
		return -1;
	if (sandbox_lock(sandbox, LOCK_ALIVE, ret_alive, err) < 0)
		return sandbox_exists(&session->store, sandbox) ? -1 : 0;
	return sandbox_exists(&session->store, sandbox);
}

int session_stop(struct session *session, struct error *err)
{
	auto_fd int changing = -1, alive = -1;

	return stop_and_lock(session, &changing, &alive, err) < 0 ? -1 : 0;
}

int session_delete(struct session *session, struct error *err)
{
	auto_fd int changing = -1, alive = -1;
	auto_free char *pending = NULL;
	int stopped = stop_and_lock(session, &changing, &alive, err);

	if (stopped <= 0)
		return stopped;
	sandbox_log(&session->sandbox, journal_lifecycle("deleting", NULL));
	if (sandbox_erase(&session->store, &session->sandbox, ERASE_SAVING, &pending, err) < 0)
		return -1;
	if (pending)
		rescue_finish(session, pending, session->sandbox.folder);
	return 0;
}

int session_discard(struct session *session, struct error *err)
{
	auto_fd int changing = -1, alive = -1;
	int stopped = stop_and_lock(session, &changing, &alive, err);

	if (stopped > 0)
		sandbox_log(&session->sandbox, journal_lifecycle("deleting", NULL));
	return stopped <= 0 ? stopped :
			      sandbox_erase(&session->store, &session->sandbox, ERASE_DISCARDING,
					    NULL, err);
}

/* The keeper goes when its owner does, and being last to hold the folder, pays for freeing it. */
int session_discard_idle(struct session *session, struct error *err)
{
	if (session->is_audited) /* its last records are yet to be written */
		return session_discard(session, err);

	int result = sandbox_erase(&session->store, &session->sandbox, ERASE_DISCARDING, NULL, err);

	sandbox_close(&session->sandbox);
	close_fd(&session->keeper);
	return result;
}
