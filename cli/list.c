#include "cli/output.h"
#include "cli/report.h"

static int run(struct arguments *arguments, struct session *session, struct error *err)
{
	json_auto_t *sandboxes = NULL;
	const json_t *sandbox;
	size_t index;

	if (command_check_end(arguments, err) < 0)
		return MISUSED;
	if (report_all(session, &sandboxes, err) < 0)
		return FAILED;
	if (arguments->json) {
		output_json_member("sandboxes", take_pointer(&sandboxes));
		return 0;
	}

	struct table table = table_new("NAME STATUS PROFILE AGENT CREATED");
	json_array_foreach(sandboxes, index, sandbox) {
		const char *created = json_text(sandbox, "created");

		table_add(&table, "%s", json_text(sandbox, "name"));
		table_add(&table, "%s", json_text(sandbox, "status"));
		table_add(&table, "%s", json_text(sandbox, "profile"));
		table_add(&table, "%s", json_text(sandbox, "agent"));
		table_add(&table, "%.19s%s", created, *created ? "Z" : "");
	}
	table_print(&table);
	return 0;
}

const struct command list_command = {
	.name = "list",
	.usage = "[--json]",
	.summary = "List the sandboxes",
	.details = "The four standing ones are always there; 'ready' means that the first use will "
		   "make it.",
	.examples = "cordon list\ncordon sandbox list --json",
	.run = run,
};
