/* forward start, stop and list. */
#include <stdio.h>

#include "cli/command.h"
#include "cli/output.h"
#include "runtime/api/forwards.h"

static int take_port_and_name(struct arguments *arguments, struct session *session,
			      const char **ret_port, const char **ret_name, struct error *err)
{
	if (!(*ret_port = arguments_take(arguments)))
		return misuse(err, "give the port");
	return command_take_only_name(arguments, session, ret_name, err);
}

static int start(struct arguments *arguments, struct session *session, struct error *err)
{
	bool detached = option_value(arguments, OPTION_DETACH);
	const char *where, *name;
	int named = take_port_and_name(arguments, session, &where, &name, err);

	if (named < 0)
		return named;
	if (session_open(session, name, err) < 0 ||
	    forwards_start(session, where, detached, err) < 0)
		return FAILED;
	if (arguments->json)
		output_json(must(json_pack("{s:s, s:s}", "sandbox", name, "forwarding", where)));
	else
		output_line("forwarding %s to %s%s", where, name,
			    detached ? "" : "; Ctrl-C ends it");
	fflush(stdout);
	return detached ? 0 : forwards_wait(session, err);
}

const struct subcommand forward_start_command = {
	.name = "forward start",
	.usage = "[ADDR:][HOSTPORT:]PORT [NAME] [-d]",
	.summary = "Reach a server in a sandbox on a port of this machine",
	.details = "ADDR is 127.0.0.1 by default, and HOSTPORT is PORT. A forward ends when its "
		   "sandbox stops.",
	.examples = "cordon forward start 8000 coder-sandbox -d\ncordon forward start 3001:3000 "
		    "coder-sandbox",
	.options = TAKES(NAME) | TAKES(DETACH),
	.run = start,
};

static int stop(struct arguments *arguments, struct session *session, struct error *err)
{
	const char *where, *name;
	uint64_t port;
	int named = take_port_and_name(arguments, session, &where, &name, err);

	if (named < 0)
		return named;
	if (!span_to_number(span_of(where), UINT16_MAX, &port))
		return misuse(err, "'%s' is not a port; write it like 8000", where);
	if (session_find(session, name, err) < 0 || forwards_stop(session, (uint16_t)port, err) < 0)
		return FAILED;
	if (arguments->json)
		output_json(must(json_pack("{s:s, s:i}", "sandbox", name, "stopped", (int)port)));
	return 0;
}

const struct subcommand forward_stop_command = {
	.name = "forward stop",
	.usage = "HOSTPORT [NAME]",
	.summary = "Stop taking connections on a forwarded port",
	.examples = "cordon forward stop 8000 coder-sandbox",
	.options = TAKES(NAME),
	.run = stop,
};

static int list(struct arguments *arguments, struct session *session, struct error *err)
{
	json_auto_t *rows = must(json_array());
	auto_arena struct arena arena = { 0 };
	struct port_forwards forwards = { 0 };

	if (command_check_end(arguments, err) < 0)
		return MISUSED;
	if (forwards_list(session, &forwards, &arena, err) < 0)
		return FAILED;
	for (const struct port_forward *one = forwards.items; one < forwards.items + forwards.count;
	     one++)
		json_array_append_new(rows,
				      json_pack("{s:s, s:s, s:i, s:i}", "sandbox", one->sandbox,
						"address", one->address, "port", (int)one->port,
						"sandbox_port", (int)one->sandbox_port));
	output_rows("forwards", rows, "sandbox address port sandbox_port", arguments->json);
	return 0;
}

const struct subcommand forward_list_command = {
	.name = "forward list",
	.usage = "[--json]",
	.summary = "List the forwarded ports",
	.examples = "cordon forward list",
	.run = list,
};
