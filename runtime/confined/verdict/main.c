/*
 * cordon-verdict: reads the evidence of an inspection, and writes the report. It unpacks what
 * hostile code has sent, so it first gives up everything but the descriptors that it was given.
 */
#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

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

static int judge(struct message *request, struct error *err)
{
	auto_facts struct inspection_facts facts = { 0 };
	cleanup_with(timeline_free) struct timeline timeline = { &facts };
	cleanup_with(findings_free) struct findings findings = { 0 };
	struct evidence logs[EVIDENCE_SOURCES];

	for (int i = 0; i < EVIDENCE_SOURCES; i++) {
		auto_fd int log = message_take_fd(request, FD_TRACER_LOG + i);

		request->malformed |= !evidence_map((enum evidence_source)i, log, &logs[i]);
	}

	int out = message_take_fd(request, FD_REPORT),
	    page = message_take_optional_fd(request, FD_HTML);
	if (!facts_read(message_get_span(request), &facts) || request->type != MSG_JUDGE ||
	    request->malformed || request->lost_fds)
		return fail(
			err, ERR_UNAVAILABLE,
			"cordon-verdict is of another version than cordon; install Cordon again");
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || caps_drop(err) < 0 ||
	    seccomp_confine(FILTER_VERDICT, NULL, err) < 0)
		return -1;
	timeline_read(&timeline, logs);
	rules_apply(&timeline, &findings);
	if (page >= 0 && write_report(page, report_page, &timeline, &findings, err) < 0)
		return -1;

	/* A reader that has left wanted no more, and the exit code still has to be the verdict. */
	reporter *report = facts.format.as_json ? report_json : report_summary;
	if (write_report(out, report, &timeline, &findings, err) < 0 && err->code != EPIPE)
		return -1;
	return (int)findings.verdict;
}

int main(void)
{
	struct message request = { 0 };
	struct error err;

	helper_check_started();
	signal(SIGPIPE, SIG_IGN);
	if (message_receive(HELPER_SOCKET, &request) == 0)
		return 0;

	int verdict = judge(&request, &err);
	_exit(verdict < 0 ?
		      message_send_error(HELPER_SOCKET, &err) :
		      message_send(HELPER_SOCKET,
				   &(struct message){ .type = MSG_DONE, .id = (uint32_t)verdict }));
}
