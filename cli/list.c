#include "cli/output.h"
#include "cli/report.h"

static int run(struct arguments *arguments, struct session *session, struct error *err)
{
	json_auto_t *sandboxes = NULL;

	if (command_check_end(arguments, err) < 0)
		return MISUSED;
	if (report_all(session, &sandboxes, err) < 0)
		return FAILED;
	output_rows("sandboxes", sandboxes, "name status profile agent created", arguments->json);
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
