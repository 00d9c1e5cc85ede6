#include "cli/execute.h"
#include "runtime/lib/wire/protocol.h"

static int run(struct arguments *arguments, struct session *session, struct error *err)
{
	auto_exec_request struct exec_request request = { .timeout_ms = NO_TIMEOUT_GIVEN };
	const char *name;
	int named = command_take_name_or_last(arguments, session, &name, err);

	if (named < 0)
		return named;
	if (execute_prepare(arguments, &request, err) < 0)
		return MISUSED;
	if (command_use(session, name, err) < 0)
		return FAILED;
	return execute(arguments, session, &request, err);
}

const struct subcommand exec_command = {
	.name = "exec",
	.usage = "[NAME] [OPTIONS] -- COMMAND...",
	.summary = "Run a command in a sandbox",
	.details =
		"Without '--', a single argument runs under the shell. The exit code is the "
		"command's:\n"
		"128+N for signal N, 124 timed out, 125 Cordon failed, 126 not executable, 127 "
		"not found.\n"
		"The timeout is the policy's exec_timeout, 30m by default; a job or a command on a "
		"terminal\nhas none. With --detach it prints the id of a job; add --tty for one "
		"that 'cordon attach' can join.",
	.examples = "cordon exec coder-sandbox -- python3 script.py\n"
		    "cordon exec coder-sandbox 'make && make test' --timeout 10m\n"
		    "echo 'print(1)' | cordon exec coder-sandbox --json -- python3",
	.options = TAKES(NAME) | EXEC_OPTIONS | TAKES(DETACH),
	.runs = true,
	.exits_as_it = true,
	.run = run,
};
