/*
 * An MCP client's lines, through the real server. In place of each tool, its arguments are
 * checked.
 */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runtime/api/ownership.h"
#include "runtime/api/sandboxes.h"
#include "runtime/frontends/mcp/server.h"
#include "runtime/frontends/mcp/worker.h"
#include "runtime/lib/base/fd.h"
#include "tests/fuzz/support.h"

static const json_t *schema_of(const struct tool_call *call)
{
	static json_t *tools;
	size_t i = 0;

	if (!tools)
		tools = catalogue_list(call->config);
	while (strcmp(json_text(must(json_array_get(tools, i)), "name"), call->tool->name) != 0)
		i++;
	return json_object_get(json_array_get(tools, i), "inputSchema");
}

static const char *type_of(const json_t *value)
{
	return json_is_string(value)                                    ? "string" :
	       json_is_boolean(value)                                   ? "boolean" :
	       json_is_array(value)                                     ? "array" :
	       json_is_integer(value) && json_integer_value(value) >= 0 ? "integer" :
									  "other";
}

/* A tool is run only with what the schema in tools/list allows. */
static int run_tool(struct tool_call *call, struct error *err)
{
	const json_t *schema = schema_of(call), *value;
	const char *name;
	size_t index;

	json_array_foreach(json_object_get(schema, "required"), index, value) {
		const json_t *given = json_object_get(call->arguments, json_string_value(value));

		check(given && !json_is_null(given));
	}
	json_object_foreach((json_t *)call->arguments, name, value) {
		const json_t *property =
			json_object_get(json_object_get(schema, "properties"), name);

		check(property);
		check(json_is_null(value) ||
		      strcmp(json_text(property, "type"), type_of(value)) == 0);
	}
	check(tool_timeout_ms(call, 1) > 0);
	buffer_add_span(&call->bytes, tool_data(call, "content"));
	call->is_image = strstr(call->tool->name, "screenshot");
	call->object = call->tool->only_reads ? json_deep_copy(call->arguments) : NULL;
	return mcp_config_find_policy(call->config, tool_text(call, "profile"), err) ? 0 : -1;
}

IN_PLACE_OF(owned_find);
int fake_owned_find(const struct owned *owned, const struct mcp_config *config,
		    struct session *session, const char *name, struct error *err)
{
	return sandbox_check_name(name, err);
}

IN_PLACE_OF(ownership_count_kept);
int fake_ownership_count_kept(struct session *session, const struct kept_filter *filter,
			      struct error *err)
{
	return 0;
}

IN_PLACE_OF(worker_start);
int fake_worker_start(struct worker *worker, struct tool_call *call, struct error *err)
{
	auto_message struct message reply = { 0 };
	auto_buffer struct buffer text = { 0 };
	struct tool_call harmless = *call;
	struct tool tool = *call->tool;
	auto_fd int theirs = -1;

	tool.run = run_tool;
	harmless.tool = &tool;

	json_auto_t *result = catalogue_call(&harmless);
	json_write(&text, result, JSON_COMPACT);
	message_put_span(&reply, buffer_span(&text));
	check(message_socket_pair(&worker->socket, &theirs, err) == 0 &&
	      message_send(theirs, &reply) == 0);
	worker->pid = 0;
	return 0;
}

static void check_reply(const json_t *reply)
{
	const json_t *id = json_object_get(reply, "id"), *error = json_object_get(reply, "error");

	check(strcmp(json_text(reply, "jsonrpc"), "2.0") == 0 && json_object_size(reply) == 3);
	check(error ? *json_text(error, "message") :
		      json_is_object(json_object_get(reply, "result")));
	check(json_is_string(id) || json_is_integer(id) || (error && json_is_null(id)));
}

static void serve(struct span input, struct buffer *output)
{
	static struct offered_policy coder = { "coder" };
	struct mcp_config config = { { &coder, 1 }, .agent = "agent" };
	auto_session struct session *session = session_new(NULL);
	auto_fd int from = fd_seal(input), to = memfd_create("replies", MFD_CLOEXEC);

	check(lseek(from, 0, SEEK_SET) == 0 && dup2(from, STDIN_FILENO) >= 0 &&
	      dup2(to, STDOUT_FILENO) >= 0);
	mcp_serve(session, &config);
	check(lseek(to, 0, SEEK_SET) == 0);
	drain(to, output);
}

void fuzz_one(struct span input)
{
	auto_buffer struct buffer output = { 0 };

	serve(input, &output);
	check(is_harmless_text(buffer_span(&output), "\n"));
	for (struct span rest = buffer_span(&output); rest.length > 0;) {
		struct span line = take_until(&rest, '\n');
		json_auto_t *value = json_loadb(line.data, line.length, JSON_ALLOW_NUL, NULL);

		for (size_t i = 0; i == 0 || i < json_array_size(value); i++)
			check_reply(json_is_array(value) ? json_array_get(value, i) : value);
		take_until(&input, '\n'); /* no more lines than it was sent */
		check(input.length > 0 || rest.length == 0);
	}
}
