#include "cli/command.h"
#include "cli/output.h"
#include "runtime/api/describe.h"
#include "runtime/lib/base/text.h"

static int run(struct arguments *arguments, struct session *session, struct error *err)
{
	int found = command_find_sandbox(arguments, session, err);
	auto_arena struct arena arena = { 0 };
	struct sandbox_processes processes = { 0 };

	if (found < 0)
		return found;
	if (describe_processes(session, &arena, &processes, err) < 0)
		return FAILED;
	if (arguments->json) {
		json_t *rows = must(json_array());

		for (size_t i = 0; i < processes.count; i++)
			json_array_append_new(rows, process_json(&processes.items[i]));
		output_json_member("processes", rows);
		return 0;
	}

	struct table table = table_new("PID PARENT STATE MEMORY COMMAND");
	for (size_t i = 0; i < processes.count; i++) {
		const struct sandbox_process *process = &processes.items[i];
		auto_buffer struct buffer line = { 0 };

		text_quote_all(&line, &process->argv);
		table_add(&table, "%u", (unsigned)process->pid);
		table_add(&table, "%u", (unsigned)process->ppid);
		table_add(&table, "%s", process->state);
		table_add(&table, "%s", size_text(process->rss_kib * 1024).text);
		table_add(&table, "%.500s", buffer_text(&line));
	}
	table_print(&table);
	return 0;
}

const struct subcommand ps_command = {
	.name = "ps",
	.usage = "[NAME] [--json]",
	.summary = "List the processes in a sandbox",
	.examples = "cordon ps coder-sandbox",
	.options = TAKES(NAME),
	.run = run,
};
