/*
 * ssh-config and ssh-proxy. ssh's ProxyCommand runs OpenSSH's own server as a command in the
 * sandbox, on its standard streams. Nothing listens, and whoever can run that command could run any
 * other there, so there is no key to check on either side.
 */
#include <string.h>

#include "cli/execute.h"
#include "cli/gateway.h"
#include "cli/output.h"
#include "runtime/lib/base/text.h"

#define OPENSHELL_PREFIX "openshell-"

/* sshd starts each session with an environment of its own, so SetEnv hands it the sandbox's. */
static const char server[] =
	"sshd=$(PATH=$PATH:/usr/sbin:/sbin; command -v sshd) ||\n"
	"  { echo 'cordon: there is no sshd; install openssh-server' >&2; exit 127; }\n"
	"[ \"$USER\" = sandbox ] ||\n"
	"  { echo 'cordon: sshd cannot run in an image; use cordon connect' >&2; exit 126; }\n"
	"own=$(mktemp -d) && trap 'rm -r \"$own\"' EXIT &&\n"
	"ssh-keygen -q -t ed25519 -N '' -f \"$own/key\" </dev/null &&\n"
	"awk 'BEGIN { printf \"SetEnv\"; for (name in ENVIRON) {\n"
	"  pair = name \"=\" ENVIRON[name]; gsub(/[\\\\\"]/, \"\\\\\\\\&\", pair)\n"
	"  if (pair !~ /^(TERM|PWD)=|\\n/) printf \" \\\"%s\\\"\", pair } }' >\"$own/config\" &&\n"
	"\"$sshd\" -i -f \"$own/config\" -h \"$own/key\" -o PermitEmptyPasswords=yes \\\n"
	"  -o 'Subsystem sftp internal-sftp'";

static int proxy(struct arguments *arguments, struct session *session, struct error *err)
{
	auto_exec_request struct exec_request request = { 0 };
	const char *host = arguments_take(arguments);

	if (!host)
		return misuse(err, "name a sandbox");

	auto_free char *name = span_dup(span_first(span_of(host), strcspn(host, ".")));
	if (sandbox_check_name(name, err) < 0 || command_check_end(arguments, err) < 0)
		return MISUSED;
	strings_add(&request.spawn.argv, "/bin/sh");
	strings_add(&request.spawn.argv, "-c");
	strings_add(&request.spawn.argv, server);
	request.spawn.separate_stderr = true;
	return command_use(session, name, err) < 0 ? FAILED :
						     execute(arguments, session, &request, err);
}

const struct subcommand ssh_proxy_command = {
	.name = "ssh-proxy",
	.usage = "NAME[.cordon]",
	.summary = "Speak ssh on the standard streams, as ssh-config has ssh ask for",
	.examples = "ssh -o ProxyCommand='cordon ssh-proxy api' sandbox@api",
	.exits_as_it = true,
	.run = proxy,
};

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
	auto_buffer struct buffer line = { 0 };
	const char *name = NULL;
	int named = command_is_openshell() ?
			    command_take_only_name(arguments, session, &name, err) :
			    command_take_optional_name(arguments, &name, err);

	if (named < 0)
		return named;
	add_word(&line, program ? program : "cordon");
	add_word(&line, "-g");
	add_word(&line, gateway_chosen() ? gateway_chosen() : "local");
	if (command_is_openshell())
		output_line("Host " OPENSHELL_PREFIX "%s " OPENSHELL_PREFIX "%s.default", name,
			    name);
	else
		output_line("Host %s.cordon", name ? name : "*");
	for (size_t i = 0; i < COUNT(settings); i++)
		output_line("    %s", settings[i]);
	output_line("    ProxyCommand%s ssh-proxy %s", buffer_text(&line), name ? name : "%h");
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
