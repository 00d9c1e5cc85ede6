/* diff, apply, pull and fetch. */
#include <errno.h>

#include "cli/command.h"
#include "cli/output.h"
#include "cli/report.h"
#include "runtime/api/fetch.h"
#include "runtime/api/pull.h"
#include "runtime/api/review.h"
#include "runtime/lib/base/record.h"
#include "runtime/lib/files/pump.h"

static int take_paths(struct arguments *arguments, struct session *session, const char *name,
		      struct strings *paths, struct error *err)
{
	for (const char *word; (word = arguments_take(arguments));)
		strings_add(paths, word);
	return session_find(session, name, err);
}

static void print_changes(const struct changed_paths *list, const char *label,
			  const char *before_reason)
{
	for (const struct changed_path *one = list->items; one < list->items + list->count; one++)
		if (one->reason)
			output_line("%-9s %s%s%s)", label ? label : one->change, one->path,
				    before_reason, one->reason);
		else
			output_line("%-9s %s%s", one->change, one->path,
				    one->merged ? "  (merged)" : "");
}

static void put_changes(json_t *object, const char *key, const struct changed_paths *list)
{
	static const struct member members[] = {
		MEMBER(struct changed_path, TEXT, path),
		MEMBER(struct changed_path, TEXT, change),
		OPTIONAL_MEMBER(struct changed_path, TEXT, reason),
		OPTIONAL_MEMBER(struct changed_path, FLAG, merged),
		{ 0 },
	};
	json_t *array = json_member_array(object, key);

	for (size_t i = 0; i < list->count; i++)
		json_array_append_new(array, record_write(members, &list->items[i], NULL));
}

static const struct member common_members[] = {
	MEMBER(struct project_report, TEXT, project),
	MEMBER(struct project_report, NUMBER, ignored),
	OPTIONAL_MEMBER(struct project_report, TEXT, first_ignored),
	{ 0 },
};

static json_t *diff_json(const struct project_report *report)
{
	static const struct member members[] = {
		MEMBER(struct project_report, FLAG, interrupted),
		OPTIONAL_MEMBER(struct project_report, FLAG, pull_interrupted),
		MEMBER(struct project_report, TEXTS, unfetched),
		OPTIONAL_MEMBER(struct project_report, TEXTS, unfetchable),
		{ 0 },
	};
	json_t *object = record_write(common_members, report, NULL);

	put_changes(object, "changes", &report->changes);
	if (report->not_in_patch.count > 0)
		put_changes(object, "not_in_patch", &report->not_in_patch);
	return record_write(members, report, object);
}

static void mention_ignored(const struct project_report *report)
{
	if (report->ignored > 0)
		output_message(
			"left out what git ignores (%u, such as '%s'); --ignored includes that",
			(unsigned)report->ignored, report->first_ignored);
}

static void mention_unfetched(const struct project_report *report, const char *name)
{
	auto_free char *branches = output_words(&report->unfetched),
		       *others = output_words(&report->unfetchable);

	if (*branches)
		output_message("there are commits that your repository lacks, on %s; 'cordon fetch "
			       "%s' brings them",
			       branches, name);
	if (*others)
		output_message("your repository also lacks %s, which no fetch brings; that is "
			       "saved when the sandbox is deleted",
			       others);
}

static void mention_patch(const struct project_report *report)
{
	for (size_t i = 0; i < report->not_in_patch.count; i++)
		output_message("a patch cannot hold '%s'", report->not_in_patch.items[i].path);
	for (size_t i = 0; i < report->changes.count; i++)
		if (report->changes.items[i].reason)
			output_message("look closely at '%s': %s", report->changes.items[i].path,
				       report->changes.items[i].reason);
}

static int diff(struct arguments *arguments, struct session *session, struct error *err)
{
	auto_strings struct strings paths = { 0 };
	struct choosing choosing = { &paths, option_value(arguments, OPTION_IGNORED) };
	bool patches = option_value(arguments, OPTION_PATCH);
	cleanup_with(printer_finish) struct printer printer = { stdout };
	auto_buffer struct buffer patch = { 0 };
	program_reader *take = arguments->json ? capture_whole : printer_take;
	void *context = arguments->json ? (void *)&patch : &printer;
	auto_project_report struct project_report report = { 0 };
	const char *name;
	int named = command_take_name_or_last(arguments, session, &name, err);

	if (named < 0)
		return named;
	if (take_paths(arguments, session, name, &paths, err) < 0)
		return FAILED;
	if (review_diff(session, &choosing, patches ? take : NULL, context, &report, err) < 0)
		return err->code == EFBIG ?
			       fail_advising(err, "--json holds 16 MiB; go without it") :
			       FAILED;
	if (arguments->json) {
		json_t *object = diff_json(&report);

		if (patches)
			json_put_bytes(object, "patch", buffer_span(&patch));
		output_json(object);
		return 0;
	}
	if (patches)
		mention_patch(&report);
	else
		print_changes(&report.changes, NULL, "  (held back: ");
	mention_ignored(&report);
	mention_unfetched(&report, session_name(session));
	if (report.interrupted)
		output_message(
			"an apply was interrupted; run it again, or 'cordon apply %s --undo'",
			session_name(session));
	if (report.pull_interrupted)
		output_message("a pull was interrupted, so some of these changes may be the "
			       "host's; 'cordon pull %s' finishes it",
			       session_name(session));
	return 0;
}

