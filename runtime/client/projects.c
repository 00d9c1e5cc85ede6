#include "runtime/client/projects.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "runtime/base/fd.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/client/copy.h"
#include "runtime/client/link.h"
#include "runtime/isolate/layout.h"
#include "runtime/isolate/namespaces.h"
#include "runtime/project/apply.h"

static void add_mount_points(const struct entries *entries, struct strings *points)
{
	for (const struct entry *entry = entries->items; entry < entries->items + entries->count;
	     entry++)
		if (entry->inside && path_within(entry->inside, SANDBOX_WORKSPACE))
			strings_add(points, entry->inside + smaller(strlen(entry->inside),
								    strlen(SANDBOX_WORKSPACE "/")));
}

static int furnish(void *context, int folder, struct error *err)
{
	const struct project_source *source = context;

	return project_import(folder, source->path, source->cloner, err);
}

int project_source_find(struct project_source *source, const struct store *store,
			const char *folder, const struct policy *policy,
			struct source_advice advice, struct error *err)
{
	auto_free char *state = NULL;
	struct stat status;

	source->path = realpath(folder, NULL);
	if (!source->path || stat(source->path, &status) < 0)
		return fail(err, errno, "%s: cannot use '%s'", advice.option, folder);
	if (!S_ISDIR(status.st_mode))
		return fail(err, 0, "%s: '%s' is not a folder; %s", advice.option, folder,
			    advice.for_file);
	if (store_real_path(store, &state, err) < 0)
		return -1;
	if (path_within(source->path, state))
		return fail(err, 0, "%s: '%s' is Cordon's own state; %s", advice.option, folder,
			    advice.for_state);

	const struct entry *hidden = entries_covering(&policy->hide, source->path);
	if (hidden)
		return fail(
			err, 0,
			"%s: '%s' is in '%s', which %s hides; hide less, or give another folder",
			advice.option, folder, hidden->value, hidden->origin);
	if (copy_find_avoided(store, &policy->hide, &source->avoided, err) < 0)
		return -1;
	entries_values(&policy->exclude, &source->excluded);
	source->cloner.owner = identity_choose();
	source->cloner.excluded = &source->excluded;
	source->cloner.avoided = &source->avoided;
	return 0;
}

int projects_prepare(struct session *session, const char *folder, struct project_source *source,
		     struct sandbox_spec *spec, struct error *err)
{
	static const struct source_advice advice = { "--project", "bring a file in with --upload",
						     "use 'cordon fork'" };
	auto_strings struct strings mount_points = { 0 };

	if (project_source_find(source, &session->store, folder, spec->policy, advice, err) < 0)
		return -1;
	if (!utf8_valid(span_of(source->path)))
		return fail(err, 0,
			    "--project: '%s' leads to a path that is not UTF-8; rename that",
			    folder);
	add_mount_points(&spec->policy->read, &mount_points);
	add_mount_points(&spec->policy->write, &mount_points);
	if (strings_contain(&mount_points, ""))
		return fail(err, 0,
			    "a mount at " SANDBOX_WORKSPACE
			    " would hide the project; give it another DEST");
	spec->project = source->path;
	spec->furnish = furnish;
	spec->context = source;
	return 0;
}

void project_source_free(struct project_source *source)
{
	free(source->path);
	strings_free(&source->excluded);
	avoided_free(&source->avoided);
}

int projects_find_path(const struct session *session, char **ret_path, struct error *err)
{
	json_auto_t *record = NULL;

	if (session_is_made(session) && sandbox_read_record(&session->sandbox, &record, err) < 0)
		return -1;
	*ret_path = xstrdup(json_text(record, "project"));
	if (**ret_path == '\0')
		return fail(
			err, 0,
			"'%s' has no project; make a sandbox with 'cordon create --project DIR'",
			session->sandbox.name);
	return 0;
}

static int open_project(struct session *session, bool still, int *ret_lock, struct project *project,
			struct error *err)
{
	auto_policy struct policy *policy = NULL;
	auto_free char *path = NULL;

	if (projects_find_path(session, &path, err) < 0 ||
	    session_hold(session, still, ret_lock, err) < 0 ||
	    session_read_policy(session, &policy, err) < 0)
		return -1;
	add_mount_points(&policy->read, &project->mount_points);
	add_mount_points(&policy->write, &project->mount_points);
	return project_open(session->sandbox.folder, path, project, err);
}

