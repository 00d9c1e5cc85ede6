#include "cli/command.h"
#include "cli/output.h"
#include "policy/learn.h"
#include "runtime/api/logs.h"

static int run(struct arguments *arguments, struct session *session, struct error *err)
{
	int found = command_find_sandbox(arguments, session, err);
	json_auto_t *seen = must(json_object());
	auto_buffer struct buffer rules = { 0 };
	auto_log_reader struct log_reader *reader = NULL;
	auto_journal_record struct journal_record record = { 0 };

	if (found < 0)
		return found;
	if (logs_open(session, LOG_EVERYTHING, &reader, err) < 0)
		return FAILED;
	while ((found = logs_next(reader, &record, err)) > 0)
		learn_record(seen, record.object);
	if (found < 0)
		return FAILED;
	learn_render(&rules, seen);
	if (arguments->json)
		output_json_member("policy", json_from_span(buffer_span(&rules)));
	else if (buffer_length(&rules) == 0)
		output_message("'%s' has attempted no connection yet", session_name(session));
	else
		fputs(buffer_text(&rules), stdout);
	return 0;
}

const struct subcommand policy_learn_command = {
	.name = "policy learn",
	.usage = "[NAME]",
	.summary = "Print the narrowest rules that cover what a sandbox has attempted",
	.details = "Denied attempts are covered too, and the workload chose them all: read before "
		   "you apply.",
	.examples = "cordon policy learn api > learned.ini",
	.options = TAKES(NAME),
	.run = run,
};