const struct subcommand diff_command = {
	.name = "diff",
	.usage = "[NAME [PATH...]] [--patch]",
	.summary = "List what a sandbox has changed of its project",
	.details = "Changes count from 'create --project', or from the last apply or pull. It does "
		   "not\n"
		   "resume the sandbox, so pause that first to be sure that what you apply is what "
		   "you have read.",
	.examples = "cordon diff work\ncordon diff work src --patch | less",
	.options = TAKES(NAME) | TAKES(PATCH) | TAKES(IGNORED),
	.run = diff,
};

static bool has_conflict(const struct changed_paths *refused)
{
	for (size_t i = 0; i < refused->count; i++)
		if (refused->items[i].is_conflict)
			return true;
	return false;
}

static bool has_merge(const struct changed_paths *applied)
{
	for (size_t i = 0; i < applied->count; i++)
		if (applied->items[i].merged)
			return true;
	return false;
}

static int apply(struct arguments *arguments, struct session *session, struct error *err)
{
	auto_strings struct strings paths = { 0 };
	struct choosing choosing = { &paths, option_value(arguments, OPTION_IGNORED) };
	bool undoes = option_value(arguments, OPTION_UNDO);
	auto_project_report struct project_report report = { 0 };
	const char *name;

	if (command_take_name(arguments, &name, err) < 0)
		return MISUSED;
	if (take_paths(arguments, session, name, &paths, err) < 0)
		return FAILED;
	if (undoes && (paths.count > 0 || choosing.with_ignored))
		return misuse(err, "--undo takes back a whole apply; give it no paths");
	if (review_apply(session, undoes ? NULL : &choosing, option_value(arguments, OPTION_FORCE),
			 &report, err) < 0)
		return FAILED;

	int result = report.refused.count > 0;
	if (arguments->json) {
		json_t *object = record_write(common_members, &report, NULL);

		put_changes(object, "applied", &report.applied);
		put_changes(object, "held", &report.held);
		put_changes(object, "refused", &report.refused);
		report_add_saved(session, object);
		output_json(object);
		return result;
	}
	print_changes(&report.applied, NULL, "");
	print_changes(&report.held, "held", "  (");
	print_changes(&report.refused, "refused", "  (");
	if (has_conflict(&report.refused) && !undoes)
		output_message("what was refused is as it was; replace the host's changes with "
			       "--force, or the sandbox's with 'cordon pull %s --force PATH'",
			       session_name(session));
	else if (report.refused.count > 0)
		output_message("what was refused is as it was; fix the cause and try again%s",
			       has_conflict(&report.refused) ?
				       ", or replace the host's changes with --force" :
				       "");
	else if (report.applied.count + report.held.count == 0)
		output_message("there is nothing to apply");
	if (has_merge(&report.applied))
		output_message("the sandbox lacks your lines of what was merged; 'cordon pull %s' "
			       "brings them",
			       session_name(session));
	if (report.held.count > 0)
		output_message("read what is held back with 'cordon diff %s --patch', and name its "
			       "path to apply it, unless it is Cordon's own",
			       session_name(session));
	mention_ignored(&report);
	return result;
}

const struct subcommand apply_command = {
	.name = "apply",
	.usage = "NAME ([PATH...] | --undo)",
	.summary = "Write a sandbox's changes back to its project on the host",
	.details = "A file that has changed on the host too is merged, or else refused, and the "
		   "exit code is\n"
		   "then 1. One that the host would run by itself, such as a git hook, is held "
		   "back unless you\n"
		   "name it.",
	.examples = "cordon apply work\ncordon apply work src README.md\ncordon apply work --undo",
	.options = TAKES(NAME) | TAKES(IGNORED) | TAKES(FORCE) | TAKES(UNDO),
	.run = apply,
};

