#include "runtime/api/snapshots.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "policy/document.h"
#include "runtime/api/internal/handle.h"
#include "runtime/api/internal/hold.h"
#include "runtime/api/internal/link.h"
#include "runtime/api/internal/rescue.h"
#include "runtime/api/internal/restoring.h"
#include "runtime/api/sandboxes.h"
#include "runtime/host/store/journal_reader.h"
#include "runtime/lib/base/clock.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/files/clone.h"
#include "runtime/lib/isolate/namespaces.h"
#include "runtime/lib/isolate/owner.h"

const struct member snapshot_members[] = {
	MEMBER(struct snapshot, TEXT, tag),
	MEMBER(struct snapshot, TEXT, created),
	MEMBER(struct snapshot, NUMBER, files),
	MEMBER(struct snapshot, NUMBER, bytes),
	{ 0 },
};

struct copying {
	int from, to;
	bool with_project;
	struct progress *progress;
};

static int copy_part(const struct copying *copying, const char *part, struct identity owner,
		     struct error *err)
{
	/* A fork has applied nothing. */
	static const char *const plans[] = { "undo.*", "applying", "undoing" };
	struct strings excluded = { (char **)plans,
				    strcmp(part, "project") == 0 ? COUNT(plans) : 0 };

	if (faccessat(copying->from, part, F_OK, 0) < 0)
		return 0;

