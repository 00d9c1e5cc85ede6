#include <string.h>

#include "cli/command.h"
#include "cli/output.h"
#include "runtime/api/doctor.h"

static int run(struct arguments *arguments, struct session *session, struct error *err)
{
	const json_t *finding;
	bool healthy = true;
	size_t index;

	if (arguments_left(arguments) > 0 && strcmp(arguments->words.items[0], "check") == 0)
		arguments_take(arguments);
	if (command_check_end(arguments, err) < 0)
		return MISUSED;

	json_auto_t *findings = doctor_examine();
	json_array_foreach(findings, index, finding) {
		healthy &= strcmp(json_text(finding, "status"), "failed") != 0;
		if (!arguments->json)
			output_line("%-8s%-12s%s", json_text(finding, "status"),
				    json_text(finding, "name"), json_text(finding, "detail"));
	}
	if (arguments->json)
		output_json(must(json_pack("{s:b, s:O}", "ok", healthy, "checks", findings)));
	return healthy ? 0 : 1;
}

const struct subcommand doctor_command = {
	.name = "doctor",
	.usage = "[check] [--json]",
	.summary = "Try what Cordon needs of this machine, and say how to mend what is missing",
	.examples = "cordon doctor check",
	.run = run,
};