static json_t *pull_json(const struct project_report *report)
{
	static const struct member members[] = {
		MEMBER(struct pulled_commits, TEXT, result),
		OPTIONAL_MEMBER(struct pulled_commits, TEXT, branch),
		OPTIONAL_MEMBER(struct pulled_commits, TEXT, reason),
		{ 0 },
	};
	json_t *object = record_write(common_members, report, NULL);

	put_changes(object, "pulled", &report->applied);
	put_changes(object, "refused", &report->refused);
	json_object_set_new(object, "commits", record_write(members, &report->commits, NULL));
	return object;
}

/* Returns whether there was anything to say. */
static bool mention_commits(const struct pulled_commits *commits)
{
	if (commits->reason && commits->branch)
		output_message("the sandbox's '%s' is left as it was: %s", commits->branch,
			       commits->reason);
	else if (commits->reason)
		output_message("the host's commits were not pulled: %s", commits->reason);
	else if (commits->branch && strcmp(commits->result, "current") != 0)
		output_message("%s the sandbox's '%s' %s host/HEAD", commits->result,
			       commits->branch,
			       strcmp(commits->result, "merged") == 0 ? "with" : "to");
	else
		return false;
	return true;
}

static void print_pull(const struct project_report *report, const char *name)
{
	print_changes(&report->applied, NULL, "");
	print_changes(&report->refused, "refused", "  (");
	if (has_conflict(&report->refused))
		output_message(
			"what was refused is as it was; save and replace the sandbox's changes "
			"with --force, or replace the host's with 'cordon apply %s --force PATH'",
			name);
	else if (report->refused.count > 0)
		output_message("what was refused is as it was; fix the cause and try again");
	if (has_merge(&report->applied))
		output_message("the host lacks the sandbox's lines of what was merged; 'cordon "
			       "apply %s' brings them",
			       name);
	if (!mention_commits(&report->commits) &&
	    report->applied.count + report->refused.count == 0)
		output_message("there is nothing to pull");
	mention_ignored(report);
}

static int pull(struct arguments *arguments, struct session *session, struct error *err)
{
	auto_strings struct strings paths = { 0 };
	struct choosing choosing = { &paths, option_value(arguments, OPTION_IGNORED) };
	auto_project_report struct project_report report = { 0 };
	const char *name;

	if (command_take_name(arguments, &name, err) < 0)
		return MISUSED;
	if (take_paths(arguments, session, name, &paths, err) < 0 ||
	    pull_project(session, &choosing, option_value(arguments, OPTION_FORCE), &report, err) <
		    0)
		return FAILED;

	bool has_failed = strcmp(report.commits.result, "failed") == 0;
	if (arguments->json) {
		json_t *object = pull_json(&report);

		report_add_saved(session, object);
		output_json(object);
	} else {
		print_pull(&report, session_name(session));
	}
	return report.refused.count > 0 || has_failed;
}

const struct subcommand pull_command = {
	.name = "pull",
	.usage = "NAME [PATH...]",
	.summary = "Bring the host's edits and commits into a project's sandbox",
	.details = "A file that has changed in the sandbox too is merged, or else refused, and the "
		   "exit code\n"
		   "is then 1. Your branches arrive as host/BRANCH, and the sandbox's own is "
		   "brought up to yours.",
	.examples = "cordon pull work\ncordon pull work .env\ncordon pull work --force src/main.c",
	.options = TAKES(NAME) | TAKES(IGNORED) | TAKES(FORCE),
	.run = pull,
};

static int fetch(struct arguments *arguments, struct session *session, struct error *err)
{
	cleanup_with(printer_finish) struct printer printer = { stderr };
	const char *name;

	if (command_take_name(arguments, &name, err) < 0 || command_check_end(arguments, err) < 0)
		return MISUSED;
	if (session_find(session, name, err) < 0)
		return FAILED;
	if (fetch_commits(session, printer_take, &printer, err) < 0)
		return FAILED;
	if (arguments->json)
		output_json_member("fetched", json_sprintf("cordon/%s", session_name(session)));
	return 0;
}

const struct subcommand fetch_command = {
	.name = "fetch",
	.usage = "NAME",
	.summary = "Fetch the commits made in a sandbox into its project's repository",
	.details = "Its HEAD becomes cordon/NAME, and each branch cordon/NAME/BRANCH. No file or "
		   "branch of\nyours changes.",
	.examples = "cordon fetch work && git log -p ..cordon/work",
	.options = TAKES(NAME),
	.run = fetch,
};
