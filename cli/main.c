/* cordon: finds the subcommand, prints its error if it fails, and picks the exit code. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/check.h"
#include "cli/copy_progress.h"
#include "cli/gateway.h"
#include "cli/help.h"
#include "cli/output.h"
#include "runtime/frontends/remote/serve.h"
#include "runtime/frontends/remote/transport.h"
#include "runtime/lib/base/environment.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/signals.h"
#include "runtime/lib/wire/protocol.h"

static bool is_one_of(const char *word, const char *a, const char *b)
{
	return word && (strcmp(word, a) == 0 || strcmp(word, b) == 0);
}

/* "run --path" and "run --script" */
static bool means_inspect(char **argv)
{
	cleanup_with(arguments_free) struct arguments arguments = { 0 };
	struct error ignored;

	arguments_parse(&arguments, argv, run_command.options | inspect_command.options, true,
			&ignored);
	return option_value(&arguments, OPTION_PATH) || option_value(&arguments, OPTION_SCRIPT);
}

static void notify(const char *text)
{
	progress_line_wipe();
	output_message("%s", text);
}

/* Ctrl-Z during a hold would leave the sandbox frozen, with nothing to show why. */
static void put_off_suspension(bool holds)
{
	sigset_t suspension;

	sigemptyset(&suspension);
	sigaddset(&suspension, SIGTSTP);
	sigprocmask(holds ? SIG_BLOCK : SIG_UNBLOCK, &suspension, NULL);
}

static int dispatch(const struct subcommand *command, char **argv, bool wants_help)
{
	cleanup_with(arguments_free) struct arguments arguments = { command_table };
	auto_session struct session *session =
		session_new(&(struct session_listener){ notify, put_off_suspension });
	struct error err = { 0 };
	int result = MISUSED;

	if (arguments_parse(&arguments, argv, command->options, command->runs, &err) == 0) {
		if (wants_help || option_value(&arguments, OPTION_HELP)) {
			command_print_help(command);
			return 0;
		}

		bool is_local = command == &completions_command || command == &ssh_config_command ||
				option_value(&arguments, OPTION_EDITOR);
		const char *gateway = is_local ? NULL : gateway_chosen();
		if (check_arguments(command, &arguments, &err) == 0)
			result = gateway ? gateway_run(gateway, command, &arguments, &err) :
					   command->run(&arguments, session, &err);
	}
	if (result >= 0 && (fflush(stdout) != 0 || ferror(stdout)))
		result = fail(&err, errno, "cannot write to standard output");
	/* A shell stops its loop only for a child that the signal killed. */
	if (arguments.interrupted)
		raise(SIGINT);
	if (result >= 0)
		return result;
	/* As in "cordon logs | head". */
	if (err.code == EPIPE && result == FAILED && !command->exits_as_it)
		return 128 + SIGPIPE;
	output_message("%s", err.text);
	if (result == MISUSED)
		fprintf(stderr, "usage: cordon %s %s\n", command->name, command->usage);
	return command->exits_as_it ? EXIT_CORDON_FAILED : result == MISUSED ? EXIT_USAGE : 1;
}

int main(int argc, char **argv)
{
	struct error err;

	/* A descriptor of Cordon's must never be taken for a standard stream. */
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
			return EXIT_CORDON_FAILED;
	environment_use(environ);
	signals_for_failed_writes(SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
	argv += argc > 0;
	if (is_one_of(*argv, SERVE_GATEWAY, SERVE_GATEWAY))
		return gateway_serve();
	fd_raise_limit();

	bool has_gateway = gateway_take_option(&argv);
	if (is_one_of(*argv, "--version", "version"))
		return puts("cordon " CORDON_VERSION) < 0;

	bool wants_help = is_one_of(*argv, "help", "help");
	argv += wants_help;
	argv += is_one_of(*argv, "sandbox", "sb");
	while (gateway_take_option(&argv)) {
		if (has_gateway) {
			output_message("--gateway is given twice; keep one");
			return EXIT_USAGE;
		}
		has_gateway = true;
	}
	if (!*argv || is_one_of(*argv, "--help", "-h")) {
		command_print_overview(command_table, NULL);
		return *argv || wants_help ? 0 : EXIT_USAGE;
	}

	const struct subcommand *command = command_find(command_table, &argv, &err);
	if (command == &run_command && means_inspect(argv))
		command = &inspect_command;
	if (command)
		return dispatch(command, argv, wants_help);
	if ((!argv[1] || is_one_of(argv[1], "--help", "-h")) &&
	    command_print_overview(command_table, *argv))
		return argv[1] || wants_help ? 0 : EXIT_USAGE;
	output_message("%s", err.text);
	return EXIT_USAGE;
}
