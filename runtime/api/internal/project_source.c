#include "runtime/api/internal/project_source.h"

#include <errno.h>

#include "runtime/api/copy.h"
#include "runtime/api/internal/stored_project.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/base/text.h"
#include "runtime/lib/isolate/namespaces.h"
#include "runtime/lib/wire/layout.h"

static int copy_in(void *context, int folder, struct error *err)
{
	struct project_source *source = context;

	return project_import(folder, source->path, source->cloner, &source->secrets, err);
}

int project_source_find(struct project_source *source, struct session *session, const char *folder,
			const struct policy *policy, struct source_advice advice, struct error *err)
{
	auto_free char *state = NULL;
	struct stat status;

	source->path = realpath(folder, NULL);
	if (!source->path || stat(source->path, &status) < 0)
		return fail(err, errno, "%s: cannot use '%s'", advice.option, folder);
	if (!S_ISDIR(status.st_mode))
		return fail(err, ERR_INVALID, "%s: '%s' is not a folder; %s", advice.option, folder,
			    advice.for_file);
	if (session_state_folder(session, &state, err) < 0)
		return -1;
	if (path_within(source->path, state))
		return fail(err, ERR_DENIED, "%s: '%s' is Cordon's own state; %s", advice.option,
			    folder, advice.for_state);

	const struct entry *hidden = entries_covering(&policy->hide, source->path);
	if (hidden)
		return fail(
			err, ERR_DENIED,
			"%s: '%s' is in '%s', which %s hides; hide less, or give another folder",
			advice.option, folder, hidden->value, hidden->origin);
	if (copy_find_avoided(session, &policy->hide, &source->avoided, err) < 0)
		return -1;
	entries_values(&policy->exclude, &source->excluded);
	ignored_secrets_open(&source->secrets, source->path, policy->excludes_secrets.value);
	source->cloner.owner = identity_choose();
	source->cloner.excluded = &source->excluded;
	source->cloner.avoided = &source->avoided;
	return 0;
}

int project_source_prepare(struct session *session, const char *folder,
			   struct project_source *source, struct sandbox_spec *spec,
			   struct error *err)
{
	static const struct source_advice advice = { "--project", "bring a file in with --upload",
						     "use 'cordon fork'" };
	auto_strings struct strings mount_points = { 0 };

	if (project_source_find(source, session, folder, spec->policy, advice, err) < 0)
		return -1;
	if (!utf8_valid(span_of(source->path)))
		return fail(err, ERR_INVALID,
			    "--project: '%s' leads to a path that is not UTF-8; rename that",
			    folder);
	stored_project_mount_points(spec->policy, &mount_points);
	if (strings_contain(&mount_points, ""))
		return fail(err, ERR_INVALID,
			    "a mount at " SANDBOX_WORKSPACE
			    " would hide the project; give it another DEST");
	spec->project = source->path;
	spec->fill = copy_in;
	spec->context = source;
	return 0;
}

void project_source_mention_secrets(const struct session *session, struct project_source *source)
{
	enum { NAMED_MAX = 3 };
	struct strings *found = &source->secrets.found;
	auto_buffer struct buffer names = { 0 };

	if (found->count == 0)
		return;
	strings_sort(found);
	for (size_t i = 0; i < smaller(found->count, NAMED_MAX); i++)
		buffer_printf(&names, "%s%s", i ? ", " : "", found->items[i]);
	if (found->count > NAMED_MAX)
		buffer_printf(&names, " and %zu more", found->count - NAMED_MAX);
	if (source->secrets.excludes)
		session_notify(session,
			       "left out git-ignored secrets (%s); 'ignored_secrets = copy' under "
			       "[filesystem] takes them too",
			       buffer_text(&names));
	else
		session_notify(session,
			       "copied in git-ignored files that look like secrets (%s); "
			       "'ignored_secrets = exclude' under [filesystem] leaves them out",
			       buffer_text(&names));
}

void project_source_free(struct project_source *source)
{
	ignored_secrets_close(&source->secrets);
	free(source->path);
	strings_free(&source->excluded);
	avoided_free(&source->avoided);
}
