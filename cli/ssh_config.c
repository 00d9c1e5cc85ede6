#include "cli/ssh_config.h"

#include "cli/command.h"
#include "cli/gateway.h"
#include "cli/output.h"
#include "runtime/lib/base/environment.h"
#include "runtime/lib/base/program.h"
#include "runtime/lib/base/text.h"
#include "runtime/lib/files/pump.h"
#include "runtime/lib/wire/layout.h"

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

/* As lines of a keyword in lower case and its value. With `bare`, ssh's own defaults. */
static int read_settings(const char *host, bool bare, struct buffer *settings, struct error *err)
{
	const char *argv[] = { "ssh", bare ? "-GFnone" : "-G", "--", host, NULL };
	struct program ssh = { "ssh" };

	if (program_start(&ssh, (char **)argv, environment_all(),
			  (struct program_streams){ -1, -1 }, err) < 0)
		return -1;
	return program_finish(&ssh, capture_whole, settings, err);
}

/* ssh takes the first value that it finds, so a "Host *" further up outranks the block. */
static void warn_of_overrides(const char *host, struct span settings)
{
	auto_buffer struct buffer harmless = { 0 };
	struct error ignored;

	read_settings(host, true, &harmless, &ignored);
	buffer_add_text(&harmless, "user " SANDBOX_USER "\n");
	for (struct span line; span_next(&settings, "\n", &line);) {
		auto_free char *whole = xformat("\n%.*s\n", SPAN_ARGS(line));

		if ((span_starts(line, "forwardagent ") || span_starts(line, "forwardx11 ") ||
		     span_starts(line, "user ")) &&
		    !strstr(buffer_text(&harmless), whole))
			output_message(
				"your ssh settings give %s '%.*s'; unless you mean that, put the "
				"block of 'cordon ssh-config' at the top of ~/.ssh/config",
				host, SPAN_ARGS(line));
	}
}

int ssh_config_check(const char *host, struct error *err)
{
	auto_buffer struct buffer settings = { 0 };

	if (read_settings(host, false, &settings, err) < 0)
		return fail_advising(err, "see what 'ssh -G %s' says", host);
	if (!strstr(buffer_text(&settings), " ssh-proxy "))
		return fail(err, ERR_NOT_FOUND,
			    "ssh does not know %s; run: cordon ssh-config >>~/.ssh/config", host);
	warn_of_overrides(host, buffer_span(&settings));
	return 0;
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

	auto_free char *host = xformat("%s.cordon", name ? name : "NAME");
	auto_buffer struct buffer present = { 0 };
	if (read_settings(host, false, &present, err) == 0)
		warn_of_overrides(host, buffer_span(&present));
	buffer_add_byte(&block, '\n'); /* the file's last line may lack its own */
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
