/* 'cordon inspect', and 'cordon report', which is the same with --json. */
#include <sys/stat.h>
#include <unistd.h>

#include "cli/copy_progress.h"
#include "cli/execute.h"
#include "cli/output.h"
#include "runtime/api/inspection.h"
#include "runtime/lib/base/terminal.h"
#include "runtime/lib/files/export.h"

static int read_request(struct arguments *arguments, struct inspection_request *request,
			struct error *err)
{
	const char *mode = option_value(arguments, OPTION_MODE);

	request->mode = mode ? inspection_called(mode) : INSPECT_OBSERVE;
	request->folder = option_value(arguments, OPTION_PATH);
	request->script = option_value(arguments, OPTION_SCRIPT);
	request->agent = option_value(arguments, OPTION_AGENT);
	request->fake_variables = option_value(arguments, OPTION_FAKE_ENV);
	request->setup = option_value(arguments, OPTION_SETUP);
	request->is_mcp = option_value(arguments, OPTION_MCP);
	request->accepted = arguments->values[OPTION_ACCEPT];
	if (!request->mode)
		return misuse(err, "--mode '%s' is not a mode; use observe, restricted or honeypot",
			      mode);
	if (request->folder && request->script)
		return misuse(err, "give --path or --script, not both");
	if (arguments_left(arguments) > 0)
		return misuse(err, "give '%s' to --path or --script, or put a command after '--'",
			      arguments_take(arguments));
	if (!request->folder && !request->script && request->argv.count == 0)
		return misuse(err, "give --path DIR, --script FILE, or a command after '--'");
	if (request->is_mcp && !request->script && request->argv.count == 0)
		return misuse(err, "--mcp needs the server: give --script FILE, or its command "
				   "after '--'");
	if (inspection_check(request, err) < 0)
		return MISUSED;
	return command_read_duration(arguments, OPTION_WATCH_TIMEOUT, &request->timeout_ms, err);
}

static bool are_one_file(const char *a, const char *b)
{
	struct stat first, second;

	return a && b && stat(a, &first) == 0 && stat(b, &second) == 0 &&
	       first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

static int inspect(struct arguments *arguments, struct session *session, struct error *err)
{
	static const int exit_codes[] = { 0, EXIT_SUSPICIOUS, EXIT_DANGEROUS };
	auto_strings struct strings variables = { 0 };
	auto_policy struct policy *policy = NULL;
	struct inspection_request request = { .argv = arguments->command,
					      .timeout_ms = INSPECTION_TIMEOUT_MS,
					      .warn = progress_line_warn };
	const char *file = option_value(arguments, OPTION_HTML), *no_colour = getenv("NO_COLOR");
	int result = read_request(arguments, &request, err);

	if (result == 0)
		result = execute_read_variables(arguments, &variables, err);
	if (result == 0 &&
	    (option_value(arguments, OPTION_POLICY) || option_value(arguments, OPTION_PROFILE)))
		result = command_load_policy(arguments, session, &policy, err);
	if (result < 0)
		return result;
	request.policy = policy;
	request.variables = variables;
	if (are_one_file(file, request.script))
		return misuse(err, "--html '%s' is the script itself; name another file", file);

	auto_export struct export_file page = EXPORT_NONE;
	if (file && export_open(&page, file, err) < 0)
		return fail_within(err, "--html");

	const char *reach = !policy ? "any public host" :
			    policy->secrets.count > 0 ?
				      "what the policy allows, and with its secrets" :
				      "what the policy allows";
	if (request.mode == INSPECT_OBSERVE)
		output_message("its requests really go out, to %s; with --mode honeypot none does",
			       reach);
	else if (request.setup)
		output_message("the requests of --setup really go out, to %s", reach);

	request.input = isatty(STDIN_FILENO) ? -1 : STDIN_FILENO;
	request.report = STDOUT_FILENO;
	request.page = page.atomic.fd;
	request.format = (struct report_format){
		.as_json = arguments->json,
		.with_payloads = option_value(arguments, OPTION_MONITOR_NETWORK),
		.is_coloured = isatty(STDOUT_FILENO) && !(no_colour && *no_colour),
		.width = isatty(STDOUT_FILENO) ? terminal_size().ws_col : 100U,
	};

	int verdict = inspection_run(session, &request, err);
	return verdict < 0 || (file && export_publish(&page, err) < 0) ? FAILED :
									 exit_codes[verdict];
}

#define INSPECT_OPTIONS                                                                  \
	(TAKES(PATH) | TAKES(SCRIPT) | TAKES(MODE) | TAKES(POLICY) | TAKES(PROFILE) |    \
	 TAKES(FAKE_ENV) | TAKES(MONITOR_NETWORK) | TAKES(WATCH_TIMEOUT) | TAKES(HTML) | \
	 TAKES(ENV) | TAKES(AGENT) | TAKES(SETUP) | TAKES(MCP) | TAKES(ACCEPT))

const struct subcommand inspect_command = {
	.name = "inspect",
	.usage = "(--path DIR | --script FILE | -- COMMAND...) [OPTIONS]",
	.summary = "Run untrusted code in a throwaway sandbox, and say what it did",
	.details = "The exit code is 0 for SAFE, 3 for SUSPICIOUS and 4 for DANGEROUS. SAFE "
		   "describes only this\n"
		   "run. The code works on a copy. What follows '--' is a script's arguments, or "
		   "with --path the\n"
		   "command to run there in place of its scripts.",
	.examples =
		"cordon inspect --path skill/ --mode honeypot\n"
		"cordon inspect --script install.sh --mode restricted --html report.html\n"
		"cordon inspect --path app/ -- npm install\n"
		"cordon inspect --path server/ --mode honeypot --setup 'npm ci' --mcp -- node .",
	.options = INSPECT_OPTIONS,
	.runs = true,
	.run = inspect,
};

static int report(struct arguments *arguments, struct session *session, struct error *err)
{
	arguments->json = true;
	return inspect(arguments, session, err);
}

const struct subcommand report_command = {
	.name = "report",
	.usage = "(--path DIR | --script FILE | -- COMMAND...) [OPTIONS]",
	.summary = "The same as inspect --json",
	.examples = "cordon report --path skill/ --mode honeypot >report.json",
	.options = INSPECT_OPTIONS,
	.runs = true,
	.run = report,
};
