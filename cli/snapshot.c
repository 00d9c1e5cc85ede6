/* snapshot, restore and fork. */
#include "cli/command.h"
#include "cli/copy_progress.h"
#include "cli/output.h"
#include "cli/report.h"
#include "runtime/api/snapshots.h"

/* NAME and one more word, which is `wanted` unless that is NULL. */
static int take_two(struct arguments *arguments, struct session *session, const char *wanted,
		    const char **ret_word, struct error *err)
{
	const char *name;

	if (command_take_name(arguments, &name, err) < 0)
		return MISUSED;
	if (!(*ret_word = arguments_take(arguments)) && wanted)
		return misuse(err, "give %s", wanted);
	return command_check_end(arguments, err) < 0 ? MISUSED : session_open(session, name, err);
}

static int take(struct arguments *arguments, struct session *session, struct error *err)
{
	auto_arena struct arena arena = { 0 };
	struct snapshot snapshot;
	const char *tag;
	int result = take_two(arguments, session, NULL, &tag, err);

	if (result < 0)
		return result;

	struct progress_line shown = progress_line_begin_aside();
	result = snapshots_take(session, tag, &shown.progress, &arena, &snapshot, err);
	progress_line_wipe();
	if (result == 0 && arguments->json)
		output_json(record_write(snapshot_members, &snapshot, NULL));
	else if (result == 0)
		output_line("%s", snapshot.tag);
	return result;
}

const struct subcommand snapshot_command = {
	.name = "snapshot",
	.usage = "NAME [TAG]",
	.summary = "Keep a copy of a sandbox's files as they are now",
	.details = "It holds /workspace, the home, and what was changed of an image: not /tmp, "
		   "mounts or\n"
		   "processes. The sandbox stands still meanwhile. Prints the tag. See also "
		   "'snapshot list'\nand 'snapshot delete'.",
	.examples = "cordon snapshot work before-upgrade",
	.options = TAKES(NAME),
	.run = take,
};

static int list(struct arguments *arguments, struct session *session, struct error *err)
{
	auto_arena struct arena arena = { 0 };
	struct snapshots all = { 0 };
	json_auto_t *rows = must(json_array());
	int result = command_find_sandbox(arguments, session, err);

	if (result < 0 || (result = snapshots_list(session, &arena, &all, err)) < 0)
		return result;
	for (const struct snapshot *one = all.items; one < all.items + all.count; one++)
		json_array_append_new(
			rows, *one->created ?
				      record_write(snapshot_members, one, NULL) :
				      json_pack("{s:o}", "tag", json_from_span(span_of(one->tag))));
	output_rows("snapshots", rows, "tag created files bytes", arguments->json);
	return 0;
}

const struct subcommand snapshot_list_command = {
	.name = "snapshot list",
	.usage = "[NAME] [--json]",
	.summary = "List a sandbox's snapshots",
	.examples = "cordon snapshot list work",
	.options = TAKES(NAME),
	.run = list,
};

static int erase(struct arguments *arguments, struct session *session, struct error *err)
{
	const char *tag;
	int result = take_two(arguments, session, "the snapshot's tag", &tag, err);

	if (result == 0)
		result = snapshots_delete(session, tag, err);
	if (result == 0 && arguments->json)
		output_json(must(json_pack("{s:[s]}", "deleted", tag)));
	return result;
}

const struct subcommand snapshot_delete_command = {
	.name = "snapshot delete",
	.usage = "NAME TAG",
	.summary = "Remove a snapshot",
	.examples = "cordon snapshot delete work before-upgrade",
	.options = TAKES(NAME),
	.run = erase,
};

static int restore(struct arguments *arguments, struct session *session, struct error *err)
{
	const char *tag;
	int result = take_two(arguments, session, "the snapshot's tag", &tag, err);

	if (result < 0)
		return result;

	struct progress_line shown = progress_line_begin_aside();
	result = snapshots_restore(session, tag, option_value(arguments, OPTION_DISCARD),
				   &shown.progress, err);
	progress_line_wipe();
	if (result == 0 && arguments->json && report_one(session, true, err) < 0)
		return fail_within(err, "'%s' is restored, but cannot be described",
				   session_name(session));
	return result;
}

const struct subcommand restore_command = {
	.name = "restore",
	.usage = "NAME TAG",
	.summary = "Put a sandbox's files back as they were in a snapshot",
	.details = "Its processes are ended, and its present files are gone, but for a project's "
		   "unapplied\n"
		   "work, which is saved. The snapshot stays.",
	.examples = "cordon restore work before-upgrade",
	.options = TAKES(NAME) | TAKES(DISCARD),
	.run = restore,
};

static int fork_sandbox(struct arguments *arguments, struct session *session, struct error *err)
{
	auto_session struct session *fork = NULL;
	const char *name;
	int result = take_two(arguments, session, NULL, &name, err);

	if (result < 0)
		return result;
	if (name && sandbox_check_name(name, err) < 0)
		return MISUSED;

	struct progress_line shown = progress_line_begin_aside();
	result = snapshots_fork(session, &(struct fork_request){ name }, &shown.progress, &fork,
				err);
	progress_line_wipe();
	if (result < 0)
		return FAILED;
	if (arguments->json)
		return report_one(fork, true, err);
	output_line("%s", session_name(fork));
	return 0;
}

const struct subcommand fork_command = {
	.name = "fork",
	.usage = "NAME [NEW]",
	.summary = "Make a new sandbox with the policy and files of another",
	.details = "It shares the image, mounts and project of the first, and has none of its "
		   "processes or\nsnapshots. Prints its name.",
	.examples = "cordon fork work attempt-2",
	.options = TAKES(NAME),
	.run = fork_sandbox,
};
