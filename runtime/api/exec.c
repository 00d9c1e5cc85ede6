#include "runtime/api/exec.h"

#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "runtime/api/internal/exec_ask.h"
#include "runtime/api/internal/handle.h"
#include "runtime/api/internal/link.h"
#include "runtime/lib/base/environment.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/wire/protocol.h"

void exec_request_free(struct exec_request *request)
{
	spawn_free(&request->spawn);
	strings_free(&request->variables);
}

void streams_close(struct streams *streams)
{
	for (size_t i = 0; i < COUNT(streams->fds); i++)
		close_fd(&streams->fds[i]);
}

void exec_result_free(struct exec_result *result)
{
	journal_records_free(&result->denials);
}

static int read_result(struct message *reply, struct exec_result *result, struct error *err)
{
	result->exit_code = (int)message_get_number(reply, UINT8_MAX);
	result->timed_out_after = message_get_number(reply, UINT64_MAX);
	message_get_error(reply, &result->failure);

	struct span denials = message_get_span(reply);
	json_auto_t *records =
		denials.length ? json_loadb(denials.data, denials.length, JSON_ALLOW_NUL, NULL) :
				 json_array();
	journal_records_read(&result->denials, records);
	span_to_text(span_of(message_get_text(reply)), result->limit, sizeof(result->limit));
	error_set(&result->limit_words, 0, "%s", message_get_text(reply));
	error_set(&result->hint, 0, "%s", message_get_text(reply));
	if (reply->type != MSG_FINISHED || reply->malformed || !records)
		return fail(err, 0,
			    "the keeper's answer is malformed; stop the sandbox and try again");
	return 0;
}

int exec_ask(struct session *session, const struct exec_request *request, enum tending tending,
	     struct message *reply, struct error *err)
{
	auto_message struct message order = { .type = MSG_EXEC };
	auto_exec_result struct exec_result result = { 0 };

	spawn_put(&order, &request->spawn);
	message_put_number(&order, request->timeout_ms);
	message_put_number(&order, tending);
	message_put_list(&order, request->variables.items);
	message_put_list(&order,
			 environment_all()); /* the keeper picks out what the policy passes */
	if (link_ask(session, true, &order, reply, err) < 0)
		return -1;
	if (reply->type != MSG_FINISHED)
		return 0;
	if (read_result(reply, &result, err) < 0)
		return -1;
	*err = *result.limit ? result.limit_words : result.failure;
	return *err->text ?
		       -1 :
		       fail(err, ERR_UNAVAILABLE, "the command was ended before it could start");
}

static int start_with_streams(struct session *session, const struct exec_request *request,
			      enum tending tending, struct streams *streams, struct error *err)
{
	auto_message struct message reply = { 0 };

	if (exec_ask(session, request, tending, &reply, err) < 0)
		return -1;
	for (int i = 0; i < 2 + request->spawn.separate_stderr; i++)
		streams->fds[i] = message_take_fd(&reply, fd_name_after(FD_STDIN, i));
	return reply.malformed ? fail(err, ERR_LIMIT,
				      "cannot take the command's streams; raise 'ulimit -n'") :
				 0;
}

int exec_start(struct session *session, const struct exec_request *request, struct streams *streams,
	       struct error *err)
{
	return start_with_streams(session, request, TENDED_BY_CALLER, streams, err);
}

int exec_hand_over(struct session *session, const struct exec_request *request,
		   struct streams *streams, struct error *err)
{
	return start_with_streams(session, request, TENDED_BY_ANYONE, streams, err);
}

int exec_detach(struct session *session, const struct exec_request *request, uint32_t *ret_id,
		struct error *err)
{
	auto_message struct message reply = { 0 };
	int result = exec_ask(session, request, TENDED_BY_KEEPER, &reply, err);

	*ret_id = reply.id;
	return result;
}

void exec_signal(const struct session *session, int signal, bool must_end)
{
	auto_message struct message order = { .type = MSG_SIGNAL };

	message_put_number(&order, (uint64_t)signal);
	message_put_number(&order, must_end);
	message_send(session->keeper, &order); /* a keeper that has gone shows in exec_wait */
}

int exec_end_descriptor(const struct session *session)
{
	return session->keeper;
}

int exec_wait(struct session *session, struct exec_result *result, struct error *err)
{
	auto_message struct message reply = { 0 };

	return link_receive(session, &reply, err) < 0 ? -1 : read_result(&reply, result, err);
}

void exec_leave_outputs(const struct session *session, struct streams *streams)
{
	auto_message struct message order = { .type = MSG_ADOPT };

	for (int i = STDOUT_FILENO; i <= STDERR_FILENO; i++) {
		struct pollfd output = { .fd = streams->fds[i] };

		if (output.fd >= 0 && poll(&output, 1, 0) == 0) /* not hung up */
			message_put_fd(&order, fd_name_after(FD_STDIN, i),
				       take_fd(&streams->fds[i]));
	}
	if (order.fd_count > 0)
		message_send(session->keeper, &order);
}
