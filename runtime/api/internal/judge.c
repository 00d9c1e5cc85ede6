#include "runtime/api/internal/judge.h"

#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/lib/wire/helper.h"
#include "runtime/lib/wire/protocol.h"

static int no_answer(struct error *err)
{
	return fail(err, ERR_INTERNAL,
		    "cordon-verdict ended without a verdict; do not trust the code, and run "
		    "'cordon doctor'");
}

static void receive_pieces(int socket, struct message *reply)
{
	struct buffer whole = { 0 };

	while (buffer_length(&whole) <= MESSAGE_BODY_MAX && message_receive(socket, reply) > 0) {
		buffer_add_span(&whole, buffer_span(&reply->body));
		if (reply->type != MSG_JUDGE)
			break;
	}
	buffer_free(&reply->body);
	reply->body = whole;
}

static int ask(const struct message *evidence, size_t count, const struct message *question,
	       struct message *reply, struct error *err)
{
	int socket, unsent = 0;
	pid_t pid;

	if (helper_spawn("cordon-verdict", &socket, &pid, err) < 0)
		return -1;
	for (size_t i = 0; i <= count && unsent == 0; i++)
		unsent = message_send(socket, i < count ? &evidence[i] : question) < 0 ? errno : 0;
	if (unsent == 0)
		receive_pieces(socket, reply);
	close(socket);
	TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
	if (unsent != 0 && unsent != EPIPE)
		return fail(err, unsent, "cannot send to cordon-verdict");
	if (reply->type != MSG_ERROR)
		return reply->type == MSG_DONE ? 0 : no_answer(err);
	message_get_error(reply, err);
	return -1;
}

int judge_ask_runs(struct inspection_facts *facts, struct plan *plan, struct error *err)
{
	auto_message struct message question = { .type = MSG_JUDGE }, reply = { 0 };
	auto_facts struct inspection_facts more = { 0 };
	auto_plan struct plan reasons = { 0 };

	plan_put(&question, facts, plan);
	if (ask(NULL, 0, &question, &reply, err) < 0)
		return -1;
	if (!plan_get(&reply, &more, &reasons) ||
	    (more.runs.count > 0 && facts->runs.count + more.runs.count > RUNS_MAX + 1))
		return no_answer(err);
	for (size_t i = 0; i < more.runs.count; i++) {
		struct run *next = &more.runs.items[i],
			   *run = plan_add_run(plan, facts, next->script,
					       reasons.attempts.items[i]);

		run->reason = arena_copy_text(&facts->arena, next->reason);
		run->argv = next->argv;
		next->argv = (struct strings){ 0 };
	}
	return 0;
}

int judge_ask_verdict(const struct inspection_request *request,
		      const struct inspection_facts *facts, const struct plan *plan,
		      const struct message *evidence, size_t count, struct error *err)
{
	auto_message struct message question = { .type = MSG_JUDGE }, reply = { 0 };

	plan_put(&question, facts, plan);
	message_copy_fd(&question, FD_REPORT, request->report);
	if (request->page >= 0)
		message_copy_fd(&question, FD_HTML, request->page);
	if (ask(evidence, count, &question, &reply, err) < 0)
		return -1;
	return reply.id <= VERDICT_DANGEROUS ? (int)reply.id : no_answer(err);
}
