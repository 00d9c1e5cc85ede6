#include "runtime/api/internal/project_source.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "runtime/api/copy.h"
#include "runtime/api/internal/handle.h"
#include "runtime/api/internal/secret_source.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/base/text.h"
#include "runtime/lib/isolate/namespaces.h"
#include "runtime/lib/wire/layout.h"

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

/* A damaged policy keeps nobody from their work. Without it, a mount point looks like a new folder.
 */
int projects_open(const struct sandbox *sandbox, struct project *project, struct error *err)
{
	auto_policy struct policy *policy = NULL;
	json_auto_t *record = NULL;

	if (sandbox_read_record(sandbox, &record, err) < 0 ||
	    (sandbox_read_policy(sandbox, &policy, err) < 0 && err->code != SANDBOX_DAMAGED))
		return -1;
	if (*json_text(record, "project") != '/')
		return fail(err, 0, "the record of '%s' names no project", sandbox->name);
	if (policy) {
		add_mount_points(&policy->read, &project->mount_points);
		add_mount_points(&policy->write, &project->mount_points);
		secret_sources_list(policy, &project->secret_sources);
		for (size_t i = 0; i < policy->hide.count; i++)
			strings_add(&project->hidden, policy->hide.items[i].resolved);
		project->disk_limit = policy->limits.disk;
	}
	return project_open(sandbox->folder, json_text(record, "project"), project, err);
}
