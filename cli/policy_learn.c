#include <stdio.h>

#include "cli/command.h"
#include "cli/output.h"
#include "policy/learn.h"
#include "runtime/api/internal/handle.h"
#include "runtime/host/store/journal.h"

static int run(struct arguments *arguments, struct session *session, struct error *err)
{
	int found = command_find_sandbox(arguments, session, err);
	json_auto_t *seen = must(json_object());
	auto_buffer struct buffer rules = { 0 };
	struct journal_reader reader;

	if (found < 0)
		return found;
	journal_reader_open(&reader, session->sandbox.folder);
	for (json_t *record; (record = journal_next(&reader)); json_decref(record))
		learn_record(seen, record);
	journal_reader_close(&reader);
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
