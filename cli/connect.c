#include "cli/execute.h"

static int run(struct arguments *arguments, struct session *session, struct error *err)
{
	auto_exec_request struct exec_request request = { 0 };
	const char *name;
	int named = command_take_only_name(arguments, session, &name, err);

	if (named < 0)
		return named;
	if (execute_prepare_login(arguments, &request, err) < 0)
		return MISUSED;
	if (command_use(session, name, err) < 0)
		return FAILED;
	return execute(arguments, session, &request, err);
}

const struct subcommand connect_command = {
	.name = "connect",
	.usage = "[NAME] [OPTIONS]",
	.summary = "Open a login shell in a sandbox",
	.details = "It has no timeout unless you give one. Away from a terminal, the shell reads "
		   "commands\n"
		   "from standard input.",
	.examples = "cordon connect debug-sandbox\n"
		    "cordon connect -n coder-sandbox --workdir project",
	.options = TAKES(NAME) | EXEC_OPTIONS,
	.exits_as_it = true,
	.run = run,
};
