#include "cli/command.h"
#include "cli/output.h"
#include "policy/openshell/import.h"
#include "policy/profile.h"

static int run(struct arguments *arguments, struct session *session, struct error *err)
{
	const char *file = arguments_take(arguments);
	auto_strings struct strings notes = { 0 }, problems = { 0 };
	auto_profile struct profile yaml = { 0 };
	auto_buffer struct buffer text = { 0 };

	if (!file)
		return misuse(err, "give the YAML file, or - for standard input");
	if (command_check_end(arguments, err) < 0)
		return MISUSED;
	if (profile_read(file, &yaml, err) < 0)
		return FAILED;

	struct policy_source source = { file, .bytes = buffer_span(&yaml.bytes) };
	json_auto_t *document = import_read(&source, &notes, &problems);
	if (problems.count == 0)
		import_render(&text, document, &notes);
	if (arguments->json) {
		output_json(must(json_pack(
			"{s:o, s:o, s:o}", "policy",
			problems.count ? json_null() : json_from_span(buffer_span(&text)), "notes",
			json_from_strings(&notes), "errors", json_from_strings(&problems))));
		return problems.count > 0;
	}
	command_print_notes(&notes);
	fputs(buffer_text(&text), stdout);
	return problems.count > 0 ? output_problems(&problems, err) : 0;
}

const struct subcommand policy_import_command = {
	.name = "policy import",
	.usage = "FILE",
	.summary = "Print an OpenShell policy as INI",
	.details = "What does not carry over is listed with its line, on standard error and as "
		   "comments.\n"
		   "If a restriction would be lost, nothing is printed. --policy takes such a file "
		   "as it is.",
	.examples = "cordon policy import policy.yaml > policy.ini",
	.run = run,
};
