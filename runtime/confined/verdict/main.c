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

typedef void reporter(FILE *out, const struct story *story, const struct findings *findings);

static int write_report(int fd, reporter *report, const struct story *story,
			const struct findings *findings, struct error *err)
{
	FILE *out = must(fdopen(fd, "w"));

	report(out, story, findings);

	bool failed = ferror(out);
	return fclose(out) != 0 || failed ? fail(err, errno, "cannot write the report") : 0;
}

static int judge(struct message *request, struct error *err)
{
	struct span text = message_get_span(request);
	json_auto_t *facts = json_loadb(text.data, text.length, JSON_ALLOW_NUL, NULL);
	bool as_json = message_get_number(request, 1), with_page = message_get_number(request, 1);
	cleanup_with(story_free) struct story story = { facts };
	cleanup_with(findings_free) struct findings findings = { 0 };
	struct evidence logs[WITNESSES];

	for (int i = 0; i < WITNESSES; i++) {
		auto_fd int log = message_take_fd(request, FD_TRACER_LOG + i);

		request->malformed |= !evidence_map((enum witness)i, log, &logs[i]);
	}

	int out = message_take_fd(request, FD_REPORT),
	    page = with_page ? message_take_fd(request, FD_HTML) : -1;
	if (request->type != MSG_JUDGE || request->malformed || !facts)
		return fail(
			err, 0,
			"cordon-verdict is of another version than cordon; install Cordon again");
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || caps_drop(err) < 0 ||
	    seccomp_confine(FILTER_VERDICT, NULL, err) < 0)
		return -1;
	story_read(&story, logs);
	rules_apply(&story, &findings);
	if (with_page && write_report(page, report_page, &story, &findings, err) < 0)
		return -1;

	/* A reader that has left wanted no more, and the exit code still has to be the verdict. */
	if (write_report(out, as_json ? report_json : report_summary, &story, &findings, err) < 0 &&
	    err->code != EPIPE)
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
