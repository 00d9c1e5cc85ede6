#include <errno.h>
#include <signal.h>

#include "cli/execute.h"
#include "cli/gateway.h"
#include "cli/ssh_config.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/base/signals.h"
#include "runtime/lib/base/text.h"
#include "runtime/lib/wire/layout.h"

/* The editor runs here and reaches the sandbox by ssh. All but Zed take VS Code's arguments. */
static int open_editor(struct arguments *arguments, struct session *session, struct error *err)
{
	const char *given = option_value(arguments, OPTION_EDITOR),
		   *workdir = option_value(arguments, OPTION_WORKDIR);
	const char *editor = strcmp(given, "vscode") == 0 ? "code" : given, *name;
	auto_free char *leaf = path_leaf(editor),
		       *folder = path_clean(SANDBOX_WORKSPACE, workdir ? workdir : "");
	auto_buffer struct buffer address = { 0 };
	bool is_zed = span_starts(span_of(leaf), "zed");
	int named = gateway_chosen() ? command_take_name(arguments, &name, err) :
				       command_take_name_or_last(arguments, session, &name, err);

	if (named < 0 || (named = command_check_end(arguments, err)) < 0)
		return named;

	auto_free char *host = xformat("%s.cordon", name);
	if ((!gateway_chosen() &&
	     (command_use(session, name, err) < 0 || session_resume(session, err) < 0)) ||
	    ssh_config_check(host, err) < 0)
		return FAILED;
	buffer_printf(&address, is_zed ? "ssh://%s" : "--folder-uri=vscode-remote://ssh-remote+%s",
		      host);
	text_percent_encode(&address, span_of(folder), "/");
	fd_restore_limit();
	signals_for_failed_writes(SIG_DFL);
	execlp(editor, editor, buffer_text(&address), NULL);
	error_set(err, errno, "cannot start the editor '%s'", editor);
	return fail_advising(
		err, "give --editor the command that opens it, such as code, cursor or zed");
}

static int run(struct arguments *arguments, struct session *session, struct error *err)
{
	auto_exec_request struct exec_request request = { 0 };
	const char *name;

	if (option_value(arguments, OPTION_EDITOR))
		return open_editor(arguments, session, err);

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
		    "cordon connect -n coder-sandbox --workdir project\n"
		    "cordon connect coder-sandbox --editor code",
	.options = TAKES(NAME) | EXEC_OPTIONS | TAKES(EDITOR),
	.exits_as_it = true,
	.run = run,
};
