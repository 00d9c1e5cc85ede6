#include "cli/gui.h"

static int run(struct arguments *arguments, struct session *session, struct error *err)
{
	return gui_run(browser_actions, browser_act, arguments, session, err);
}

const struct subcommand browser_command = {
	.name = "browser",
	.usage = "NAME ACTION [PARAMETER...]",
	.summary = "Drive a Chromium inside a sandbox",
	.details = "Its tabs and cookies last from one command to the next. The actions:\n"
		   "  navigate URL, back       load a page; prints its URL, status and title\n"
		   "  text, html               print the page\n"
		   "  wait SELECTOR            until an element is visible\n"
		   "  click SELECTOR\n"
		   "  type SELECTOR TEXT       fill a field; with --stdin, leave TEXT out\n"
		   "  key KEY                  such as Enter or Control+a\n"
		   "  eval SCRIPT              print the value of some JavaScript\n"
		   "  screenshot FILE          a PNG, on the host\n"
		   "  tabs, new-tab URL, switch-tab N, close-tab N",
	.examples = "cordon create web --profile browser-chromium\n"
		    "cordon policy allow web example.com\n"
		    "cordon browser web navigate https://example.com/\n"
		    "cordon browser web screenshot page.png",
	.options = TAKES(NAME) | TAKES(ACTION_TIMEOUT) | TAKES(STDIN),
	.data_from = 3,
	.run = run,
};
