/* start, stop, pause, resume and delete. */
#include <errno.h>

#include "cli/output.h"
#include "cli/report.h"
#include "runtime/api/sandboxes.h"

static int start(struct arguments *arguments, struct session *session, struct error *err)
{
	const char *name;
	int named = command_take_only_name(arguments, session, &name, err);

	if (named < 0)
		return named;
	if (command_use(session, name, err) < 0 || session_resume(session, err) < 0)
		return FAILED;
	return arguments->json ? report_one(session, true, err) : 0;
}

const struct subcommand start_command = {
	.name = "start",
	.usage = "[NAME]",
	.summary = "Start a stopped sandbox",
	.details = "exec, connect and the file commands do this by themselves.",
	.examples = "cordon start coder-sandbox",
	.options = TAKES(NAME),
	.run = start,
};

static int stop(struct arguments *arguments, struct session *session, struct error *err)
{
	int found = command_find_sandbox(arguments, session, err);

	if (found < 0)
		return found;
	if (session_stop(session, err) < 0)
		return FAILED;
	return arguments->json && !session_is_throwaway(session) ? report_one(session, true, err) :
								   0;
}

const struct subcommand stop_command = {
	.name = "stop",
	.usage = "[NAME]",
	.summary = "Kill a sandbox's processes, and keep its files",
	.details = "/workspace and the home stay; /tmp does not.",
	.examples = "cordon stop coder-sandbox",
	.options = TAKES(NAME),
	.run = stop,
};

static int pause_sandbox(struct arguments *arguments, struct session *session, struct error *err)
{
	int result = command_find_sandbox(arguments, session, err);

	if (result == 0)
		result = session_pause(session, err);
	if (result < 0)
		return result;
	if (arguments->json)
		return report_one(session, true, err);
	if (result == 0)
		output_message("'%s' is not running, so it has nothing to pause",
			       session_name(session));
	return 0;
}

const struct subcommand pause_command = {
	.name = "pause",
	.usage = "[NAME]",
	.summary = "Make a sandbox stand still, with every process and its memory",
	.details = "The next command in it resumes it. It is refused while someone waits for a "
		   "command.",
	.examples = "cordon pause coder-sandbox",
	.options = TAKES(NAME),
	.run = pause_sandbox,
};

const struct subcommand resume_command = {
	.name = "resume",
	.usage = "[NAME]",
	.summary = "Let a paused sandbox go on",
	.details = "exec, connect and the file commands do this by themselves.",
	.examples = "cordon resume coder-sandbox",
	.options = TAKES(NAME),
	.run = start,
};

static int read_names(struct arguments *arguments, struct session *session, struct strings *names,
		      struct error *err)
{
	bool all = option_value(arguments, OPTION_ALL);

	if (option_value(arguments, OPTION_NAME))
		strings_add(names, option_value(arguments, OPTION_NAME));
	for (const char *word; (word = arguments_take(arguments));)
		strings_add(names, word);
	if (all == (names->count > 0))
		return misuse(err, "give either names or --all");
	return all ? session_list(session, names, err) : 0;
}

static int erase(struct arguments *arguments, struct session *session, struct error *err)
{
	auto_strings struct strings names = { 0 }, deleted = { 0 };
	bool discards = option_value(arguments, OPTION_DISCARD);
	int result = read_names(arguments, session, &names, err);

	for (size_t i = 0; result >= 0 && i < names.count; i++) {
		if (session_find(session, names.items[i], err) == 0 &&
		    (discards ? session_discard : session_delete)(session, err) == 0) {
			if (session_is_made(session))
				strings_add(&deleted, names.items[i]);
		} else if (err->code != ENOENT || !option_value(arguments, OPTION_ALL)) {
			output_message("%s", err->text);
			result = 1;
		}
	}
	if (result >= 0 && arguments->json) {
		json_t *report = must(json_pack("{s:o}", "deleted", json_from_strings(&deleted)));

		report_add_saved(session, report);
		output_json(report);
	}
	return result;
}

const struct subcommand delete_command = {
	.name = "delete",
	.usage = "(NAME... | --all)",
	.summary = "Stop sandboxes and remove them, with their files and journals",
	.details =
		"A project's unapplied changes and unfetched commits are saved, and you are told "
		"where. A\n"
		"standing sandbox is made afresh at its next use. 'kill' is another word for this.",
	.examples = "cordon delete api\ncordon delete --all",
	.options = TAKES(NAME) | TAKES(ALL) | TAKES(DISCARD),
	.run = erase,
};
