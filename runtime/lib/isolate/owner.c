#include "runtime/lib/isolate/owner.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/isolate/namespaces.h"

/* Without a namespace, the work fails only if it meets a closed file, and then names it. */
int owner_override_modes(struct error *err)
{
	struct identity self = { geteuid(), getegid() };

	if (self.uid == 0 || unshare(CLONE_NEWUSER) < 0)
		return 0;
	return namespaces_map(0, self.uid, self.gid, self, err);
}

static _Noreturn void serve(int socket, pid_t parent, owner_task *task, void *context)
{
	struct message answer = { .type = MSG_DONE };
	struct error err;

	if (owner_override_modes(&err) < 0)
		_exit(message_send_error(socket, &err));
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent)
		_exit(1);
	signal(SIGTERM, SIG_DFL);
	fd_raise_limit();
	_exit(task(context, &answer, &err) < 0 ? message_send_error(socket, &err) :
						 message_send(socket, &answer));
}

int owner_start(owner_task *task, void *context, int *ret_socket, pid_t *ret_pid, struct error *err)
{
	auto_fd int ours = -1, theirs = -1;
	pid_t parent = getpid();

	if (message_socket_pair(&ours, &theirs, err) < 0)
		return -1;
	*ret_pid = fork();
	if (*ret_pid == 0)
		serve(theirs, parent, task, context);
	if (*ret_pid < 0)
		return fail(err, errno, "cannot start a process to go through the sandbox's files");
	*ret_socket = take_fd(&ours);
	return 0;
}

int owner_finish(int socket, pid_t pid, struct message *answer, struct error *err)
{
	int got = message_receive(socket, answer);

	TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
	if (got <= 0)
		return fail(
			err, ERR_UNAVAILABLE,
			"the process that went through the sandbox's files was killed; try again");
	if (answer->type == MSG_ERROR)
		message_get_error(answer, err);
	return answer->type == MSG_ERROR ? -1 : 0;
}

int owner_run(owner_task *task, void *context, struct message *answer, struct error *err)
{
	auto_fd int socket = -1;
	pid_t pid;

	return owner_start(task, context, &socket, &pid, err) < 0 ?
		       -1 :
		       owner_finish(socket, pid, answer, err);
}
