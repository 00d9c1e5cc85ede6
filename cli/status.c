#include "cli/command.h"
#include "cli/output.h"
#include "runtime/api/describe.h"

static int run(struct arguments *arguments, struct session *session, struct error *err)
{
	auto_arena struct arena arena = { 0 };
	struct overview all = { 0 };

	if (option_value(arguments, OPTION_NAME) || arguments_left(arguments) > 0)
		return get_command.run(arguments, session, err);
	if (describe_all(session, &arena, &all, err) < 0)
		return FAILED;
	if (arguments->json) {
		output_json(overview_json(&all));
		return 0;
	}
	output_line("version       %s", CORDON_VERSION);
	output_line("state folder  %s", all.state_folder);
	output_line("landlock      ABI %d", all.landlock_abi);
	output_line("sandboxes     %d running, %d paused, %d stopped, %d ready",
		    all.with_status[STATUS_RUNNING], all.with_status[STATUS_PAUSED],
		    all.with_status[STATUS_STOPPED], all.with_status[STATUS_READY]);
	return 0;
}

const struct subcommand status_command = {
	.name = "status",
	.usage = "[NAME] [--json]",
	.summary = "Show Cordon's state on this machine, or one sandbox's",
	.examples = "cordon status\ncordon status coder-sandbox",
	.options = TAKES(NAME),
	.run = run,
};
