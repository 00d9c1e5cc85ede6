#include "cli/gui.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "cli/output.h"
#include "runtime/api/sandboxes.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/text.h"
#include "runtime/lib/files/export.h"
#include "runtime/lib/files/pump.h"

static const struct action *find_action(const struct action *actions, const char *word,
					struct error *err)
{
	auto_free char *name = xstrdup(word ? word : "");
	struct suggestion near = { .typed = name };

	for (char *dash; (dash = strchr(name, '-'));)
		*dash = '_';
	for (; actions->name; actions++) {
		if (strcmp(actions->name, name) == 0)
			return actions;
		suggestion_offer(&near, actions->name);
	}
	if (!word)
		error_set(err, ERR_INVALID, "give an action; --help lists them");
	else if (near.best)
		error_set(err, ERR_INVALID, "'%s' is not an action; did you mean '%s'?", word,
			  near.best);
	else
		error_set(err, ERR_INVALID, "'%s' is not an action; --help lists them", word);
	return NULL;
}

/* With --stdin the last one is read from standard input, where other users' ps does not show it. */
static int take_parameters(const struct action *action, struct arguments *arguments,
			   struct strings *words, struct error *err)
{
	bool may_read = option_value(arguments, OPTION_STDIN);

	for (size_t i = 0; i < ACTION_PARAMETERS_MAX && action->parameters[i].name; i++) {
		auto_buffer struct buffer input = { 0 };

		if (arguments_left(arguments) == 0 && !may_read)
			return misuse(err, "give the %s for '%s'", action->parameters[i].name,
				      action->name);
		if (arguments_left(arguments) == 0) {
			if (fd_read_all(STDIN_FILENO, CAPTURE_BYTES_MAX, &input) < 0)
				return fail(err, errno, "cannot read standard input");
			if (span_ends(buffer_span(&input), "\n"))
				buffer_truncate(&input, buffer_length(&input) - 1);
			strings_add(words, buffer_text(&input));
			may_read = false;
			continue;
		}
		do
			strings_add(words, arguments_take(arguments));
		while (action->parameters[i].type == PARAMETER_WORDS && arguments_left(arguments));
	}
	return may_read ? misuse(err, "--stdin stands for the last parameter; leave that out") : 0;
}

static int save_picture(const char *path, struct span picture, struct error *err)
{
	auto_export struct export_file file = EXPORT_NONE;

	if (export_open(&file, path, err) < 0)
		return -1;
	if (fd_write_all(file.atomic.fd, picture) < 0)
		return fail(err, errno, "cannot write '%s'", path);
	return export_publish(&file, err);
}

static int print_result(struct span result, const char *file, bool json, struct error *err)
{
	bool is_saved = file && strcmp(file, "-") != 0;
	struct printer printer = { stdout };

	if (is_saved && save_picture(file, result, err) < 0)
		return FAILED;
	if (json) {
		json_t *object = must(json_object());

		if (is_saved)
			json_put_text(object, "path", file);
		else
			json_put_bytes(object, file ? "png" : "text", result);
		json_put_number(object, "bytes", result.length);
		output_json(object);
	} else if (!is_saved && result.length > 0) {
		printer_take(&printer, result);
		printer_finish(&printer);
	}
	return 0;
}

int gui_run(const struct action *actions, action_runner *act, struct arguments *arguments,
	    struct session *session, struct error *err)
{
	const char *name, *file = NULL;
	auto_strings struct strings words = { 0 };
	auto_buffer struct buffer result = { 0 };
	struct action_request request = { NULL, &words, ACTION_TIMEOUT_MS };

	if (command_read_duration(arguments, OPTION_ACTION_TIMEOUT, &request.timeout_ms, err) < 0)
		return MISUSED;
	if (request.timeout_ms == 0)
		return misuse(err, "--timeout is 0; give an action some time");
	if (command_take_name(arguments, &name, err) < 0)
		return MISUSED;
	request.action = find_action(actions, arguments_take(arguments), err);
	if (!request.action)
		return MISUSED;

	int taken = take_parameters(request.action, arguments, &words, err);
	if (taken < 0)
		return taken;
	if (request.action->yields == YIELDS_PNG) {
		file = arguments_take(arguments);
		if (!file || !*file ||
		    (strcmp(file, "-") == 0 && !arguments->json && isatty(STDOUT_FILENO)))
			return misuse(err, "give a file for the picture, or - and a pipe");
	}
	if (command_check_end(arguments, err) < 0)
		return MISUSED;
	if (session_find(session, name, err) < 0 || act(session, &request, &result, err) < 0)
		return FAILED;
	return print_result(buffer_span(&result), file, arguments->json, err);
}
