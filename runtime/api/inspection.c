#include "runtime/api/inspection.h"

#include "runtime/api/capture.h"
#include "runtime/api/copy.h"
#include "runtime/api/internal/inspection_setup.h"
#include "runtime/api/internal/judge.h"
#include "runtime/api/internal/link.h"
#include "runtime/api/sandboxes.h"
#include "runtime/lib/base/clock.h"
#include "runtime/lib/wire/protocol.h"
#include "runtime/lib/wire/sensitive_paths.h"

enum { OUTPUT_KEPT = 16 * 1024 };

struct inspector {
	const struct inspection_request *request;
	struct inspection_facts facts;
	struct plan plan;
	size_t next; /* the first run that has not had its turn */
	struct replay input;
	struct message evidence[PHASES_MAX];
	size_t phases;
};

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

static void add_all(struct strings *to, char *const *words)
{
	while (*words)
		strings_add(to, *words++);
}

static int run_next(struct session *session, struct inspector *inspector, struct error *err)
{
	static char *const mcp_client[] = { "sh",       HOOKS_FOLDER "/samples.sh",    "python3",
					    "-ISXutf8", HOOKS_FOLDER "/mcp_client.py", NULL };
	struct run *run = &inspector->facts.runs.items[inspector->next];
	struct attempt *attempt = &inspector->plan.attempts.items[inspector->next++];
	auto_exec_request struct exec_request request = {
		.spawn = { .separate_stderr = true, .survivors = SURVIVORS_AWAITED },
		.timeout_ms = inspector->request->timeout_ms
	};
	auto_exec_result struct exec_result result = { 0 };
	struct capture captures[2] = { 0 };
	bool gets_input = attempt->purpose == PURPOSE_AS_GIVEN || attempt->retries;

	if (run->argv.count == 0)
		return 0;
	if (attempt->purpose == PURPOSE_MCP)
		add_all(&request.spawn.argv, mcp_client);
	add_all(&request.spawn.argv, run->argv.items);
	attempt->began = clock_nanoseconds();

	int ran = capture_run_replaying(session, &request,
					gets_input ? &inspector->input : &(struct replay){ -1 },
					captures, &result, err);
	attempt->ended = clock_nanoseconds();
	inspector->facts.duration_ms += (attempt->ended - attempt->began) / 1000000;
	if (ran == 0)
		record_outcome(&inspector->facts, run, &result, captures);
	record_output(&inspector->facts, run, captures);
	return ran;
}

static int collect_evidence(struct session *session, struct inspector *inspector, struct error *err)
{
	struct message *evidence = &inspector->evidence[inspector->phases++];
	int asked =
		link_ask(session, false, &(struct message){ .type = MSG_EVIDENCE }, evidence, err);

	if (asked < 0 && err->kind == ERR_LIMIT)
		return -1;
	if (asked <= 0 || evidence->fd_count != EVIDENCE_SOURCES)
		return fail(err, evidence->lost_fds ? ERR_LIMIT : ERR_UNAVAILABLE,
			    "the sandbox ended during the inspection, so there is no verdict; run "
			    "it again");
	evidence->type = MSG_EVIDENCE;
	return 0;
}

/* It has a sandbox of its own, so that no decoy is ever in one that this opens to the network. */
static int run_setup(struct session *session, struct inspector *inspector, struct error *err)
{
	struct inspection_request request = *inspector->request;
	struct run *run = plan_add_run(&inspector->plan, &inspector->facts, "",
				       (struct attempt){ PURPOSE_SETUP });

	add_all(&run->argv, (char *[]){ "sh", "-c", (char *)request.setup, NULL });
	request.mode = INSPECT_OBSERVE;
	request.fake_variables = false;
	if (inspection_setup(session, &request, NULL, &inspector->facts, &inspector->plan, err) <
		    0 ||
	    link_start(session, err) < 0 || run_next(session, inspector, err) < 0)
		return -1;
	return collect_evidence(session, inspector, err);
}

static int make_sandbox(struct session *session, struct inspector *inspector, struct error *err)
{
	const struct inspection_request *request = inspector->request;
	auto_session struct session *prepared = request->setup ? copy_new_session(session) : NULL;
	struct error ignored; /* the next sweep removes what is left */
	int result = prepared ? run_setup(prepared, inspector, err) : 0;

	if (result == 0)
		result = inspection_setup(session, request, prepared, &inspector->facts,
					  &inspector->plan, err);
	if (prepared && session_is_made(prepared))
		session_delete(prepared, &ignored);
	plan_adopt_runs(&inspector->plan, &inspector->facts,
			request->is_mcp ? PURPOSE_MCP : PURPOSE_AS_GIVEN);
	return result;
}

/* How one round of runs ends decides what the next tries. */
static int run_all(struct session *session, struct inspector *inspector, struct error *err)
{
	if (link_start(session, err) < 0)
		return -1;
	do {
		while (inspector->next < inspector->facts.runs.count)
			if (run_next(session, inspector, err) < 0)
				return -1;
		if (inspector->plan.sources.count > 0 &&
		    judge_ask_runs(&inspector->facts, &inspector->plan, err) < 0)
			return -1;
	} while (inspector->next < inspector->facts.runs.count);
	return collect_evidence(session, inspector, err);
}

static void inspector_free(struct inspector *inspector)
{
	facts_free(&inspector->facts);
	plan_free(&inspector->plan);
	buffer_free(&inspector->input.bytes);
	for (size_t i = 0; i < inspector->phases; i++)
		message_free(&inspector->evidence[i]);
}

int inspection_check(const struct inspection_request *request, struct error *err)
{
	for (size_t i = 0; i < request->accepted.count; i++)
		if (plan_check_accepted(request->accepted.items[i], err) < 0)
			return -1;
	return 0;
}

int inspection_run(struct session *session, const struct inspection_request *request,
		   struct error *err)
{
	cleanup_with(inspector_free) struct inspector inspector = {
		request, { request->mode, .format = request->format }, .input.fd = request->input
	};
	struct error ignored; /* the next sweep removes what is left */

	for (size_t i = 0; i < request->accepted.count; i++)
		strings_add(&inspector.plan.accepted, request->accepted.items[i]);
	for (size_t i = 0; i < request->variables.count; i++) {
		struct span variable = span_of(request->variables.items[i]);

		strings_adopt(&inspector.plan.variables,
			      span_dup(span_first(variable, span_until(variable, "="))));
	}
	if (inspection_check(request, err) < 0 || make_sandbox(session, &inspector, err) < 0)
		return -1;

	int result = run_all(session, &inspector, err);
	session_delete(session, &ignored);
	return result < 0 ? -1 :
			    judge_ask_verdict(request, &inspector.facts, &inspector.plan,
					      inspector.evidence, inspector.phases, err);
}
