#include "runtime/api/inspection.h"

#include <fcntl.h>

#include "runtime/api/capture.h"
#include "runtime/api/internal/inspection_setup.h"
#include "runtime/api/internal/link.h"
#include "runtime/api/sandboxes.h"
#include "runtime/lib/base/clock.h"
#include "runtime/lib/wire/helper.h"
#include "runtime/lib/wire/protocol.h"

enum { OUTPUT_KEPT = 16 * 1024 };

static char *last_line(struct span text)
{
	struct span last = { 0 };

	for (struct span line; span_next(&text, "\r\n", &line);)
		if (span_trim(line).length > 0 && !span_starts(line, "Node.js v") &&
		    !span_starts(line, "    at ") && !span_is(line, "}"))
			last = span_trim(line);
	return span_dup(span_first(last, 200));
}

static void record_outcome(json_t *run, const struct exec_result *result,
			   const struct capture *captures)
{
	auto_free char *complaint = last_line(buffer_span(&captures[1].bytes));
	bool never_ran = *result->failure.text && (result->exit_code == EXIT_NOT_FOUND ||
						   result->exit_code == EXIT_NOT_EXECUTABLE);

	json_put_text(run, "status",
		      never_ran                           ? "not run" :
		      result->timed_out_after             ? "timed out" :
		      result->exit_code || *result->limit ? "failed" :
							    "finished");
	if (result->exit_code || *result->limit)
		json_put_text(run, "reason",
			      *result->limit        ? result->limit_words.text :
			      *result->failure.text ? result->failure.text :
						      complaint);
	if (never_ran)
		return;
	json_put_number(run, "exit_code", (uint64_t)result->exit_code);
	json_object_set_new(
		run, "stdout",
		json_from_span(span_first(buffer_span(&captures[0].bytes), OUTPUT_KEPT)));
	json_object_set_new(
		run, "stderr",
		json_from_span(span_first(buffer_span(&captures[1].bytes), OUTPUT_KEPT)));
}

/* Past the part of the output that is kept, only a plain decoy is looked for. */
static void note_printed(json_t *run, const json_t *decoys, struct span output)
{
	auto_buffer struct buffer found = { 0 };
	const json_t *decoy;
	size_t index;

	buffer_add_text(&found, json_text(run, "printed_later"));
	json_array_foreach(decoys, index, decoy)
		if (output.length > OUTPUT_KEPT &&
		    span_find(output, span_of(json_text(decoy, "secret"))) < output.length)
			buffer_printf(&found, "%s\n", json_text(decoy, "secret"));
	if (buffer_length(&found) > 0)
		json_put_text(run, "printed_later", buffer_text(&found));
}

static int run_one(struct session *session, json_t *run, const json_t *decoys, uint64_t timeout_ms,
		   struct error *err)
{
	auto_exec_request struct exec_request request = {
		.spawn = { .separate_stderr = true, .survivors = SURVIVORS_AWAITED },
		.timeout_ms = timeout_ms
	};
	auto_exec_result struct exec_result result = { 0 };
	struct capture captures[2] = { 0 };

	json_to_strings(json_object_get(run, "argv"), &request.spawn.argv);
	json_put_text(run, "status", "not run");
	if (request.spawn.argv.count == 0)
		return 0;

	int ran = capture_run(session, &request, span_of(""), captures, &result, err);
	if (ran == 0)
		record_outcome(run, &result, captures);
	for (size_t i = 0; i < COUNT(captures); i++) {
		note_printed(run, decoys, buffer_span(&captures[i].bytes));
		buffer_free(&captures[i].bytes);
	}
	return ran;
}

static int gather(struct session *session, const struct inspection_request *request, json_t *facts,
		  struct message *evidence, struct error *err)
{
	uint64_t began = clock_milliseconds();
	size_t index;
	json_t *run;

	if (link_start(session, err) < 0)
		return -1;
	json_array_foreach(json_object_get(facts, "runs"), index, run)
		if (run_one(session, run, json_object_get(facts, "decoys"), request->timeout_ms,
			    err) < 0)
			return -1;
	json_put_number(facts, "duration_ms", clock_milliseconds() - began);
	if (link_ask(session, false, &(struct message){ .type = MSG_EVIDENCE }, evidence, err) <=
		    0 ||
	    evidence->fd_count != WITNESSES)
		return fail(err, 0,
			    "the sandbox ended during the inspection, so there is no verdict; run "
			    "it again");
	return 0;
}

static int judge(json_t *facts, struct message *evidence, const struct inspection_report *report,
		 struct error *err)
{
	static const int exit_codes[] = { 0, EXIT_SUSPICIOUS, EXIT_DANGEROUS };
	auto_message struct message order = { .type = MSG_JUDGE }, reply = { 0 };
	auto_buffer struct buffer text = { 0 };

	json_object_set_new(facts, "payloads", json_boolean(report->with_payloads));
	json_object_set_new(facts, "colour", json_boolean(report->is_coloured));
	json_put_number(facts, "width", report->width);
	json_write(&text, facts, JSON_COMPACT);
	message_put_span(&order, buffer_span(&text));
	message_put_number(&order, report->as_json);
	message_put_number(&order, report->page >= 0);
	for (int i = 0; i < WITNESSES; i++)
		message_put_fd(&order, FD_TRACER_LOG + i,
			       message_take_fd(evidence, FD_TRACER_LOG + i));
	message_copy_fd(&order, FD_REPORT, report->out);
	if (report->page >= 0)
		message_copy_fd(&order, FD_HTML, report->page);
	if (helper_ask("cordon-verdict", &order, &reply, err) < 0)
		return -1;
	if (reply.type == MSG_DONE && reply.id < COUNT(exit_codes))
		return exit_codes[reply.id];
	if (reply.type != MSG_ERROR)
		return fail(err, 0,
			    "cordon-verdict ended without a verdict; do not trust the code, and "
			    "run 'cordon doctor'");
	message_get_error(&reply, err);
	return -1;
}

int inspection_run(struct session *session, const struct inspection_request *request,
		   const struct inspection_report *report, struct error *err)
{
	json_auto_t *facts = must(json_pack("{s:s, s:[], s:[]}", "mode",
					    inspection_names[request->mode], "runs", "decoys"));
	auto_message struct message evidence = { 0 };
	struct error ignored; /* the next sweep removes it */

	if (stage_set(session, request, facts, err) < 0)
		return -1;

	int result = gather(session, request, facts, &evidence, err);
	session_delete(session, &ignored);
	return result < 0 ? -1 : judge(facts, &evidence, report, err);
}
