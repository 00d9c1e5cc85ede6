#include "cli/command.h"
#include "cli/output.h"
#include "policy/learn.h"
#include "runtime/api/describe.h"
#include "runtime/api/logs.h"

static int run(struct arguments *arguments, struct session *session, struct error *err)
{
	int found = command_find_sandbox(arguments, session, err);
	json_auto_t *seen = must(json_object());
	auto_buffer struct buffer rules = { 0 };
	auto_policy struct policy *policy = NULL;
	uint64_t lost = 0;
	auto_log_reader struct log_reader *reader = NULL;
	auto_journal_record struct journal_record record = { 0 };

	if (found < 0)
		return found;
	if (session_read_policy(session, &policy, err) < 0 ||
	    logs_open(session, LOG_EVERYTHING, &reader, err) < 0)
		return FAILED;
	while ((found = logs_next(reader, &record, err)) > 0) {
		lost += record.is_loss ? record.count : 0;
		if (!option_value(arguments, OPTION_ALLOWED) ||
		    strcmp(record.decision, "allow") == 0)
			learn_record(seen, record.object);
	}
	if (found < 0)
		return FAILED;

	struct learned learned = learn_render(&rules, seen, policy);
	if (learned.denied > 0)
		output_message("this also grants what was denied, in sections marked DENIED; "
			       "--allowed leaves those out");
	if (learned.left_out > 0)
		output_message("%zu sections are left out, since a policy holds 1 MiB",
			       learned.left_out);
	if (lost > 0)
		output_message("the journal has lost %zu records, so rules may be missing; 'keep' "
			       "under [audit] gives it more room",
			       (size_t)lost);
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
	.usage = "[NAME] [--allowed]",
	.summary = "Print the narrowest rules that cover what a sandbox has attempted",
	.details = "Denied attempts are covered too, in marked sections. The workload chose them "
		   "all:\n"
		   "read before you apply.",
	.examples = "cordon policy learn api > learned.ini",
	.options = TAKES(NAME) | TAKES(ALLOWED),
	.run = run,
};
