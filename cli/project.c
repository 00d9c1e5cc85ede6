/* diff, apply and fetch. */
#include <errno.h>
#include <string.h>

#include "cli/command.h"
#include "cli/output.h"
#include "cli/report.h"
#include "runtime/api/fetch.h"
#include "runtime/api/review.h"
#include "runtime/host/project/apply.h"
#include "runtime/lib/files/pump.h"

static int take_paths(struct arguments *arguments, struct session *session, const char *name,
		      struct strings *paths, struct error *err)
{
	for (const char *word; (word = arguments_take(arguments));)
		strings_add(paths, word);
	return session_find(session, name, err);
}

/* Returns how many there were. */
static size_t print_changes(const json_t *report, const char *list, const char *label,
			    const char *before_reason)
{
	const json_t *items = json_object_get(report, list), *item;
	size_t index;

	json_array_foreach(items, index, item) {
		const char *reason = json_text(item, "reason");

		output_line("%-9s %s%s%s%s", label ? label : json_text(item, "change"),
			    json_text(item, "path"), *reason ? before_reason : "", reason,
			    *reason ? ")" : "");
	}
	return json_array_size(items);
}

static void mention_ignored(const json_t *report)
{
	if (json_number(report, "ignored") > 0)
		output_message(
			"left out what git ignores (%u, such as '%s'); --ignored includes that",
			(unsigned)json_number(report, "ignored"),
			json_text(report, "first_ignored"));
}

static void mention_unfetched(const json_t *report, const char *name)
{
	auto_free char *branches = output_command_line(json_object_get(report, "unfetched")),
		       *others = output_command_line(json_object_get(report, "unfetchable"));

	if (*branches)
		output_message("there are commits that your repository lacks, on %s; 'cordon fetch "
			       "%s' brings them",
			       branches, name);
	if (*others)
		output_message("your repository also lacks %s, which no fetch brings; that is "
			       "saved when the sandbox is deleted",
			       others);
}

static void mention_patch(const json_t *report)
{
	const json_t *item;
	size_t index;

	json_array_foreach(json_object_get(report, "not_in_patch"), index, item)
		output_message("a patch cannot hold '%s'", json_text(item, "path"));
	json_array_foreach(json_object_get(report, "changes"), index, item)
		if (*json_text(item, "reason"))
			output_message("look closely at '%s': %s", json_text(item, "path"),
				       json_text(item, "reason"));
}

static int diff(struct arguments *arguments, struct session *session, struct error *err)
{
	auto_strings struct strings paths = { 0 };
	struct choosing choosing = { &paths, option_value(arguments, OPTION_IGNORED) };
	bool patches = option_value(arguments, OPTION_PATCH);
	cleanup_with(printer_finish) struct printer printer = { stdout };
	auto_buffer struct buffer patch = { 0 };
	struct patch_reader kept = { capture_whole, &patch }, printed = { printer_take, &printer };
	json_auto_t *report = NULL;
	const char *name;
	int named = command_take_name_or_last(arguments, session, &name, err);

	if (named < 0)
		return named;
	if (take_paths(arguments, session, name, &paths, err) < 0)
		return FAILED;
	if (review_diff(session, &choosing,
			!patches        ? NULL :
			arguments->json ? &kept :
					  &printed,
			&report, err) < 0)
		return err->code == EFBIG ?
			       fail_advising(err, "--json holds 16 MiB; go without it") :
			       FAILED;
	if (arguments->json) {
		if (patches)
			json_put_bytes(report, "patch", buffer_span(&patch));
		output_json(take_pointer(&report));
		return 0;
	}
	if (patches)
		mention_patch(report);
	else
		print_changes(report, "changes", NULL, "  (held back: ");
	mention_ignored(report);
	mention_unfetched(report, session_name(session));
	if (json_is_true(json_object_get(report, "interrupted")))
		output_message(
			"an apply was interrupted; run it again, or 'cordon apply %s --undo'",
			session_name(session));
	return 0;
}

const struct subcommand diff_command = {
	.name = "diff",
	.usage = "[NAME [PATH...]] [--patch]",
	.summary = "List what a sandbox has changed of its project",
	.details = "Changes count from 'create --project', or from the last apply. It does not "
		   "resume the\n"
		   "sandbox, so pause that first to be sure that what you apply is what you have "
		   "read.",
	.examples = "cordon diff work\ncordon diff work src --patch | less",
	.options = TAKES(NAME) | TAKES(PATCH) | TAKES(IGNORED),
	.run = diff,
};

static bool has_conflict(const json_t *report)
{
	const json_t *item;
	size_t index;

	json_array_foreach(json_object_get(report, "refused"), index, item)
		if (strcmp(json_text(item, "reason"), CHANGED_THERE) == 0)
			return true;
	return false;
}

static int apply(struct arguments *arguments, struct session *session, struct error *err)
{
	auto_strings struct strings paths = { 0 };
	struct choosing choosing = { &paths, option_value(arguments, OPTION_IGNORED) };
	bool undoes = option_value(arguments, OPTION_UNDO);
	json_auto_t *report = NULL;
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

	int result = json_array_size(json_object_get(report, "refused")) > 0;
	if (arguments->json) {
		report_add_saved(session, report);
		output_json(take_pointer(&report));
		return result;
	}

	size_t applied = print_changes(report, "applied", NULL, ""),
	       held = print_changes(report, "held", "held", "  (");
	if (print_changes(report, "refused", "refused", "  (") > 0)
		output_message(
			"what was refused is as it was; mend the cause and try again%s",
			has_conflict(report) ? ", or replace the host's changes with --force" : "");
	else if (applied + held == 0)
		output_message("there is nothing to apply");
	if (held > 0)
		output_message("read what is held back with 'cordon diff %s --patch', and name its "
			       "path to apply it, unless it is Cordon's own",
			       session_name(session));
	mention_ignored(report);
	return result;
}

const struct subcommand apply_command = {
	.name = "apply",
	.usage = "NAME ([PATH...] | --undo)",
	.summary = "Write a sandbox's changes back to its project on the host",
	.details = "A file that has changed on the host too is refused, and the exit code is then "
		   "1. One that\n"
		   "the host would run by itself, such as a git hook, is held back unless you name "
		   "it.",
	.examples = "cordon apply work\ncordon apply work src README.md\ncordon apply work --undo",
	.options = TAKES(NAME) | TAKES(IGNORED) | TAKES(FORCE) | TAKES(UNDO),
	.run = apply,
};

static int fetch(struct arguments *arguments, struct session *session, struct error *err)
{
	cleanup_with(printer_finish) struct printer printer = { stderr };
	const char *name;

	if (command_take_name(arguments, &name, err) < 0 || command_check_end(arguments, err) < 0)
		return MISUSED;
	if (session_find(session, name, err) < 0)
		return FAILED;
	if (fetch_commits(session, &(struct patch_reader){ printer_take, &printer }, err) < 0)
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
