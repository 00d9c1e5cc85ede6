/* job list, output, wait and signal. */
#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "cli/execute.h"
#include "cli/output.h"
#include "runtime/api/jobs.h"
#include "runtime/lib/base/escapes.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/terminal_modes.h"
#include "runtime/lib/base/text.h"
#include "runtime/lib/wire/protocol.h"

/* Reads [ID], and with `ret_more` one more word. An ID is told from that by its first digit. */
static int open_job(struct arguments *arguments, struct session *session, const char *name,
		    struct job *job, const char **ret_more, struct error *err)
{
	const char *id = arguments_take(arguments);

	if (ret_more)
		*ret_more = id && (*id < '0' || *id > '9') ? take_pointer(&id) :
							     arguments_take(arguments);
	if (command_check_end(arguments, err) < 0)
		return MISUSED;
	return session_find(session, name, err) < 0 ? FAILED : job_find(session, id, job, err);
}

/* [NAME [ID]] */
static int open_job_or_last(struct arguments *arguments, struct session *session, struct job *job,
			    struct error *err)
{
	const char *name;
	int named = command_take_name_or_last(arguments, session, &name, err);

	return named < 0 ? named : open_job(arguments, session, name, job, NULL, err);
}

static void add_row(const struct job *job, void *rows)
{
	json_array_append(rows, job->object);
}

static int list(struct arguments *arguments, struct session *session, struct error *err)
{
	int found = command_find_sandbox(arguments, session, err);
	json_auto_t *rows = must(json_array());

	if (found < 0)
		return found;
	if (jobs_each(session, add_row, rows, err) < 0)
		return FAILED;
	output_rows("jobs", rows, "id status exit_code started argv", arguments->json);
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

/* A job's output on its way to the user. Nothing carries a terminal's answers back. */
struct printing {
	bool raw;
	struct escapes filters[2];
	struct terminal_modes modes;
};

static int print_output(void *context, int output, struct span bytes, uint64_t dropped,
			struct error *err)
{
	struct printing *printing = context;
	int fd = STDOUT_FILENO + output;
	bool filters = !printing->raw && isatty(fd);

	if (dropped > 0)
		output_message("%s of the job's %s is no longer kept", size_text(dropped).text,
			       output == 0 ? "stdout" : "stderr");
	if (filters && output == 0)
		terminal_modes_follow(&printing->modes, bytes, NULL);
	if (escapes_write(filters ? &printing->filters[output] : NULL, fd, bytes) < 0)
		return fail(err, errno, "cannot write the job's output");
	return 0;
}

static void report(const struct job *job, bool json)
{
	if (json)
		output_json(job_json_with_output(job));
	else
		execute_explain_job(job);
}

static int output(struct arguments *arguments, struct session *session, struct error *err)
{
	auto_job struct job job = { 0 };
	struct printing printing = { option_value(arguments, OPTION_RAW),
				     { [0 ... 1] = { .is_replay = true } } };
	auto_buffer struct buffer ending = { 0 };
	struct job_watch watch = { option_value(arguments, OPTION_FOLLOW), 0, STDOUT_FILENO,
				   arguments->json ? NULL : print_output, &printing };
	int result = open_job_or_last(arguments, session, &job, err);

	if (result < 0 || job_watch(session, &job, &watch, err) < 0)
		return result < 0 ? result : FAILED;
	terminal_modes_leave(&printing.modes, &ending);
	fd_write_all(STDOUT_FILENO, buffer_span(&ending));
	report(&job, arguments->json);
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
	auto_job struct job job = { 0 };
	uint64_t most = 0;

	if (command_read_duration(arguments, OPTION_PATIENCE, &most, err) < 0)
		return MISUSED;

	int result = open_job_or_last(arguments, session, &job, err);
	if (result < 0 || job_wait(session, &job, most, err) < 0)
		return result < 0 ? result : FAILED;
	if (job.status == JOB_RUNNING && !arguments->json)
		output_message("job %u is still running after %s", job.id,
			       duration_text(most).text);
	else
		report(&job, arguments->json);
	return job.status == JOB_RUNNING ? EXIT_TIMED_OUT : job.exit_code;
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
	auto_job struct job job = { 0 };

	if (command_take_name(arguments, &name, err) < 0)
		return MISUSED;

	int result = open_job(arguments, session, name, &job, given ? NULL : &word, err);
	if (result < 0)
		return result;
	word = given ? given : word ? word : "TERM";
	if (signal_called(word) == 0)
		return misuse(err, "'%s' is not a signal; write it like TERM, KILL or 15", word);
	if (job_signal(session, &job, signal_called(word), err) < 0)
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
