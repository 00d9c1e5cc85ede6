/* ncurses would weigh on every command, so the screen is a program of its own. */
#include <errno.h>
#include <unistd.h>

#include "cli/command.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/base/terminal.h"
#include "runtime/lib/wire/helper.h"

static int run(struct arguments *arguments, struct session *session, struct error *err)
{
	auto_free char *folder = NULL;

	if (command_check_end(arguments, err) < 0)
		return MISUSED;
	if (arguments->json || !terminal_is_interactive())
		return misuse(err, "term is for a person at a terminal; in a script, use 'cordon "
				   "list', 'cordon approvals' and 'cordon logs --tail'");
	if (helper_folder(&folder, err) < 0)
		return FAILED;

	auto_free char *path = path_clean(folder, "cordon-term");
	execl(path, path, NULL);
	error_set(err, errno, "cannot start %s", path);
	return fail_advising(err, "install Cordon whole, with 'make install'");
}

const struct subcommand term_command = {
	.name = "term",
	.usage = "",
	.summary = "Watch sandboxes and their decisions, and answer approvals",
	.details =
		"y approves the request that is shown, a approves it and adds a rule, n rejects "
		"it, and\nTab shows the next. The arrows pick a sandbox, d shows only denials, and "
		"q quits.",
	.examples = "cordon term\ncordon -g ssh://build.example term",
	.run = run,
};
