#include "runtime/frontends/mcp/worker.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "runtime/api/ownership.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/wire/protocol.h"

/* Its one message has the result's text and, if it made a sandbox, whether to keep it and then
 * that. */
static void work(int socket, struct tool_call *call)
{
	json_t *result = catalogue_call(call);
	struct message reply = { .type = MSG_DONE };
	struct buffer text = { 0 };

	json_write(&text, result, JSON_COMPACT);
	message_put_span(&reply, buffer_span(&text));
	if (call->hands_over) {
		message_put_number(&reply, tool_switch(call, "keep"));
		ownership_put(call->session, &reply);
	}
	_exit(message_send(socket, &reply) < 0);
}

int worker_start(struct worker *worker, struct tool_call *call, struct error *err)
{
	auto_fd int theirs = -1;
	pid_t server = getpid();

	if (message_socket_pair(&worker->socket, &theirs, err) < 0)
		return -1;
	worker->pid = fork();
	if (worker->pid < 0) {
		close_fd(&worker->socket);
		return fail(err, errno, "cannot start a process for the call");
	}
	if (worker->pid > 0)
		return 0;
	close(worker->socket);
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == server)
		work(theirs, call);
	_exit(1);
}

json_t *worker_finish(struct worker *worker, struct owned *owned)
{
	auto_fd int socket = take_fd(&worker->socket);
	auto_message struct message reply = { 0 };

	message_receive(socket, &reply);

	struct span text = message_get_span(&reply);
	json_auto_t *result =
		reply.malformed ? NULL : json_loadb(text.data, text.length, JSON_ALLOW_NUL, NULL);
	if (!result)
		return catalogue_failure("the call's process ended without an answer; try again");
	if (reply.fd_count == 0)
		return json_incref(result);

	auto_session struct session *made = session_new(NULL);
	bool is_kept = message_get_number(&reply, 1);
	struct error err;

	if (ownership_get(made, &reply, &err) < 0)
		return catalogue_failure(err.text);
	if (is_kept)
		ownership_keep(made);
	else
		owned_add(owned, &made);
	return json_incref(result);
}

void worker_abandon(struct worker *worker, bool kills)
{
	if (kills && worker->pid > 0)
		kill(worker->pid, SIGKILL);
	shutdown(worker->socket, SHUT_RDWR); /* its younger siblings hold this end too */
	close_fd(&worker->socket);
}
