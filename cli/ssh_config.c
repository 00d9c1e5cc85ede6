#include "cli/command.h"
#include "cli/gateway.h"
#include "cli/output.h"
#include "runtime/lib/base/text.h"

#define OPENSHELL_PREFIX "openshell-"

/* ssh expands % in a ProxyCommand, and then gives it to a shell. */
static void add_word(struct buffer *line, const char *word)
{
	auto_buffer struct buffer quoted = { 0 };
	struct span piece, rest;

	text_quote(&quoted, word);
	buffer_add_byte(line, ' ');
	for (rest = buffer_span(&quoted); span_split(rest, '%', &piece, &rest);)
		buffer_printf(line, "%.*s%%%%", SPAN_ARGS(piece));
	buffer_add_span(line, piece);
}

static int config(struct arguments *arguments, struct session *session, struct error *err)
{
	static const char *const settings[] = {
		"User sandbox",   "StrictHostKeyChecking no", "UserKnownHostsFile /dev/null",
		"LogLevel ERROR", "ForwardAgent no",          "ForwardX11 no",
	};
	auto_free char *program = realpath("/proc/self/exe", NULL);
	auto_buffer struct buffer block = { 0 };
	const char *name = NULL;
	int named = command_is_openshell() ?
			    command_take_only_name(arguments, session, &name, err) :
			    command_take_optional_name(arguments, &name, err);

	if (named < 0)
		return named;
	if (command_is_openshell())
		buffer_printf(&block,
			      "Host " OPENSHELL_PREFIX "%s " OPENSHELL_PREFIX "%s.default\n", name,
			      name);
	else
		buffer_printf(&block, "Host %s.cordon\n", name ? name : "*");
	for (size_t i = 0; i < COUNT(settings); i++)
		buffer_printf(&block, "    %s\n", settings[i]);
	buffer_add_text(&block, "    ProxyCommand");
	add_word(&block, program ? program : "cordon");
	add_word(&block, "-g");
	add_word(&block, gateway_chosen() ? gateway_chosen() : "local");
	buffer_printf(&block, " ssh-proxy %s\n", name ? name : "%h");
	if (arguments->json)
		output_json_member("config", json_from_span(buffer_span(&block)));
	else
		fputs(buffer_text(&block), stdout);
	return 0;
}

const struct subcommand ssh_config_command = {
	.name = "ssh-config",
	.usage = "[NAME]",
	.summary = "Print a Host block with which ssh, scp and rsync reach NAME.cordon",
	.details = "Without a name, one block serves every sandbox.",
	.examples = "cordon ssh-config >>~/.ssh/config",
	.options = TAKES(NAME),
	.run = config,
};
