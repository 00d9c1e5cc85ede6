#include "runtime/frontends/mcp/server.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/frontends/mcp/worker.h"
#include "runtime/lib/base/fd.h"

enum { READ_BYTES = 256 * 1024, BATCH_MAX = 1000, GRACE_MS = 1000 };

struct pending {
	struct worker worker;
	struct rpc_step step; /* it holds a reference to the id */
	json_t *batch;        /* the replies so far, or NULL */
};

struct server {
	struct session *session;
	const struct mcp_config *config;
	struct owned owned;
	struct pending calls[MCP_CALLS_MAX];
	size_t call_count;
	struct buffer input;
	bool is_skipping; /* the rest of a line that is too long */
	bool has_ended, cannot_write;
};

/* Takes `reply`. */
static void respond(struct server *server, json_t *batch, json_t *reply)
{
	auto_buffer struct buffer line = { 0 };

	if (batch) {
		json_array_append_new(batch, reply);
		return;
	}
	json_write(&line, reply, JSON_COMPACT);
	json_decref(reply);
	server->cannot_write |= fd_write_all(STDOUT_FILENO, buffer_span(&line)) < 0;
}

/* A batch, which only version 2025-03-26 has, is answered by whoever lets go of it last. */
static void release_batch(struct server *server, json_t *batch)
{
	if (batch && batch->refcount == 1 && json_array_size(batch) > 0)
		respond(server, NULL, batch);
	else
		json_decref(batch);
}

static void remove_call(struct server *server, struct pending *call)
{
	json_decref(call->step.id);
	release_batch(server, call->batch);
	*call = server->calls[--server->call_count];
}

static bool is_creating(const struct pending *call)
{
	return strcmp(call->step.tool.name, "sandbox_create") == 0;
}

/* Sandboxes that are still being made count too. */
static int check_room(struct server *server, const struct pending *call, struct error *err)
{
	if (server->call_count == MCP_CALLS_MAX)
		return fail(err, ERR_LIMIT,
			    "%d calls are running, which is the most; wait for one, or cancel it",
			    MCP_CALLS_MAX);
	if (!is_creating(call))
		return 0;

	int count = owned_count(&server->owned, server->config, server->session, err);
	if (count < 0)
		return -1;
	for (size_t i = 0; i < server->call_count; i++)
		count += is_creating(&server->calls[i]);
	if (count >= OWNED_MAX)
		return fail(err, ERR_LIMIT,
			    "you have %d sandboxes, the most that you may; use sandbox_delete",
			    count);
	return 0;
}

static void start_call(struct server *server, const struct rpc_step *step, json_t *batch)
{
	struct tool_call work = { &step->tool, server->config, &server->owned, step->arguments,
				  server->session };
	struct pending call = { .step = *step };
	struct error err;

	if (check_room(server, &call, &err) < 0 || worker_start(&call.worker, &work, &err) < 0) {
		respond(server, batch,
			rpc_result(step->id, catalogue_failure(err.text), step->is_stateless));
		return;
	}
	json_incref(step->id);
	call.batch = json_incref(batch);
	server->calls[server->call_count++] = call;
}

static void finish_call(struct server *server, struct pending *call)
{
	respond(server, call->batch,
		rpc_result(call->step.id, worker_finish(&call->worker, &server->owned),
			   call->step.is_stateless));
	remove_call(server, call);
}

/* A sandbox's maker is left to finish, so that a keeper is there to delete what it made. */
static void cancel_call(struct server *server, struct pending *call)
{
	worker_abandon(&call->worker, !is_creating(call));
	remove_call(server, call);
}

static void handle_message(struct server *server, json_t *message, json_t *batch)
{
	struct rpc_step step = rpc_read(server->config, message);

	if (step.kind == RPC_REPLY)
		respond(server, batch, step.reply);
	else if (step.kind == RPC_CALL)
		start_call(server, &step, batch);
	for (size_t i = server->call_count; step.kind == RPC_CANCEL && i-- > 0;)
		if (json_equal(server->calls[i].step.id, step.id))
			cancel_call(server, &server->calls[i]);
}

static void handle_line(struct server *server, struct span line)
{
	json_error_t fault;
	json_auto_t *message =
		json_loadb(line.data, line.length,
			   JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, &fault);
	size_t count = json_array_size(message);

	if (!message) {
		respond(server, NULL,
			rpc_error(NULL, RPC_PARSE_ERROR,
				  "at byte %d: %s; send one JSON value a line", fault.position,
				  fault.text));
	} else if (count > 0 && count <= BATCH_MAX) {
		json_t *batch = must(json_array());

		for (size_t i = 0; i < count; i++)
			handle_message(server, json_array_get(message, i), batch);
		release_batch(server, batch);
	} else {
		handle_message(server, message, NULL);
	}
}

static void read_input(struct server *server)
{
	struct buffer *input = &server->input;
	size_t searched = buffer_length(input);
	ssize_t got = buffer_read(input, STDIN_FILENO, READ_BYTES);

	server->has_ended = got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR);
	if (server->has_ended)
		buffer_add_byte(input, '\n');
	for (; buffer_length(input) > 0; searched = 0) {
		struct span all = buffer_span(input),
			    line = span_first(all, searched + span_find(span_after(all, searched),
									span_of("\n")));
		bool is_whole = line.length < all.length;

		if (line.length > MCP_LINE_MAX && !server->is_skipping) {
			respond(server, NULL,
				rpc_error(
					NULL, RPC_INVALID_REQUEST,
					"a message may have 16 MiB; write a large file in parts"));
			server->is_skipping = true;
		}
		if (!is_whole && !server->is_skipping)
			return;
		if (!server->is_skipping && span_while(line, " \t\r") < line.length)
			handle_line(server, line);
		server->is_skipping &= !is_whole;
		buffer_consume(input, line.length + is_whole);
	}
}

/* A worker that has ended may still have its answer to give, but its id is no longer to be used. */
static void reap(struct server *server)
{
	for (pid_t pid; (pid = waitpid(-1, NULL, WNOHANG)) > 0;)
		for (size_t i = 0; i < server->call_count; i++)
			if (server->calls[i].worker.pid == pid)
				server->calls[i].worker.pid = 0;
}

static bool poll_once(struct server *server)
{
	struct pollfd watched[MCP_CALLS_MAX + 1] = { { server->has_ended ? -1 : STDIN_FILENO,
						       POLLIN } };

	reap(server);
	for (size_t i = 0; i < server->call_count; i++)
		watched[i + 1] = (struct pollfd){ server->calls[i].worker.socket, POLLIN };
	if (TEMP_FAILURE_RETRY(
		    poll(watched, server->call_count + 1, server->has_ended ? GRACE_MS : -1)) <= 0)
		return false;
	for (size_t i = server->call_count; i-- > 0;)
		if (watched[i + 1].revents)
			finish_call(server, &server->calls[i]);
	if (watched[0].revents)
		read_input(server);
	return !server->cannot_write && (!server->has_ended || server->call_count > 0);
}

void mcp_serve(struct session *session, const struct mcp_config *config)
{
	auto_free struct server *server = xcalloc(1, sizeof(*server));

	server->session = session;
	server->config = config;

	while (poll_once(server))
		continue;
	while (server->call_count > 0)
		(is_creating(&server->calls[0]) ? finish_call : cancel_call)(server,
									     &server->calls[0]);
	owned_delete_all(&server->owned, session);
	buffer_free(&server->input);
}
