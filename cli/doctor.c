#include "runtime/api/doctor.h"
#include "cli/command.h"
#include "cli/output.h"

static int run(struct arguments *arguments, struct session *session, struct error *err)
{
	auto_arena struct arena arena = { 0 };

	if (arguments_left(arguments) > 0 && strcmp(arguments->words.items[0], "check") == 0)
		arguments_take(arguments);
	if (command_check_end(arguments, err) < 0)
		return MISUSED;

	struct doctor_report report = doctor_examine(&arena);
	if (arguments->json)
		output_json(doctor_json(&report));
	for (size_t i = 0; !arguments->json && i < report.checks.count; i++)
		output_line("%-8s%-12s%s", report.checks.items[i].status,
			    report.checks.items[i].name, report.checks.items[i].detail);
	return report.ok ? 0 : 1;
}

const struct subcommand doctor_command = {
	.name = "doctor",
	.usage = "[check] [--json]",
	.summary = "Try what Cordon needs of this machine, and say how to fix what is missing",
	.examples = "cordon doctor check",
	.run = run,
};
