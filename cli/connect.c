#include "cli/execute.h"
#include "runtime/isolate/layout.h"

static int run(struct arguments *arguments, struct session *session, struct error *err)
{
	auto_exec_request struct exec_request request = { .job.by_shell = true, .timeout_ms = 0 };
	const char *name;

	strings_add(&request.job.argv, sandbox_shell());
	strings_add(&request.job.argv, "-l");
	if (command_take_name(arguments, &name, err) < 0 || command_check_end(arguments, err) < 0 ||
	    execute_prepare(arguments, &request, err) < 0)
		return MISUSED;
	if (session_open(session, name, err) < 0)
		return FAILED;
	return execute(arguments, session, &request, err);
}

const struct command connect_command = {
	.name = "connect",
	.usage = "NAME [OPTIONS]",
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
