#include "cli/report.h"

static int run(struct arguments *arguments, struct session *session, struct error *err)
{
	int found = command_find_sandbox(arguments, session, err);

	return found < 0 ? found : report_one(session, arguments->json, err);
}

const struct command get_command = {
	.name = "get",
	.usage = "NAME [--json]",
	.summary = "Show a sandbox, and what is really enforced on it",
	.examples = "cordon get coder-sandbox",
	.options = TAKES(NAME),
	.run = run,
};