static void describe_ignored(const struct changes *changes, json_t *report)
{
	json_put_number(report, "ignored", changes->ignored);
	json_put_text(report, "first_ignored", changes->first_ignored);
}

static void describe_changes(const struct project *project, const struct changes *changes,
			     bool with_patch, json_t *report)
{
	describe_ignored(changes, report);
	for (const struct change *change = changes->items; change < changes->items + changes->count;
	     change++) {
		if (!change->is_listed || change->is_implied)
			continue;
		apply_report(report, "changes", change->path, &change->before, &change->after,
			     change->hazard);
		if (with_patch && !patch_can_hold(project, change))
			apply_report(report, "not_in_patch", change->path, &change->before,
				     &change->after, NULL);
	}
}

int projects_diff(struct session *session, const struct choosing *choosing,
		  const struct patch_reader *reader, json_t **ret_report, struct error *err)
{
	auto_project struct project project = PROJECT_CLOSED;
	auto_scratch struct scratch scratch = SCRATCH_CLOSED;
	auto_changes struct changes changes = { 0 };
	auto_fd int lock = -1;

	if (open_project(session, false, &lock, &project, err) < 0 ||
	    changes_find(&project, choosing, &changes, err) < 0)
		return -1;
	*ret_report = must(json_pack("{s:s, s:[], s:b}", "project", project.path, "changes",
				     "interrupted", apply_was_interrupted(&project)));
	describe_changes(&project, &changes, reader, *ret_report);
	if (!reader)
		return 0;
	if (scratch_open(&session->store, &scratch, err) < 0)
		return -1;

	auto_free char *repository = xformat("%s/scratch/%s", session->store.path, scratch.name);
	if (patch_prepare(&project, &changes, repository, err) < 0)
		return -1;
	session_release(session, &lock); /* the reader may be a pager */
	return patch_print(&project, repository, reader->take, reader->context, err);
}

static int apply_chosen(struct project *project, const struct choosing *choosing, bool force,
			json_t *report, struct error *err)
{
	auto_changes struct changes changes = { 0 };
	bool has_recovered = json_array_size(json_object_get(report, "applied")) > 0;

	/* The paths of an interrupted apply have nothing left to change. */
	if (changes_find(project, choosing, &changes, err) < 0)
		return has_recovered && err->code == ESRCH ? 0 : -1;
	describe_ignored(&changes, report);
	for (const struct change *change = changes.items; change < changes.items + changes.count;
	     change++)
		if (change->is_listed && !change->is_chosen && !change->is_implied)
			apply_report(report, change->is_refused ? "refused" : "held", change->path,
				     &change->before, &change->after,
				     change->hazard ? change->hazard :
						      "something in it is held back");
	return apply_changes(project, &changes, force, report, err);
}

static int apply(struct project *project, const struct choosing *choosing, bool force,
		 json_t *report, struct error *err)
{
	json_auto_t *unasked = must(json_object());

	if (project->host < 0 || flock(project->host, LOCK_EX) < 0)
		return fail(err, 0,
			    "the project's folder '%s' is not there any more; put it back, or use "
			    "'cordon diff --patch'",
			    project->path);

	int recovered = apply_recover(project, choosing ? report : unasked, err);
	if (recovered < 0)
		return -1;
	if (choosing)
		return apply_chosen(project, choosing, force, report, err);
	return recovered ? json_object_update(report, unasked) :
			   apply_undo(project, force, report, err);
}

int projects_apply(struct session *session, const struct choosing *choosing, bool force,
		   json_t **ret_report, struct error *err)
{
	auto_project struct project project = PROJECT_CLOSED;
	int lock = -1, result = open_project(session, choosing, &lock, &project, err);

	if (result == 0) {
		*ret_report =
			must(json_pack("{s:s, s:[], s:[], s:[], s:i}", "project", project.path,
				       "applied", "held", "refused", "ignored", 0));
		result = apply(&project, choosing, force, *ret_report, err);
	}

	size_t count = json_array_size(json_object_get(*ret_report, "applied"));
	auto_free char *detail = xformat("%zu in %s", count, count ? project.path : "");
	if (count > 0)
		link_log(session, choosing ? "applied" : "undone", detail);
	session_release(session, &lock);
	return result;
}
