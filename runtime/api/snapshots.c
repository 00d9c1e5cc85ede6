#include "runtime/api/snapshots.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "policy/document.h"
#include "runtime/api/internal/handle.h"
#include "runtime/api/internal/link.h"
#include "runtime/api/internal/rescue.h"
#include "runtime/api/internal/restoring.h"
#include "runtime/api/sandboxes.h"
#include "runtime/lib/base/clock.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/remove.h"
#include "runtime/lib/files/clone.h"
#include "runtime/lib/isolate/namespaces.h"
#include "runtime/lib/isolate/owner.h"

struct copying {
	int from, to;
	bool with_project;
	struct progress *progress;
};

static int copy_part(const struct copying *copying, const char *part, struct identity owner,
		     struct error *err)
{
	static const char *const plans[] = { "undo.*", "applying",
					     "undoing" }; /* a fork has applied nothing */
	const struct strings excluded = { (char **)plans,
					  strcmp(part, "project") == 0 ? COUNT(plans) : 0 };

	if (faccessat(copying->from, part, F_OK, 0) < 0)
		return 0;

	auto_fd int to = mkdirat(copying->to, part, 0700) < 0 && errno != EEXIST ?
				 -1 :
				 openat(copying->to, part, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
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
		return fail(err, 0,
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
	*ret_folder = unless_starved(
		openat(session->sandbox.folder, *ret_path, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
	return *ret_folder < 0 ?
		       fail(err, 0, "'%s' has no snapshot '%s'; see 'cordon snapshot list %s'",
			    name, tag, name) :
		       0;
}

json_t *snapshots_list(const struct session *session)
{
	auto_dir DIR *dir = dir_open_unless_starved(session->sandbox.folder, "snapshots");
	json_t *snapshots = must(json_array());

	for (const struct dirent *entry; dir && (entry = dir_next(dir));) {
		auto_free char *path = xformat("%s/snapshot.json", entry->d_name);
		size_t at = json_array_size(snapshots);
		json_t *snapshot = json_read_optional(dirfd(dir), path);

		if (!snapshot)
			snapshot = must(
				json_pack("{s:o}", "tag", json_from_span(span_of(entry->d_name))));
		while (at > 0 && strcmp(json_text(json_array_get(snapshots, at - 1), "created"),
					json_text(snapshot, "created")) > 0)
			at--;
		json_array_insert_new(snapshots, at, snapshot);
	}
	return snapshots;
}

static char *pick_tag(const struct session *session)
{
	json_auto_t *snapshots = snapshots_list(session);
	uint64_t highest = 0, number;
	const json_t *snapshot;
	size_t index;

	json_array_foreach(snapshots, index, snapshot) {
		struct span tag = span_of(json_text(snapshot, "tag"));

		if (span_starts(tag, "snap-") &&
		    span_to_number(span_after(tag, strlen("snap-")), INT32_MAX, &number) &&
		    number > highest)
			highest = number;
	}
	return xformat("snap-%u", (unsigned)highest + 1);
}

static int take(struct session *session, const char *tag, struct progress *progress,
		json_t **ret_snapshot, struct error *err)
{
	const struct sandbox *sandbox = &session->sandbox;
	auto_scratch struct scratch draft = SCRATCH_CLOSED;
	auto_buffer struct buffer text = { 0 };
	auto_free char *path = NULL;

	if (path_of(tag, &path, err) < 0)
		return -1;
	if (faccessat(sandbox->folder, path, F_OK, 0) == 0)
		return fail(err, 0,
			    "'%s' already has a snapshot '%s'; choose another tag, or run 'cordon "
			    "snapshot delete %s %s'",
			    sandbox->name, tag, sandbox->name, tag);
	if (scratch_open(&session->store, &draft, err) < 0 ||
	    copy_parts((struct copying){ sandbox->folder, draft.folder, false, progress }, err) < 0)
		return fail_advising(err, "no snapshot was made");
	*ret_snapshot = must(json_pack("{s:s, s:s, s:I, s:I}", "tag", tag, "created",
				       clock_stamp(0).text, "files", (json_int_t)progress->files,
				       "bytes", (json_int_t)progress->bytes));
	json_write(&text, *ret_snapshot, JSON_COMPACT);
	if (file_create(draft.folder, "snapshot.json", 0600, buffer_span(&text)) < 0 ||
	    (mkdirat(sandbox->folder, "snapshots", 0700) < 0 && errno != EEXIST) ||
	    renameat(session->store.scratch, draft.name, sandbox->folder, path) < 0)
		return fail(err, errno, "cannot store the snapshot '%s'", tag);
	link_log(session, "snapshot", tag);
	return 0;
}

int snapshots_take(struct session *session, const char *tag, struct progress *progress,
		   json_t **ret_snapshot, struct error *err)
{
	int lock = -1, result = session_hold(session, true, &lock, err);
	auto_free char *picked = tag ? NULL : pick_tag(session);

	if (result == 0)
		result = take(session, tag ? tag : picked, progress, ret_snapshot, err);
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
		   struct progress *progress, bool *ret_was_running, struct error *err)
{
	const struct sandbox *sandbox = &session->sandbox;
	auto_scratch struct scratch draft = SCRATCH_CLOSED;
	auto_fd int lock = -1, snapshot = -1, alive = -1;
	auto_free char *path = NULL;

	if (session_hold(session, false, &lock, err) < 0 ||
	    open_snapshot(session, tag, &path, &snapshot, err) < 0)
		return -1;
	if (sandbox->throwaway)
		return fail(err, 0, "'%s' is a throwaway, and would end with its command; fork it",
			    sandbox->name);
	if (scratch_open(&session->store, &draft, err) < 0 ||
	    copy_parts((struct copying){ snapshot, draft.folder, false, progress }, err) < 0)
		return fail_advising(err, "the sandbox is as it was");
	if (discards && file_create(draft.folder, "discard", 0600, span_of("")) < 0)
		return fail(err, errno, "cannot restore '%s'", tag);
	*ret_was_running = sandbox_is_running(sandbox);
	if (link_stop_keeper(session, err) < 0 ||
	    sandbox_lock(sandbox, LOCK_ALIVE, &alive, err) < 0)
		return -1;
	if (renameat(session->store.scratch, draft.name, sandbox->folder, "restoring") < 0)
		return fail(err, errno, "cannot restore '%s'", tag);
	link_log(session, "restored", tag);
	return snapshots_finish_restoring(session, err);
}

int snapshots_restore(struct session *session, const char *tag, bool discards,
		      struct progress *progress, struct error *err)
{
	bool was_running = false;

	if (restore(session, tag, discards, progress, &was_running, err) < 0)
		return -1;
	if (was_running && link_start(session, err) < 0)
		return fail_within(err, "'%s' is restored, but stopped", session->sandbox.name);
	return 0;
}

static int furnish_fork(void *context, int folder, struct error *err)
{
	struct copying copying = *(const struct copying *)context;

	copying.to = folder;
	return copy_parts(copying, err);
}

static const char *text_or_null(const json_t *record, const char *key)
{
	return json_string_value(json_object_get(record, key));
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

static int make_fork(struct session *session, const char *name, struct progress *progress,
		     struct session *fork, struct error *err)
{
	static const char *const history[] = { "revision", "time", "change" };
	struct copying copying = { session->sandbox.folder, -1, true, progress };
	auto_policy struct policy *policy = NULL;
	auto_strings struct strings variables = { 0 };
	json_auto_t *record = NULL;

	if (sandbox_read_record(&session->sandbox, &record, err) < 0 ||
	    session_read_policy(session, &policy, err) < 0)
		return -1;
	for (size_t i = 0; i < COUNT(history); i++)
		json_object_del(policy->document, history[i]);
	json_to_strings(json_object_get(record, "variables"), &variables);

	bool expires = policy->limits.on_timeout.value == EXPIRY_DELETE;
	if (expires && spare_from_expiry(&policy, err) < 0)
		return -1;

	struct sandbox_spec spec = { name,
				     json_text(record, "profile"),
				     text_or_null(record, "agent"),
				     variables,
				     policy,
				     .image = text_or_null(record, "image"),
				     .project = text_or_null(record, "project"),
				     .furnish = furnish_fork,
				     .context = &copying };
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

int snapshots_fork(struct session *session, const char *name, struct progress *progress,
		   struct session *fork, struct error *err)
{
	int lock = -1, result = session_hold(session, true, &lock, err);

	if (result == 0)
		result = make_fork(session, name, progress, fork, err);
	session_release(session, &lock);
	return result;
}
