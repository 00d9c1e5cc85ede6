#include "runtime/lib/wire/spawn.h"

void job_put(struct message *message, const struct job *job)
{
	message_put_number(message, job->survivors); /* first: init reads no further */
	message_put_number(message, job->kind);
	message_put_number(message, job->terminal);
	message_put_number(message, job->separate_stderr);
	message_put_number(message, job->by_shell);
	message_put_number(message, job->window.ws_row);
	message_put_number(message, job->window.ws_col);
	message_put_text(message, job->workdir);
	message_put_list(message, job->argv.items);
}

void job_get(struct message *message, struct job *job)
{
	static const size_t least_arguments[] = {
		[JOB_PROGRAM] = 1, [JOB_SEND] = 2,  [JOB_RECEIVE] = 4,
		[JOB_READ] = 2,    [JOB_WRITE] = 2,
	};

	job->survivors = (enum survivors)message_get_number(message, SURVIVORS_AWAITED);
	job->kind = (enum job_kind)message_get_number(message, COUNT(least_arguments) - 1);
	job->terminal = message_get_number(message, 1);
	job->separate_stderr = message_get_number(message, 1);
	job->by_shell = message_get_number(message, 1);
	job->window.ws_row = (unsigned short)message_get_number(message, UINT16_MAX);
	job->window.ws_col = (unsigned short)message_get_number(message, UINT16_MAX);
	job->workdir = message_get_text(message);
	message_get_list(message, &job->argv);
	if (job->argv.count < least_arguments[job->kind])
		message->malformed = true;
}

void job_free(struct job *job)
{
	strings_free(&job->argv);
}
