#include "cli/attach.h"

#include <signal.h>

#include "cli/attach_relay.h"
#include "cli/execute.h"
#include "cli/output.h"
#include "cli/project_summary.h"
#include "runtime/lib/wire/protocol.h"

/* The character that is typed with Ctrl, 0 for none, or -1. */
static int detach_key(const struct arguments *arguments)
{
	const char *given = option_value(arguments, OPTION_DETACH_KEY);
	struct span word = span_of(given ? given : "ctrl-\\"),
		    key = span_after(word, strlen("ctrl-"));

	if (span_is(word, "none"))
		return 0;
	if (!span_is_folded(span_first(word, strlen("ctrl-")), "ctrl-") || key.length != 1 ||
	    !strchr("abcdefgklnopqrstuvwxyz\\]^_", ascii_lower(*key.data)))
		return -1;
	return ascii_lower(*key.data);
}

int attach_check_options(const struct arguments *arguments, struct error *err)
{
	if (detach_key(arguments) >= 0)
		return 0;
	return misuse(
		err,
		"--detach-key '%s' is no key of its own; write it like ctrl-q or 'ctrl-]', or "
		"none",
		option_value(arguments, OPTION_DETACH_KEY));
}

int attach_stay(const struct arguments *arguments, struct session *session, struct job *job,
		struct attachment *attachment, struct error *err)
{
	struct attach_options options = { option_value(arguments, OPTION_RAW),
					  (char)detach_key(arguments) };
	int signal = attach_relay(session, job, attachment, &options);

	if (job_refresh(session, job, err) < 0)
		return FAILED;
	if (job->status == JOB_RUNNING) {
		output_message("detached, and job %u goes on; 'cordon attach %s' rejoins it",
			       job->id, session_name(session));
		return signal ? 128 + signal : 0;
	}
	execute_explain_job(job);
	project_summary_print(session);
	return job->exit_code;
}

static int run(struct arguments *arguments, struct session *session, struct error *err)
{
	auto_attachment struct attachment attachment = ATTACHMENT_NONE;
	auto_job struct job job = { 0 };
	const char *name;
	int named = command_take_name_or_last(arguments, session, &name, err);

	if (named < 0)
		return named;

	const char *id = arguments_take(arguments);
	if (command_check_end(arguments, err) < 0 || attach_check_options(arguments, err) < 0)
		return MISUSED;
	if (arguments->json)
		return misuse(err, "a terminal is no JSON; use 'cordon job output %s --json'",
			      name);
	if (session_find(session, name, err) < 0 || job_find_terminal(session, id, &job, err) < 0 ||
	    job_attach(session, &job, &attachment, err) < 0)
		return FAILED;
	session_mark_used(session);
	return attach_stay(arguments, session, &job, &attachment, err);
}

const struct subcommand attach_command = {
	.name = "attach",
	.usage = "[NAME [JOB]]",
	.summary = "Rejoin a terminal that 'agent' or 'exec -d -t' has started",
	.details = "Ctrl-\\ detaches, and so does closing your terminal; the job goes on. Without "
		   "JOB, the\nlatest that still runs. If it ends, the exit code is its own.",
	.examples = "cordon exec coder-sandbox -d -t -- bash\ncordon attach coder-sandbox",
	.options = TAKES(NAME) | ATTACH_OPTIONS,
	.exits_as_it = true,
	.run = run,
};
