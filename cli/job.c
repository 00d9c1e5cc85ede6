/* job list, output, wait and signal. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "cli/execute.h"
#include "cli/output.h"
#include "runtime/api/jobs.h"
#include "runtime/api/sandboxes.h"
#include "runtime/lib/base/clock.h"
#include "runtime/lib/base/escapes.h"
#include "runtime/lib/wire/protocol.h"

enum { LOOK_MS = 10 };

static const char *const output_names[SPOOL_OUTPUTS] = { "stdout", "stderr" };

/* [ID], and with `ret_more` one more word, which an ID cannot be taken for. */
static int open_job(struct arguments *arguments, struct session *session, const char *name,
		    struct spool *job, const char **ret_more, struct error *err)
{
	const char *id = arguments_take(arguments);

	if (ret_more)
		*ret_more = id && (*id < '0' || *id > '9') ? take_pointer(&id) :
							     arguments_take(arguments);
	if (command_check_end(arguments, err) < 0)
		return MISUSED;
	return session_find(session, name, err) < 0 ? FAILED : jobs_open(session, id, job, err);
}

/* [NAME [ID]] */
static int open_job_or_last(struct arguments *arguments, struct session *session, struct spool *job,
			    struct error *err)
{
	const char *name;
	int named = command_take_name_or_last(arguments, session, &name, err);

	return named < 0 ? named : open_job(arguments, session, name, job, NULL, err);
}

static int list(struct arguments *arguments, struct session *session, struct error *err)
{
	int found = command_find_sandbox(arguments, session, err);

	if (found < 0)
		return found;

	json_auto_t *jobs = jobs_list(session);
	output_rows("jobs", jobs, "id status exit_code started argv", arguments->json);
	return 0;
}

const struct subcommand job_list_command = {
	.name = "job list",
	.usage = "[NAME] [--json]",
	.summary = "List what 'exec --detach' has started",
	.examples = "cordon job list coder-sandbox",
	.options = TAKES(NAME),
	.run = list,
};

static void print_json(struct spool *job)
{
	json_t *description = spool_describe(job);
	uint64_t dropped = 0;

	for (int i = 0; i < SPOOL_OUTPUTS; i++) {
		auto_buffer struct buffer kept = { 0 };
		uint64_t before = spool_read(job, i, &kept);

		/* A cut through the first character is no reason to call all of it binary. */
		for (int cut = 0; before > 0 && cut < 3 && (*buffer_text(&kept) & 0xc0) == 0x80;
		     cut++)
			buffer_consume(&kept, 1);
		json_put_bytes(description, output_names[i], buffer_span(&kept));
		dropped += before;
	}
	json_object_set_new(description, "truncated", json_boolean(dropped));
	output_json(description);
}

static int print_news(struct spool *job, struct escapes *filters, bool raw, struct error *err)
{
	for (int i = 0; i < SPOOL_OUTPUTS; i++) {
		auto_buffer struct buffer news = { 0 };
		uint64_t dropped = spool_read(job, i, &news);
		int fd = STDOUT_FILENO + i;

		if (dropped > 0)
			output_message("%s of the job's %s is no longer kept",
				       size_text(dropped).text, output_names[i]);
		if (escapes_write(!raw && isatty(fd) ? &filters[i] : NULL, fd, buffer_span(&news)) <
		    0)
			return fail(err, errno, "cannot write the job's output");
	}
	return 0;
}

static void explain_end(const json_t *job)
{
	static const char *const causes[] = { "error", "limit_detail" };

	for (size_t i = 0; i < COUNT(causes); i++)
		if (*json_text(job, causes[i]))
			output_message("%s", json_text(job, causes[i]));
	if (json_object_get(job, "timed_out"))
		output_message("the job timed out; --timeout of exec allows it longer");
	if (json_number(job, "exit_code") != 0)
		execute_explain_denials(json_object_get(job, "denials"));
}

static int output(struct arguments *arguments, struct session *session, struct error *err)
{
	auto_spool struct spool job = SPOOL_CLOSED;
	struct escapes filters[SPOOL_OUTPUTS] = { 0 };
	int result = open_job_or_last(arguments, session, &job, err);
	bool follows =
		result == 0 && option_value(arguments, OPTION_FOLLOW) && spool_is_running(&job);

	if (result < 0 || (follows && jobs_attend(session, err) < 0))
		return result < 0 ? result : FAILED;
	do {
		follows = follows && spool_is_running(&job);
		if (!arguments->json &&
		    print_news(&job, filters, option_value(arguments, OPTION_RAW), err) < 0)
			return FAILED;
	} while (follows && poll(&(struct pollfd){ .fd = STDOUT_FILENO }, 1, LOOK_MS) <= 0);

	json_auto_t *description = spool_describe(&job);
	if (arguments->json)
		print_json(&job);
	else
		explain_end(description);
	return 0;
}

