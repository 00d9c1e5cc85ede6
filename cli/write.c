#include <unistd.h>

#include "cli/command.h"
#include "cli/output.h"
#include "runtime/api/copy.h"

static int run(struct arguments *arguments, struct session *session, struct error *err)
{
	bool asked_for_input = option_value(arguments, OPTION_STDIN);
	struct progress progress = { 0 };
	const char *name;

	if (command_take_name(arguments, &name, err) < 0)
		return MISUSED;

	struct copy_end file = { session, arguments_take(arguments) };
	const char *text = arguments_take(arguments);
	if (!file.path)
		return misuse(err, "give the file to write");
	/* Guessing here would empty the file of a caller who forgot the text. */
	if (asked_for_input == (text != NULL))
		return misuse(err, "give the contents either as TEXT or with --stdin");
	if (command_check_end(arguments, err) < 0)
		return MISUSED;
	if (command_use(session, name, err) < 0 ||
	    copy_write(file, span_of(text ? text : ""), text ? -1 : STDIN_FILENO, &progress, err) <
		    0)
		return FAILED;
	if (arguments->json)
		output_json(must(json_pack("{s:o, s:I}", "path", json_from_span(span_of(file.path)),
					   "bytes", (json_int_t)progress.bytes)));
	return 0;
}

const struct subcommand write_command = {
	.name = "write",
	.usage = "NAME PATH (TEXT | --stdin)",
	.summary = "Write a file in a sandbox",
	.details = "Missing folders are made. The file is replaced whole or not at all, and keeps "
		   "its mode.",
	.examples = "cordon write coder-sandbox hello.txt 'Hello'\n"
		    "cordon write coder-sandbox src/main.py --stdin < main.py",
	.options = TAKES(NAME) | TAKES(STDIN),
	.data_from = 2,
	.run = run,
};
