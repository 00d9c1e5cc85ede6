#include "cli/report.h"
#include "runtime/api/sandboxes.h"

static int run(struct arguments *arguments, struct session *session, struct error *err)
{
	auto_policy struct policy *policy = NULL;
	int found = command_find_sandbox(arguments, session, err);

	if (found < 0)
		return found;
	if (!option_value(arguments, OPTION_POLICY_ONLY))
		return report_one(session, arguments->json, err);
	if (session_read_policy(session, &policy, err) < 0)
		return FAILED;
	report_policy(policy, arguments->json);
	return 0;
}

const struct subcommand get_command = {
	.name = "get",
	.usage = "[NAME] [--policy-only] [--json]",
	.summary = "Show a sandbox, and what is really enforced on it",
	.examples = "cordon get coder-sandbox",
	.options = TAKES(NAME) | TAKES(POLICY_ONLY),
	.run = run,
};
