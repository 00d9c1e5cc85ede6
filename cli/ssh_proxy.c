/*
 * ssh's ProxyCommand. It runs OpenSSH's own server as a command in the
 * sandbox, on its standard streams. Nothing listens, and whoever can run that command could run any
 * other there, so there is no key to check on either side.
 */
#include <string.h>

#include "cli/execute.h"

/* sshd starts each session with an environment of its own, so SetEnv hands it the sandbox's. */
static const char server[] =
	"sshd=$(PATH=$PATH:/usr/sbin:/sbin; command -v sshd) ||\n"
	"  { echo 'cordon: there is no sshd; install openssh-server on the host, or in the' \\\n"
	"    'image if the sandbox has one' >&2; exit 127; }\n"
	"[ \"$USER\" != root ] ||\n"
	"  { echo 'cordon: sshd cannot run as root here; stop the sandbox, and give it' \\\n"
	"    '--user sandbox with cordon policy set' >&2; exit 126; }\n"
	"own=/tmp/.cordon-ssh; mkdir -p $own &&\n"
	"{ [ -e $own/key ] || ssh-keygen -q -t ed25519 -N '' -f $own/$$ </dev/null; } &&\n"
	"{ ln $own/$$ $own/key 2>/dev/null; rm -f $own/$$ $own/$$.pub; } &&\n"
	"awk 'BEGIN { printf \"SetEnv\"; for (name in ENVIRON) {\n"
	"  pair = name \"=\" ENVIRON[name]; gsub(/[\\\\\"]/, \"\\\\\\\\&\", pair)\n"
	"  if (pair !~ /^(TERM|PWD)=|\\n/) printf \" \\\"%s\\\"\", pair } }' >$own/$$ &&\n"
	"mv $own/$$ $own/config &&\n"
	"exec \"$sshd\" -i -f $own/config -h $own/key -o PermitEmptyPasswords=yes \\\n"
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
