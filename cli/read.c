#include <errno.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/output.h"
#include "runtime/api/copy.h"
#include "runtime/lib/files/pump.h"

static int print_piece(void *filter, struct span piece)
{
	return escapes_write(filter, STDOUT_FILENO, piece);
}

static int print_json(struct copy_end file, struct error *err)
{
	auto_buffer struct buffer contents = { 0 };

	if (copy_read(file, capture_whole, &contents, err) < 0)
		return err->code == EFBIG ?
			       fail_advising(err, "--json holds 16 MiB; go without it") :
			       FAILED;

	json_t *object = must(json_object());
	json_put_text(object, "path", file.path);
	json_put_number(object, "bytes", buffer_length(&contents));
	json_put_bytes(object, "content", buffer_span(&contents));
	output_json(object);
	return 0;
}

static int run(struct arguments *arguments, struct session *session, struct error *err)
{
	bool filters = isatty(STDOUT_FILENO) && !option_value(arguments, OPTION_RAW);
	struct escapes filter = { 0 };
	const char *name;

	if (command_take_name(arguments, &name, err) < 0)
		return MISUSED;

	struct copy_end file = { session, arguments_take(arguments) };
	if (!file.path)
		return misuse(err, "give the file to read");
	if (command_check_end(arguments, err) < 0)
		return MISUSED;
	if (command_use(session, name, err) < 0)
		return FAILED;
	if (arguments->json)
		return print_json(file, err);
	return copy_read(file, print_piece, filters ? &filter : NULL, err);
}

const struct subcommand read_command = {
	.name = "read",
	.usage = "NAME PATH",
	.summary = "Print a file from a sandbox",
	.examples = "cordon read coder-sandbox /workspace/out.txt",
	.options = TAKES(NAME) | TAKES(RAW),
	.run = run,
};
