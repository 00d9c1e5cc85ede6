#include "cli/gateway.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cli/copy_progress.h"
#include "cli/gateway_files.h"
#include "runtime/api/providers.h"
#include "runtime/frontends/remote/call.h"
#include "runtime/frontends/remote/transport.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/json.h"
#include "runtime/lib/base/terminal.h"

bool gateway_take_option(char ***argv)
{
	struct span word = span_of(**argv ? **argv : "");
	bool is_apart = span_is(word, "-g") || span_is(word, "--gateway");
	size_t joined = span_starts(word, "--gateway=") ? strlen("--gateway=") :
			span_starts(word, "-g")         ? strlen("-g") :
							  0;

	if (!is_apart && !joined)
		return false;

	/* An empty -g, as from an unset variable, must not come to mean this machine. */
	const char *url = is_apart ? *++*argv : **argv + joined;
	setenv(GATEWAY_VARIABLE, url && *url ? url : "-g ''", true);
	*argv += url != NULL;
	return true;
}

const char *gateway_chosen(void)
{
	const char *url = getenv(GATEWAY_VARIABLE);

	return url && *url && strcmp(url, "local") != 0 ? url : NULL;
}

/* One that is not set here is unset there, so the far machine's own never stands in for it. */
static void pass_variables(struct strings *variables, const char *names)
{
	for (struct span rest = span_of(names), word; span_next(&rest, " ", &word);) {
		auto_free char *name = span_dup(word);
		const char *value = getenv(name);

		strings_adopt(variables, value ? xformat("%s=%s", name, value) : xstrdup(name));
	}
}

static int pass_variables_of(struct strings *variables, const char *kind, struct error *err)
{
	auto_arena struct arena arena = { 0 };
	const struct provider *type = provider_type_find(kind, &arena, err);

	for (size_t i = 0; type && i < type->variables.count; i++)
		pass_variables(variables, type->variables.items[i]);
	return type ? 0 : MISUSED;
}

/* Which variables go is never the far machine's choice, and none stands on its command line. */
static int pass_secrets(struct arguments *arguments, struct strings *variables, struct error *err)
{
	const struct strings *credentials = &arguments->values[OPTION_CREDENTIAL],
			     *providers = &arguments->values[OPTION_PROVIDER];
	const char *kind = option_value(arguments, OPTION_TYPE);

	for (size_t i = 0; i < providers->count && option_value(arguments, OPTION_AUTO_PROVIDERS);
	     i++)
		pass_variables_of(variables, providers->items[i], err);
	for (size_t i = 0; i < credentials->count; i++) {
		char *credential = credentials->items[i], *equals = strchr(credential, '=');

		if (equals) {
			strings_add(variables, credential);
			*equals = '\0';
		} else {
			pass_variables(variables, credential);
		}
	}
	if (credentials->count > 0 || !option_value(arguments, OPTION_FROM_EXISTING))
		return 0;
	if (!kind)
		return misuse(err,
			      "through a gateway, --from-existing needs to know the type; name "
			      "the variable instead, as in --credential GITHUB_TOKEN");
	return pass_variables_of(variables, kind, err);
}

static void add_all(struct strings *list, const struct strings *more)
{
	for (size_t i = 0; i < more->count; i++)
		strings_add(list, more->items[i]);
}

/* The options come first, where none can be taken for a program's own. */
static void spell(const struct subcommand *command, const struct arguments *arguments,
		  struct strings *argv)
{
	strings_add(argv, program_invocation_short_name);
	for (struct span rest = span_of(command->name), word; span_next(&rest, " ", &word);)
		strings_adopt(argv, span_dup(word));
	for (int i = 0; i < OPTION_COUNT; i++)
		for (size_t j = 0; j < arguments->values[i].count; j++)
			strings_adopt(argv, xformat("--%s%s%s", option_rows[i].name,
						    option_rows[i].value ? "=" : "",
						    arguments->values[i].items[j]));
	if (command->runs)
		add_all(argv, &arguments->words);
	if (!command->runs || arguments->command.count > 0)
		strings_add(argv, "--");
	add_all(argv, command->runs ? &arguments->command : &arguments->words);
}

