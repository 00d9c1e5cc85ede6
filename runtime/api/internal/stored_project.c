#include "runtime/api/internal/stored_project.h"

#include "runtime/api/internal/secret_source.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/wire/layout.h"

void stored_project_mount_points(const struct policy *policy, struct strings *points)
{
	const struct entries *const grants[] = { &policy->read, &policy->write };

	for (size_t kind = 0; kind < COUNT(grants); kind++)
		for (size_t i = 0; i < grants[kind]->count; i++) {
			const char *at = grants[kind]->items[i].inside;

			if (at && path_within(at, SANDBOX_WORKSPACE))
				strings_add(points, at + smaller(strlen(at),
								 strlen(SANDBOX_WORKSPACE "/")));
		}
}

int stored_project_path(const struct sandbox *sandbox, char **ret_path, struct error *err)
{
	auto_sandbox_record struct sandbox_record record = { 0 };

	if (sandbox_record_read(sandbox, &record, err) < 0)
		return -1;
	if (!*record.project)
		return fail(
			err, ERR_INVALID,
			"'%s' has no project; make a sandbox with 'cordon create --project DIR'",
			sandbox->name);
	*ret_path = xstrdup(record.project);
	return 0;
}

int stored_project_open(const struct sandbox *sandbox, struct project *project, struct error *err)
{
	auto_sandbox_record struct sandbox_record record = { 0 };
	auto_policy struct policy *policy = NULL;

	if (sandbox_record_read(sandbox, &record, err) < 0 ||
	    (sandbox_read_policy(sandbox, &policy, err) < 0 && err->code != SANDBOX_DAMAGED))
		return -1;
	if (*record.project != '/')
		return fail(err, ERR_INTERNAL, "the record of '%s' names no project",
			    sandbox->name);
	project->lacks_policy = !policy;
	if (policy) {
		stored_project_mount_points(policy, &project->mount_points);
		secret_sources_list(policy, &project->secret_sources);
		if (policy->audit.to.count > 0 && *policy->audit.to.items[0].resolved == '/')
			project->audit = xstrdup(policy->audit.to.items[0].resolved);
		for (size_t i = 0; i < policy->hide.count; i++)
			strings_add(&project->hidden, policy->hide.items[i].resolved);
		project->disk_limit = policy->limits.disk;
	}
	return project_open(sandbox->folder, record.project, project, err);
}
