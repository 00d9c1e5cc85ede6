#include "cli/project_summary.h"

#include "cli/output.h"
#include "runtime/api/describe.h"
#include "runtime/api/review.h"

enum { CHANGES_SHOWN_MAX = 10 };

static void print_report(const struct project_report *report, const char *name)
{
	const struct changed_paths *changes = &report->changes;

	if (changes->count == 0) {
		output_message("'%s' has changed no file of %s", name, report->project);
	} else {
		output_message("'%s' has changed %zu %s of its copy of %s:", name, changes->count,
			       changes->count == 1 ? "file" : "files", report->project);
		for (size_t i = 0; i < smaller(changes->count, CHANGES_SHOWN_MAX); i++)
			output_message("  %-9s %s", changes->items[i].change,
				       changes->items[i].path);
		if (changes->count > CHANGES_SHOWN_MAX)
			output_message("  and %zu more", changes->count - CHANGES_SHOWN_MAX);
		output_message("read that with 'cordon diff %s --patch', and take it with 'cordon "
			       "apply %s'",
			       name, name);
	}
	if (report->unfetched.count > 0)
		output_message(
			"it has made commits; to have those %s, run 'cordon fetch %s' and merge "
			"cordon/%s",
			changes->count > 0 ? "instead" : "too", name, name);
}

void project_summary_print(struct session *session)
{
	auto_project_report struct project_report report = { 0 };
	auto_arena struct arena arena = { 0 };
	struct choosing all = { &(struct strings){ 0 } };
	struct sandbox_summary summary;
	struct error err;

	if (describe_summary(session, &arena, &summary, &err) < 0 || !*summary.project)
		return;
	if (review_diff(session, &all, NULL, NULL, &report, &err) < 0)
		output_message("cannot list what '%s' has changed: %s", summary.name, err.text);
	else
		print_report(&report, summary.name);
}