const struct subcommand job_output_command = {
	.name = "job output",
	.usage = "[NAME [ID]] [--follow]",
	.summary = "Print what a job has written",
	.details = "The last 1 MiB of its output, and of its errors, is kept. Without ID, the "
		   "latest job.",
	.examples = "cordon job output coder-sandbox 1\ncordon job output coder-sandbox --follow",
	.options = TAKES(NAME) | TAKES(FOLLOW) | TAKES(RAW),
	.run = output,
};

static int await(struct arguments *arguments, struct session *session, struct error *err)
{
	auto_spool struct spool job = SPOOL_CLOSED;
	uint64_t began = clock_milliseconds(), most = 0;

	if (command_read_duration(arguments, OPTION_PATIENCE, &most, err) < 0)
		return MISUSED;

	int result = open_job_or_last(arguments, session, &job, err);
	if (result < 0 || (spool_is_running(&job) && jobs_attend(session, err) < 0))
		return result < 0 ? result : FAILED;
	while (spool_is_running(&job) && (most == 0 || clock_milliseconds() < began + most))
		poll(NULL, 0, LOOK_MS);

	json_auto_t *description = spool_describe(&job);
	bool runs = strcmp(json_text(description, "status"), "running") == 0;
	if (!runs && !json_object_get(description, "exit_code"))
		return fail(err, 0,
			    "job %u was lost when the keeper of '%s' was killed; start it again",
			    job.id, session_name(session));
	if (arguments->json)
		print_json(&job);
	else if (runs)
		output_message("job %u is still running after %s", job.id,
			       duration_text(most).text);
	else
		explain_end(description);
	return runs ? EXIT_TIMED_OUT : (int)json_number(description, "exit_code");
}

const struct subcommand job_wait_command = {
	.name = "job wait",
	.usage = "[NAME [ID]] [--timeout D]",
	.summary = "Wait for a job, and exit with its code",
	.details = "The sandbox is resumed, and not paused meanwhile. Without ID, the latest job.",
	.examples = "cordon job wait coder-sandbox 1",
	.options = TAKES(NAME) | TAKES(PATIENCE),
	.exits_as_it = true,
	.run = await,
};

/* 0 if it is none. */
static int signal_called(const char *word)
{
	const char *name = word + (strncasecmp(word, "SIG", 3) == 0 ? 3 : 0);
	uint64_t number;

	if (span_to_number(span_of(word), NSIG - 1, &number))
		return (int)number;
	for (int signal = 1; signal < NSIG; signal++)
		if (sigabbrev_np(signal) && strcasecmp(sigabbrev_np(signal), name) == 0)
			return signal;
	return 0;
}

static int send_signal(struct arguments *arguments, struct session *session, struct error *err)
{
	const char *given = option_value(arguments, OPTION_SIGNAL), *word = NULL, *name;
	auto_spool struct spool job = SPOOL_CLOSED;

	if (command_take_name(arguments, &name, err) < 0)
		return MISUSED;

	int result = open_job(arguments, session, name, &job, given ? NULL : &word, err);
	if (result < 0)
		return result;
	word = given ? given : word ? word : "TERM";
	if (signal_called(word) == 0)
		return misuse(err, "'%s' is not a signal; write it like TERM, KILL or 15", word);
	if (jobs_signal(session, &job, signal_called(word), err) < 0)
		return FAILED;
	if (arguments->json)
		output_json(must(json_pack("{s:I, s:i}", "id", (json_int_t)job.id, "signal",
					   signal_called(word))));
	return 0;
}

const struct subcommand job_signal_command = {
	.name = "job signal",
	.usage = "NAME [ID] [SIGNAL]",
	.summary = "Send a job a signal, TERM by default",
	.details = "KILL reaches all that the job started; any other, its process group. Without "
		   "ID, the\nlatest job.",
	.examples = "cordon job signal coder-sandbox 1\ncordon job signal coder-sandbox 1 STOP",
	.options = TAKES(NAME) | TAKES(SIGNAL),
	.run = send_signal,
};