	bool is_there = mkdirat(copying->to, part, 0700) == 0 || errno == EEXIST;
	auto_fd int to =
		is_there ? openat(copying->to, part, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
	if (to < 0)
		return fail(err, errno, "cannot make a copy of the %s", part);
	if (clone_tree(&(struct cloner){ owner, copying->progress, true, &excluded }, copying->from,
		       part, to, err) < 0)
		return fail_within(err, "in the %s", part);
	return 0;
}

static int copy_task(void *context, struct message *answer, struct error *err)
{
	const struct copying *copying = context;
	struct identity owner = identity_choose();

	for (const char *const *part = sandbox_parts; *part; part++)
		if (copy_part(copying, *part, owner, err) < 0)
			return -1;
	message_put_number(answer, copying->progress->files);
	message_put_number(answer, copying->progress->bytes);
	return copying->with_project ? copy_part(copying, "project", (struct identity){ 0 }, err) :
				       0;
}

static int copy_parts(struct copying copying, struct error *err)
{
	auto_message struct message answer = { 0 };

	if (owner_run(copy_task, &copying, &answer, err) < 0)
		return -1;
	copying.progress->files = message_get_number(&answer, UINT64_MAX);
	copying.progress->bytes = message_get_number(&answer, UINT64_MAX);
	return 0;
}

static int path_of(const char *tag, char **ret_path, struct error *err)
{
	size_t length = 0;

	while (isalnum((unsigned char)tag[length]) ||
	       (length > 0 && tag[length] && strchr("._-", tag[length])))
		length++;
	if (length == 0 || length > SNAPSHOT_TAG_MAX || tag[length])
		return fail(err, ERR_INVALID,
			    "'%s' is not a tag; use a letter or digit, and then up to 62 of those, "
			    "'.', '_' and '-'",
			    tag);
	*ret_path = xformat("snapshots/%s", tag);
	return 0;
}

static int open_snapshot(const struct session *session, const char *tag, char **ret_path,
			 int *ret_folder, struct error *err)
{
	const char *name = session->sandbox.name;

	if (path_of(tag, ret_path, err) < 0)
		return -1;
	*ret_folder =
		openat(session->sandbox.folder, *ret_path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (*ret_folder >= 0)
		return 0;
	if (is_shortage(errno))
		return fail(err, errno, "cannot open the snapshot '%s'", tag);
	return fail(err, ERR_NOT_FOUND, "'%s' has no snapshot '%s'; see 'cordon snapshot list %s'",
		    name, tag, name);
}

int snapshots_list(const struct session *session, struct arena *arena, struct snapshots *list,
		   struct error *err)
{
	auto_dir DIR *dir = dir_open(session->sandbox.folder, "snapshots");

	if (!dir && is_shortage(errno))
		return fail(err, errno, "cannot list the snapshots of '%s'", session->sandbox.name);
	for (const struct dirent *entry; dir && (entry = dir_next(dir));) {
		auto_free char *path = xformat("%s/snapshot.json", entry->d_name);
		struct snapshot found, *at = list_append(arena, list);
		json_auto_t *stored = NULL;

		if (json_read_file(dirfd(dir), path, &stored, err) < 0 && is_shortage(err->code))
			return -1;
		record_read(snapshot_members, stored, &found, arena);
		found.tag = arena_copy_text(arena, entry->d_name);
		for (; at > list->items && strcmp(at[-1].created, found.created) > 0; at--)
			*at = at[-1];
		*at = found;
	}
	return 0;
}

static int pick_tag(const struct session *session, struct arena *arena, const char **ret_tag,
		    struct error *err)
{
	struct snapshots list = { 0 };
	uint64_t highest = 0, number;

	if (snapshots_list(session, arena, &list, err) < 0)
		return -1;
	for (size_t i = 0; i < list.count; i++) {
		struct span word, digits;

		if (span_split(span_of(list.items[i].tag), '-', &word, &digits) &&
		    span_is(word, "snap") && span_to_number(digits, INT32_MAX, &number) &&
		    number > highest)
			highest = number;
	}

	auto_free char *tag = xformat("snap-%u", (unsigned)highest + 1);
	*ret_tag = arena_copy_text(arena, tag);
	return 0;
}

static int take(struct session *session, const char *tag, struct progress *progress,
		struct arena *arena, struct snapshot *snapshot, struct error *err)
{
	const struct sandbox *sandbox = &session->sandbox;
	auto_scratch struct scratch scratch = SCRATCH_CLOSED;
	auto_buffer struct buffer text = { 0 };
	auto_free char *path = NULL;

	if ((!tag && pick_tag(session, arena, &tag, err) < 0) || path_of(tag, &path, err) < 0)
		return -1;
	if (faccessat(sandbox->folder, path, F_OK, 0) == 0)
		return fail(err, ERR_EXISTS,
			    "'%s' already has a snapshot '%s'; choose another tag, or run 'cordon "
			    "snapshot delete %s %s'",
			    sandbox->name, tag, sandbox->name, tag);
	if (scratch_open(&session->store, &scratch, err) < 0 ||
	    copy_parts((struct copying){ sandbox->folder, scratch.folder, false, progress }, err) <
		    0)
		return fail_advising(err, "no snapshot was made");
	*snapshot = (struct snapshot){ tag, arena_copy_text(arena, clock_stamp(0).text),
				       progress->files, progress->bytes };

	json_auto_t *stored = record_write(snapshot_members, snapshot, NULL);
	json_write(&text, stored, JSON_COMPACT);
	if (file_create(scratch.folder, "snapshot.json", 0600, buffer_span(&text)) < 0 ||
	    (mkdirat(sandbox->folder, "snapshots", 0700) < 0 && errno != EEXIST) ||
	    renameat(session->store.scratch, scratch.name, sandbox->folder, path) < 0)
		return fail(err, errno, "cannot store the snapshot '%s'", tag);
	link_log(session, "snapshot", tag);
	return 0;
}

int snapshots_take(struct session *session, const char *tag, struct progress *progress,
		   struct arena *arena, struct snapshot *ret_snapshot, struct error *err)
{
	int lock = -1, result = session_hold(session, true, &lock, err);

	if (result == 0)
		result = take(session, tag, progress, arena, ret_snapshot, err);
	session_release(session, &lock);
	return result;
}

int snapshots_delete(struct session *session, const char *tag, struct error *err)
{
	auto_fd int lock = -1, folder = -1;
	auto_free char *path = NULL;

	if (session_hold(session, false, &lock, err) < 0 ||
	    open_snapshot(session, tag, &path, &folder, err) < 0)
		return -1;
	return store_discard(&session->store, session->sandbox.folder, path, err);
}

static int restore(struct session *session, const char *tag, bool discards,
		   struct progress *progress, int *ret_state, struct error *err)
{
	const struct sandbox *sandbox = &session->sandbox;
	auto_scratch struct scratch scratch = SCRATCH_CLOSED;
	auto_fd int lock = -1, snapshot = -1, alive = -1;
	auto_free char *path = NULL;

	if (session_hold(session, false, &lock, err) < 0 ||
	    open_snapshot(session, tag, &path, &snapshot, err) < 0)
		return -1;
	if (sandbox->throwaway)
		return fail(err, ERR_INVALID,
			    "'%s' is a throwaway, and would end with its command; fork it",
			    sandbox->name);
	if (scratch_open(&session->store, &scratch, err) < 0 ||
	    copy_parts((struct copying){ snapshot, scratch.folder, false, progress }, err) < 0)
		return fail_advising(err, "the sandbox is as it was");
	if (discards && file_create(scratch.folder, "discard", 0600, span_of("")) < 0)
		return fail(err, errno, "cannot restore '%s'", tag);
	*ret_state = sandbox_state(sandbox, err);
	if (*ret_state < 0 || link_stop_keeper(session, err) < 0 ||
	    sandbox_lock(sandbox, LOCK_ALIVE, &alive, err) < 0)
		return -1;
	if (renameat(session->store.scratch, scratch.name, sandbox->folder, "restoring") < 0)
		return fail(err, errno, "cannot restore '%s'", tag);
	link_log(session, "restored", tag);
	return restoring_finish(session, err);
}

/* The restored files lack what was pulled since, which to 'apply' is the sandbox's doing. */
static void mention_lost_pulls(const struct session *session, const char *tag)
{
	struct journal_reader reader;
	bool has_pulled = false;

	journal_reader_open(&reader, session->sandbox.folder);
	for (json_t *record; (record = journal_next(&reader)); json_decref(record)) {
		const char *event = json_text(record, "event");

		if (strcmp(event, "snapshot") == 0 && strcmp(json_text(record, "detail"), tag) == 0)
			has_pulled = false;
		has_pulled |= strcmp(event, "pulled") == 0;
	}
	journal_reader_close(&reader);
	if (has_pulled)
		session_notify(
			session,
			"'%s' is from before a pull, so 'cordon apply' would now take back your "
			"own edits too; read 'cordon diff %s' first, and name the paths to apply",
			tag, session->sandbox.name);
}

int snapshots_restore(struct session *session, const char *tag, bool discards,
		      struct progress *progress, struct error *err)
{
	int state = SANDBOX_STOPPED;

	if (restore(session, tag, discards, progress, &state, err) < 0)
		return -1;
	mention_lost_pulls(session, tag);
	if (state != SANDBOX_STOPPED && link_start(session, err) < 0)
		return fail_within(err, "'%s' is restored, but stopped", session->sandbox.name);
	return 0;
}

static int fill_fork(void *context, int folder, struct error *err)
{
	struct copying copying = *(const struct copying *)context;

	copying.to = folder;
	return copy_parts(copying, err);
}

/* A fork is made in order to keep something, so it is never deleted by its parent's timer. */
static int spare_from_expiry(struct policy **policy, struct error *err)
{
	json_auto_t *document = json_incref((*policy)->document);
	json_t *limits = document_section(document, "limits", "fork");

	json_object_del(json_object_get(limits, "keys"), "on_timeout");
	policy_free(policy);
	return policy_from_stored(document, policy, err);
}

static int make_fork(struct session *session, const struct fork_request *request,
		     struct progress *progress, struct session *fork, struct error *err)
{
	static const char *const history[] = { "revision", "time", "change" };
	struct copying copying = { session->sandbox.folder, -1, true, progress };
	auto_policy struct policy *policy = NULL;
	auto_sandbox_record struct sandbox_record record = { 0 };

	if (sandbox_record_read(&session->sandbox, &record, err) < 0 ||
	    session_read_policy(session, &policy, err) < 0)
		return -1;
	for (size_t i = 0; i < COUNT(history); i++)
		json_object_del(policy->document, history[i]);

	bool expires = policy->limits.on_timeout.value == EXPIRY_DELETE;
	if (expires && spare_from_expiry(&policy, err) < 0)
		return -1;

	for (size_t i = 0; i < request->variables.count; i++)
		strings_add(&record.variables, request->variables.items[i]);

	struct sandbox_spec spec = { request->name,
				     record.profile,
				     record.agent,
				     record.variables,
				     request->policy ? request->policy : policy,
				     .image = *record.image ? record.image : NULL,
				     .project = record.project,
				     .fill = fill_fork,
				     .context = &copying,
				     .is_unfinished = true,
				     .terms = request->terms };
	if (session_create(fork, &spec, err) < 0)
		return -1;
	if (expires)
		session_notify(fork,
			       "'%s' pauses at the end of its lifetime; to have it deleted, run "
			       "'cordon policy set %s --on-timeout delete'",
			       fork->sandbox.name, fork->sandbox.name);
	link_log(fork, "forked", session->sandbox.name);
	return 0;
}

int snapshots_fork(struct session *session, const struct fork_request *request,
		   struct progress *progress, struct session **ret_fork, struct error *err)
{
	auto_session struct session *fork = session_new(&session->listener);
	int lock = -1, result = session_hold(session, true, &lock, err);
	struct error ignored; /* an unfinished sandbox goes with its session too */

	if (result == 0)
		result = make_fork(session, request, progress, fork, err);
	session_release(session, &lock);
	if (result < 0)
		return -1;
	if (!request->stays_stopped && link_start(fork, err) < 0) {
		session_discard(fork, &ignored);
		return fail_advising(err, "no fork was made");
	}
	sandbox_finish(&fork->sandbox);
	*ret_fork = take_pointer(&fork);
	return 0;
}
