#include "cli/command.h"
#include "cli/output.h"
#include "runtime/api/describe.h"
#include "runtime/lib/base/text.h"

static int run(struct arguments *arguments, struct session *session, struct error *err)
{
	int found = command_find_sandbox(arguments, session, err);
	json_auto_t *processes = NULL;
	const json_t *process;
	size_t index;

	if (found < 0)
		return found;
	if (describe_processes(session, &processes, err) < 0)
		return FAILED;
	if (arguments->json) {
		output_json_member("processes", take_pointer(&processes));
		return 0;
	}

	struct table table = table_new("PID PARENT STATE MEMORY COMMAND");
	json_array_foreach(processes, index, process) {
		auto_free char *line = output_command_line(json_object_get(process, "argv"));

		table_add(&table, "%u", (unsigned)json_number(process, "pid"));
		table_add(&table, "%u", (unsigned)json_number(process, "ppid"));
		table_add(&table, "%s", json_text(process, "state"));
		table_add(&table, "%s", size_text(json_number(process, "rss_kib") * 1024).text);
		table_add(&table, "%.500s", line);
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
