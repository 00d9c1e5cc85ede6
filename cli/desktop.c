#include "cli/gui.h"

static int run(struct arguments *arguments, struct session *session, struct error *err)
{
	return gui_run(desktop_actions, desktop_act, arguments, session, err);
}

const struct subcommand desktop_command = {
	.name = "desktop",
	.usage = "NAME ACTION [PARAMETER...]",
	.summary = "Run and work windows on a sandbox's own screen",
	.details = "Any action starts the screen. Keys go to the window under the pointer.\n"
		   "  start                    print the screen's size and its windows\n"
		   "  launch [--] CMD...       start a program, and wait for its window\n"
		   "  click X Y                also double-click, right-click, scroll-up, "
		   "scroll-down\n"
		   "  type TEXT                with --stdin, leave TEXT out\n"
		   "  key KEY                  such as Return or ctrl+l\n"
		   "  screenshot FILE          a PNG, on the host",
	.examples = "cordon create desk --profile desktop\n"
		    "cordon desktop desk launch xcalc\n"
		    "cordon desktop desk screenshot screen.png",
	.options = TAKES(NAME) | TAKES(ACTION_TIMEOUT) | TAKES(STDIN),
	.data_from = 2,
	.run = run,
};
