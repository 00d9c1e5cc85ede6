/*
 * cordon-verdict: plans the runs of an inspection, reads their evidence, and writes the report. It
 * parses a skill and unpacks what hostile code has sent, so it first gives up everything but the
 * descriptors that it was given.
 */
#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "runtime/confined/verdict/planner.h"
#include "runtime/confined/verdict/report.h"
#include "runtime/confined/verdict/rules.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/isolate/caps.h"
#include "runtime/lib/isolate/seccomp.h"
#include "runtime/lib/wire/helper.h"
#include "runtime/lib/wire/message.h"
#include "runtime/lib/wire/protocol.h"

static int write_report(int fd, reporter *report, const struct timeline *timeline,
			const struct findings *findings, struct error *err)
{
	FILE *out = must(fdopen(fd, "w"));

	report(out, timeline, findings);

	bool failed = ferror(out);
	return fclose(out) != 0 || failed ? fail(err, errno, "cannot write the report") : 0;
}

static int judge(struct timeline *timeline, int out, int page, struct error *err)
{
	cleanup_with(findings_free) struct findings findings = { 0 };

	rules_apply(timeline, &findings);
	if (page >= 0 && write_report(page, report_page, timeline, &findings, err) < 0)
		return -1;

	/* A reader that has left wanted no more, and the exit code still has to be the verdict. */
	reporter *report = timeline->facts->format.as_json ? report_json : report_summary;
	if (write_report(out, report, timeline, &findings, err) < 0 && err->code != EPIPE)
		return -1;
	return (int)findings.verdict;
}

static void suggest_runs(const struct inspection_facts *facts, const struct plan *plan,
			 struct message *reply)
{
	auto_facts struct inspection_facts more = { facts->mode };
	auto_plan struct plan reasons = { 0 };

	planner_next(facts, plan, &more, &reasons);
	plan_put(reply, &more, &reasons);
}

static bool map_logs(struct message *evidence, struct evidence *logs)
{
	for (int i = 0; i < EVIDENCE_SOURCES; i++) {
		auto_fd int log = message_take_fd(evidence, fd_name_after(FD_TRACER_LOG, i));

		if (!evidence_map((enum evidence_source)i, log, &logs[i]))
			return false;
	}
	return true;
}

/* plan.h describes the conversation. `request` is its first message. */
static int answer(struct message *request, struct message *reply, struct error *err)
{
	auto_facts struct inspection_facts facts = { 0 };
	auto_plan struct plan plan = { 0 };
	cleanup_with(timeline_free) struct timeline timeline = { &facts, &plan };
	struct evidence logs[PHASES_MAX * EVIDENCE_SOURCES];
	size_t phases = 0;

	while (request->type == MSG_EVIDENCE && phases < PHASES_MAX &&
	       map_logs(request, &logs[phases * EVIDENCE_SOURCES]) &&
	       message_receive(HELPER_SOCKET, request) > 0)
		phases++;

	int out = phases > 0 ? message_take_fd(request, FD_REPORT) : -1,
	    page = message_take_optional_fd(request, FD_HTML);
	if (request->type != MSG_JUDGE || !plan_get(request, &facts, &plan) || request->lost_fds)
		return fail(
			err, ERR_UNAVAILABLE,
			"cordon-verdict is of another version than cordon; install Cordon again");
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || caps_drop(err) < 0 ||
	    seccomp_confine(FILTER_VERDICT, NULL, err) < 0)
		return -1;
	if (phases == 0) {
		suggest_runs(&facts, &plan, reply);
		return 0;
	}
	timeline_read(&timeline, logs, phases);

	int verdict = judge(&timeline, out, page, err);
	reply->id = (uint32_t)verdict;
	return verdict;
}

/* A longer message would need a memfd, which this program may not make. */
static int send_in_pieces(struct message *reply)
{
	while (buffer_length(&reply->body) > MESSAGE_INLINE_MAX) {
		auto_message struct message piece = { .type = MSG_JUDGE };

		buffer_add_span(&piece.body,
				span_first(buffer_span(&reply->body), MESSAGE_INLINE_MAX));
		buffer_consume(&reply->body, MESSAGE_INLINE_MAX);
		if (message_send(HELPER_SOCKET, &piece) < 0)
			return -1;
	}
	return message_send(HELPER_SOCKET, reply);
}

int main(void)
{
	struct message request = { 0 }, reply = { .type = MSG_DONE };
	struct error err;

	helper_check_started();
	signal(SIGPIPE, SIG_IGN);
	if (message_receive(HELPER_SOCKET, &request) == 0)
		return 0;
	_exit(answer(&request, &reply, &err) < 0 ? message_send_error(HELPER_SOCKET, &err) :
						   send_in_pieces(&reply));
}