static bool relays_a_program(const struct subcommand *command, const struct arguments *arguments)
{
	if (command == &attach_command)
		return true;
	return (command->options & TAKES(TTY)) && !option_value(arguments, OPTION_DETACH) &&
	       (command->exits_as_it || arguments->command.count > 0 ||
		option_value(arguments, OPTION_NO_KEEP) ||
		(command_is_openshell() && terminal_is_interactive()));
}

/* Input is read ahead, so only a command that may want it gets it: "while read" loops work. */
static bool reads_input(const struct subcommand *command, const struct arguments *arguments)
{
	return relays_a_program(command, arguments) || command == &mcp_command ||
	       command == &ssh_proxy_command || command == &term_command ||
	       option_value(arguments, OPTION_STDIN) ||
	       strings_contain(&arguments->values[OPTION_POLICY], "-") ||
	       strings_contain(&arguments->words, "-") ||
	       strings_contain(&arguments->words, "/dev/stdin");
}

static bool takes_keys(const struct subcommand *command, const struct arguments *arguments)
{
	if (command == &term_command)
		return terminal_is_interactive();
	if (!relays_a_program(command, arguments) || option_value(arguments, OPTION_NO_TTY))
		return false;
	return option_value(arguments, OPTION_TTY) ? isatty(STDIN_FILENO) :
						     !arguments->json && terminal_is_interactive();
}

int gateway_run(const char *url, const struct subcommand *command, struct arguments *arguments,
		struct error *err)
{
	auto_gateway_request struct gateway_request request = { 0 };
	struct progress_line shown = progress_line_begin();
	struct gateway_call call = {
		url,
		{ reads_input(command, arguments) ? STDIN_FILENO : -1, STDOUT_FILENO,
		  STDERR_FILENO },
		.takes_keys = takes_keys(command, arguments),
		.raw = option_value(arguments, OPTION_RAW),
		.progress = &shown.progress,
		.warn = progress_line_warn,
		.sent = progress_line_wipe,
	};

	pass_variables(&request.variables, "TERM COLORTERM NO_COLOR");

	int result = pass_secrets(arguments, &request.variables, err);
	if (result < 0 || (result = gateway_files_plan(command, arguments, &request, err)) < 0)
		return result;

	/* Only this side has the repository, and what git ignores need not travel. */
	if ((command->options & TAKES(NO_GIT_IGNORE)) &&
	    !option_value(arguments, OPTION_NO_GIT_IGNORE)) {
		call.ignored = &shown.ignored;
		strings_add(&arguments->values[OPTION_NO_GIT_IGNORE], "");
	}
	spell(command, arguments, &request.argv);
	result = gateway_call(&call, &request, err);
	progress_line_wipe();

	if (result >= 0)
		progress_line_end(&shown, false);
	arguments->interrupted = call.interrupted;
	return result;
}

int gateway_list(const char *url, struct strings *names, struct error *err)
{
	auto_gateway_request struct gateway_request request = { 0 };
	auto_fd int output = memfd_create("list", MFD_CLOEXEC);
	struct gateway_call call = { url, { -1, output, -1 }, .unattended = true };
	json_auto_t *list = NULL;
	const json_t *sandbox;
	size_t index;

	strings_add(&request.argv, "cordon");
	strings_add(&request.argv, list_command.name);
	strings_add(&request.argv, "--json");
	if (gateway_call(&call, &request, err) < 0 ||
	    json_read_file(AT_FDCWD, fd_path(output).text, &list, err) < 0)
		return -1;
	json_array_foreach(json_object_get(list, "sandboxes"), index, sandbox)
		if (sandbox_check_name(json_text(sandbox, "name"), err) == 0)
			strings_add(names, json_text(sandbox, "name"));
	return 0;
}
