#include <string.h>

#include "cli/output.h"
#include "cli/report.h"
#include "runtime/api/internal/handle.h"
#include "runtime/lib/isolate/landlock.h"

static unsigned count_with_status(const json_t *sandboxes, const char *status)
{
	const json_t *sandbox;
	unsigned count = 0;
	size_t index;

	json_array_foreach(sandboxes, index, sandbox)
		count += strcmp(json_text(sandbox, "status"), status) == 0;
	return count;
}

static int run(struct arguments *arguments, struct session *session, struct error *err)
{
	json_auto_t *sandboxes = NULL;

	if (option_value(arguments, OPTION_NAME) || arguments_left(arguments) > 0)
		return get_command.run(arguments, session, err);
	if (report_all(session, &sandboxes, err) < 0)
		return FAILED;

	unsigned running = count_with_status(sandboxes, "running");
	unsigned paused = count_with_status(sandboxes, "paused");
	unsigned stopped = count_with_status(sandboxes, "stopped");
	unsigned ready = count_with_status(sandboxes, "ready");
	if (arguments->json) {
		output_json(must(json_pack("{s:s, s:o, s:i, s:i, s:i, s:i, s:i}", "version",
					   CORDON_VERSION, "state_folder",
					   json_from_span(span_of(session->store.path)),
					   "landlock_abi", landlock_abi(), "running", running,
					   "paused", paused, "stopped", stopped, "ready", ready)));
		return 0;
	}
	output_line("version       %s", CORDON_VERSION);
	output_line("state folder  %s", session->store.path);
	output_line("landlock      ABI %d", landlock_abi());
	output_line("sandboxes     %u running, %u paused, %u stopped, %u ready", running, paused,
		    stopped, ready);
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
