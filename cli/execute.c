#include "cli/execute.h"

#include <signal.h>
#include <string.h>

#include "cli/output.h"
#include "cli/relay.h"
#include "policy/tool.h"
#include "runtime/api/capture.h"
#include "runtime/lib/base/clock.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/base/terminal.h"
#include "runtime/lib/base/text.h"
#include "runtime/lib/wire/layout.h"
#include "runtime/lib/wire/protocol.h"

int execute_read_variables(const struct arguments *arguments, struct strings *variables,
			   struct error *err)
{
	const struct strings *given = &arguments->values[OPTION_ENV];

	for (size_t i = 0; i < given->count; i++) {
		if (given->items[i][0] == '=' || !strchr(given->items[i], '='))
			return misuse(err,
				      "--env '%s' is not NAME=VALUE; write it like --env CI=true",
				      given->items[i]);
		strings_add(variables, given->items[i]);
	}
	return 0;
}

static int read_command_line(struct arguments *arguments, struct spawn *spawn, struct error *err)
{
	struct strings *argv = &spawn->argv;

	if (arguments->command.count > 0) {
		for (size_t i = 0; i < arguments->command.count; i++)
			strings_add(argv, arguments->command.items[i]);
		return command_check_end(arguments, err);
	}
	if (arguments_left(arguments) == 0)
		return misuse(err, "give the command to run, after '--'");
	if (arguments_left(arguments) == 1) {
		spawn->by_shell = true;
		strings_add(argv, sandbox_shell());
		strings_add(argv, "-c");
	}
	for (const char *word; (word = arguments_take(arguments));)
		strings_add(argv, word);
	return 0;
}

int execute_prepare(struct arguments *arguments, struct exec_request *request, struct error *err)
{
	bool forced = option_value(arguments, OPTION_TTY);
	bool refused = option_value(arguments, OPTION_NO_TTY);
	bool detached = option_value(arguments, OPTION_DETACH);
	struct spawn *spawn = &request->spawn;

	if (forced && refused)
		return misuse(err, "give --tty or --no-tty, not both");
	spawn->workdir = option_value(arguments, OPTION_WORKDIR);
	spawn->terminal =
		forced || (!refused && !detached && !arguments->json && terminal_is_interactive());
	if (detached || spawn->terminal)
		request->timeout_ms = 0;
	if (command_read_duration(arguments, OPTION_TIMEOUT, &request->timeout_ms, err) < 0)
		return MISUSED;
	spawn->separate_stderr =
		!forced && (detached || arguments->json || !terminal_outputs_are_one());
	if (spawn->terminal)
		spawn->window = terminal_size();
	if (execute_read_variables(arguments, &request->variables, err) < 0)
		return MISUSED;
	return spawn->argv.count > 0 ? 0 : read_command_line(arguments, spawn, err);
}

int execute_prepare_login(struct arguments *arguments, struct exec_request *request,
			  struct error *err)
{
	request->spawn.by_shell = true;
	request->timeout_ms = 0;
	strings_add(&request->spawn.argv, sandbox_shell());
	strings_add(&request->spawn.argv, "-l");
	return execute_prepare(arguments, request, err);
}

/* The program that was not found: the command itself, or the first word given to the shell. */
static char *missing_program(const struct exec_request *request, const struct exec_result *result)
{
	const struct strings *argv = &request->spawn.argv;

	if (*result->failure.text)
		return xstrdup(argv->items[0]);
	if (argv->count != 3 || strcmp(argv->items[1], "-c") != 0)
		return NULL;
	return span_dup(span_first(span_of(argv->items[2]), strcspn(argv->items[2], " \t\n;&|")));
}

void execute_explain_denials(const struct journal_records *denials)
{
	auto_free char *more =
		denials->count > 1 ? xformat(" (and %zu more)", denials->count - 1) : xstrdup("");

	if (denials->count > 0)
		output_message("denied: %s%s; to allow it: %s", denials->items[0].detail, more,
			       denials->items[0].fix);
}

void execute_explain_job(const struct job *job)
{
	if (*job->error)
		output_message("%s", job->error);
	if (*job->limit_detail)
		output_message("%s", job->limit_detail);
	if (job->timed_out)
		output_message("the job timed out; --timeout of exec allows it longer");
	if (*job->hint)
		output_message("%s", job->hint);
	else if (job->exit_code != 0)
		execute_explain_denials(&job->denials);
}

/* A script also exits with 127 for what it runs in turn. */
static bool has_tool(struct session *session, const char *path)
{
	auto_policy struct policy *policy = NULL;
	struct error ignored;

	return session_read_policy(session, &policy, &ignored) == 0 &&
	       entries_covering(&policy->tools, path);
}

static void explain_end(struct session *session, const struct exec_request *request,
			const struct exec_result *result)
{
	auto_free char *program =
		result->exit_code == EXIT_NOT_FOUND ? missing_program(request, result) : NULL;
	auto_free char *found = program ? tool_find(program) : NULL,
		       *real = found ? path_real(found) : NULL;
	auto_free char *remedy = session_is_throwaway(session) ?
					 xstrdup("add") :
					 xformat("'cordon stop %s' and run: cordon policy set %s",
						 session_name(session), session_name(session));

	if (real && !(tool_is_system(found) && tool_is_system(real)) && !has_tool(session, found))
		output_message("'%s' is not in the sandbox, but the host has %s; to use that, %s "
			       "--tool %s",
			       program, found, remedy, program);
	else if (*result->failure.text)
		output_message("%s", result->failure.text);
	if (result->timed_out_after)
		output_message("the command timed out after %s; --timeout allows it longer",
			       duration_text(result->timed_out_after).text);
	if (*result->limit)
		output_message("%s", result->limit_words.text);
	if (*result->hint.text)
		output_message("%s", result->hint.text);
	else if (result->exit_code != 0)
		execute_explain_denials(&result->denials);
}

static int detach(const struct arguments *arguments, struct session *session,
		  const struct exec_request *request, struct error *err)
{
	uint32_t id;

	if (exec_detach(session, request, &id, err) < 0)
		return FAILED;
	if (arguments->json)
		output_json(must(json_pack("{s:s, s:I}", "sandbox", session_name(session), "id",
					   (json_int_t)id)));
	else
		output_line("%u", id);
	return 0;
}

int execute(struct arguments *arguments, struct session *session,
	    const struct exec_request *request, struct error *err)
{
	if (option_value(arguments, OPTION_DETACH))
		return detach(arguments, session, request, err);

	auto_exec_result struct exec_result result = { 0 };
	struct capture captures[2] = { 0 };
	struct relay_options options = { option_value(arguments, OPTION_RAW),
					 arguments->json ? captures : NULL };
	uint64_t began = clock_milliseconds();
	int ran = relay_run(session, request, &options, &result, err);

	if (ran == 0 && arguments->json)
		output_json(capture_describe(&result, captures, clock_milliseconds() - began));
	else if (ran == 0)
		explain_end(session, request, &result);
	arguments->interrupted = result.interrupted && result.exit_code == 128 + SIGINT;
	buffer_free(&captures[0].bytes);
	buffer_free(&captures[1].bytes);
	return ran < 0 ? FAILED : result.exit_code;
}
