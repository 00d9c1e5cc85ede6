#include "runtime/api/usage.h"
#include "cli/command.h"
#include "cli/output.h"

#define FIGURES "commands running_ms cpu_ms peak_memory_bytes disk_bytes bytes_in bytes_out"

static int run(struct arguments *arguments, struct session *session, struct error *err)
{
	const char *by = option_value(arguments, OPTION_BY);
	struct usage_query query = { NULL, option_value(arguments, OPTION_OF_AGENT),
				     by && strcmp(by, "agent") == 0 };
	json_auto_t *rows = must(json_array());
	auto_arena struct arena arena = { 0 };
	struct usage_rows report = { 0 };

	if (by && !query.by_agent && strcmp(by, "sandbox") != 0)
		return misuse(err, "--by '%s' is not a way to add up; use sandbox or agent", by);
	if (command_take_optional_name(arguments, &query.name, err) < 0)
		return MISUSED;
	if (usage_report(session, &query, &arena, &report, err) < 0)
		return FAILED;
	for (size_t i = 0; i < report.count; i++)
		json_array_append_new(rows, usage_row_json(&report.items[i]));
	output_rows("usage", rows,
		    query.by_agent ? "agent sandboxes " FIGURES : "name status agent " FIGURES,
		    arguments->json);
	return 0;
}

const struct subcommand usage_command = {
	.name = "usage",
	.usage = "[NAME] [--by agent] [--agent LABEL]",
	.summary = "Show what sandboxes have used, deleted ones too",
	.details = "Running time leaves out pauses. Bytes are those through the egress proxy.",
	.examples = "cordon usage\ncordon usage --by agent --json",
	.options = TAKES(NAME) | TAKES(BY) | TAKES(OF_AGENT),
	.run = run,
};
