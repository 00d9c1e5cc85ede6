#include "runtime/api/inspection.h"

#include "runtime/api/capture.h"
#include "runtime/api/internal/inspection_setup.h"
#include "runtime/api/internal/link.h"
#include "runtime/api/sandboxes.h"
#include "runtime/lib/base/clock.h"
#include "runtime/lib/wire/helper.h"
#include "runtime/lib/wire/protocol.h"

enum { OUTPUT_KEPT = 16 * 1024 };

/* The last line of a script's errors that says something. Node ends them with a stack. */
static struct span last_line(struct span text)
{
	struct span last = { 0 };

	for (struct span line; span_next(&text, "\r\n", &line);)
		if (span_trim(line).length > 0 && !span_starts(line, "Node.js v") &&
		    !span_starts(line, "    at ") && !span_is(line, "}"))
			last = span_trim(line);
	return span_first(last, 200);
}

static struct span keep(struct inspection_facts *facts, struct span text)
{
	return (struct span){ arena_copy(&facts->arena, text.length ? text.data : "", text.length),
			      text.length };
}

static void record_outcome(struct inspection_facts *facts, struct run *run,
			   const struct exec_result *result, const struct capture *captures)
{
	bool never_ran = *result->failure.text && (result->exit_code == EXIT_NOT_FOUND ||
						   result->exit_code == EXIT_NOT_EXECUTABLE);
	bool failed = result->exit_code || *result->limit;
	struct span reason = *result->limit ? span_of(result->limit_words.text) :
			     *result->failure.text ?
					      span_of(result->failure.text) :
					      last_line(buffer_span(&captures[RUN_STDERR].bytes));

	run->status = never_ran               ? RUN_NOT_RUN :
		      result->timed_out_after ? RUN_TIMED_OUT :
		      failed                  ? RUN_FAILED :
						RUN_FINISHED;
	run->reason = failed ? keep(facts, reason).data : "";
	run->exit_code = (uint64_t)result->exit_code;
}

/* Past the part of the output that is kept, a decoy is looked for only as plain text. */
static void record_output(struct inspection_facts *facts, struct run *run, struct capture *captures)
{
	auto_buffer struct buffer found = { 0 };

	for (size_t stream = RUN_STDOUT; stream <= RUN_STDERR; stream++) {
		struct span output = buffer_span(&captures[stream].bytes);

		for (size_t i = 0; output.length > OUTPUT_KEPT && i < facts->decoys.count; i++)
			if (span_find(output, span_of(facts->decoys.items[i].secret)) <
			    output.length)
				buffer_printf(&found, "%s\n", facts->decoys.items[i].secret);
		run->outputs[stream] = keep(facts, span_first(output, OUTPUT_KEPT));
		buffer_free(&captures[stream].bytes);
	}
	run->outputs[RUN_PRINTED_LATER] = keep(facts, buffer_span(&found));
}

static int run_one(struct session *session, struct inspection_facts *facts, struct run *run,
		   uint64_t timeout_ms, struct error *err)
{
	struct exec_request request = { .spawn = { .argv = run->argv,
						   .separate_stderr = true,
						   .survivors = SURVIVORS_AWAITED },
					.timeout_ms = timeout_ms };
	auto_exec_result struct exec_result result = { 0 };
	struct capture captures[2] = { 0 };
	int ran = capture_run(session, &request, span_of(""), captures, &result, err);

	if (ran == 0)
		record_outcome(facts, run, &result, captures);
	record_output(facts, run, captures);
	return ran;
}

static int collect_evidence(struct session *session, struct inspection_facts *facts,
			    uint64_t timeout_ms, struct message *evidence, struct error *err)
{
	uint64_t began = clock_milliseconds();

	if (link_start(session, err) < 0)
		return -1;
	for (struct run *run = facts->runs.items; run < facts->runs.items + facts->runs.count;
	     run++)
		if (run->argv.count > 0 && run_one(session, facts, run, timeout_ms, err) < 0)
			return -1;
	facts->duration_ms = clock_milliseconds() - began;

	int asked =
		link_ask(session, false, &(struct message){ .type = MSG_EVIDENCE }, evidence, err);
	if (asked < 0 && err->kind == ERR_LIMIT)
		return -1;
	if (asked <= 0 || evidence->fd_count != EVIDENCE_SOURCES)
		return fail(err, evidence->lost_fds ? ERR_LIMIT : ERR_UNAVAILABLE,
			    "the sandbox ended during the inspection, so there is no verdict; run "
			    "it again");
	return 0;
}

static int ask_verdict(const struct inspection_request *request,
		       const struct inspection_facts *facts, struct message *evidence,
		       struct error *err)
{
	auto_message struct message question = { .type = MSG_JUDGE }, reply = { 0 };
	auto_buffer struct buffer text = { 0 };

	facts_write(facts, &text);
	message_put_span(&question, buffer_span(&text));
	for (int name = FD_TRACER_LOG; name < FD_TRACER_LOG + EVIDENCE_SOURCES; name++)
		message_put_fd(&question, name, message_take_fd(evidence, name));
	message_copy_fd(&question, FD_REPORT, request->report);
	if (request->page >= 0)
		message_copy_fd(&question, FD_HTML, request->page);
	if (helper_ask("cordon-verdict", &question, &reply, err) < 0)
		return -1;
	if (reply.type == MSG_DONE && reply.id <= VERDICT_DANGEROUS)
		return (int)reply.id;
	if (reply.type != MSG_ERROR)
		return fail(err, ERR_INTERNAL,
			    "cordon-verdict ended without a verdict; do not trust the code, and "
			    "run 'cordon doctor'");
	message_get_error(&reply, err);
	return -1;
}

int inspection_run(struct session *session, const struct inspection_request *request,
		   struct error *err)
{
	auto_facts struct inspection_facts facts = { request->mode, .format = request->format };
	auto_message struct message evidence = { 0 };
	struct error ignored; /* the next sweep removes what is left */

	if (inspection_setup(session, request, &facts, err) < 0)
		return -1;

	int result = collect_evidence(session, &facts, request->timeout_ms, &evidence, err);
	session_delete(session, &ignored);
	return result < 0 ? -1 : ask_verdict(request, &facts, &evidence, err);
}
