#include "runtime/lib/wire/helper.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/base/process.h"

int helper_folder(char **ret_folder, struct error *err)
{
	char self[PATH_MAX];
	ssize_t length = readlink("/proc/self/exe", self, sizeof(self) - 1);

	if (length < 0)
		return fail(err, errno, "cannot find Cordon's helpers without /proc/self/exe");
	self[length] = '\0';

	bool is_helper =
		span_find(span_of(self), span_of("/libexec/cordon/cordon-")) < (size_t)length;
	*ret_folder = path_clean(self, is_helper ? ".." : "../../libexec/cordon");
	return 0;
}

char *helper_program(const char *folder)
{
	return path_clean(folder, "../../bin/cordon");
}

struct launch {
	const char *path;
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	pid_t pid;
};

/* Returns 0 or an errno value. */
static int launch(struct launch *helper)
{
	return posix_spawn(&helper->pid, helper->path, &helper->actions, &helper->attributes,
			   (char *[]){ (char *)helper->path, NULL }, (char *[]){ NULL });
}

static int launch_with_first_limit(void *helper)
{
	fd_restore_limit();
	return launch(helper);
}

/*
 * Launches it from a child that ends at once, so that the helper is nobody's to reap. That child
 * shares this process's memory, as after vfork, and so may run none of its signal handlers.
 */
static int launch_orphan(struct launch *helper)
{
	_Alignas(16) char stack[16 * 1024];
	sigset_t all, before;
	int status = 0;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	pid_t child = clone(launch_with_first_limit, stack + sizeof(stack), CLONE_VM | CLONE_VFORK,
			    helper);
	int code = child < 0 || waitpid(child, &status, (int)__WCLONE) < 0 ? errno :
									     WEXITSTATUS(status);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return code;
}

static int spawn(const char *path, int socket, pid_t *ret_pid)
{
	struct launch helper = { path };
	posix_spawn_file_actions_t *actions = &helper.actions;
	posix_spawnattr_t *attributes = &helper.attributes;
	sigset_t all, none;
	int code = ENOMEM;

	sigfillset(&all);
	sigemptyset(&none);
	posix_spawnattr_init(attributes);
	posix_spawnattr_setsigdefault(attributes, &all);
	posix_spawnattr_setsigmask(attributes, &none);
	posix_spawnattr_setflags(attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF |
						     POSIX_SPAWN_SETSIGMASK);
	posix_spawn_file_actions_init(actions);
	if (posix_spawn_file_actions_adddup2(actions, socket, HELPER_SOCKET) == 0 &&
	    posix_spawn_file_actions_addclosefrom_np(actions, HELPER_SOCKET + 1) == 0 &&
	    posix_spawn_file_actions_addopen(actions, STDIN_FILENO, "/dev/null", O_RDWR, 0) == 0 &&
	    posix_spawn_file_actions_adddup2(actions, STDIN_FILENO, STDOUT_FILENO) == 0 &&
	    posix_spawn_file_actions_adddup2(actions, STDIN_FILENO, STDERR_FILENO) == 0)
		code = ret_pid ? launch(&helper) : launch_orphan(&helper);
	if (ret_pid)
		*ret_pid = helper.pid;
	posix_spawn_file_actions_destroy(actions);
	posix_spawnattr_destroy(attributes);
	return code;
}

int helper_spawn(const char *name, int *ret_socket, pid_t *ret_pid, struct error *err)
{
	auto_fd int ours = -1, theirs = -1;
	auto_free char *folder = NULL;

	if (helper_folder(&folder, err) < 0 || message_socket_pair(&ours, &theirs, err) < 0)
		return -1;

	auto_free char *path = path_clean(folder, name);
	int code = spawn(path, theirs, ret_pid);
	if (code != 0) {
		error_set(err, code, "cannot start %s", path);
		if (code == ENOENT)
			return fail_advising(err, "install Cordon whole, with 'make install'");
		process_explain(err);
		return -1;
	}
	*ret_socket = take_fd(&ours);
	return 0;
}

int helper_ask(const char *name, const struct message *request, struct message *reply,
	       struct error *err)
{
	int socket;
	pid_t pid;

	if (helper_spawn(name, &socket, &pid, err) < 0)
		return -1;

	int unsent = message_send(socket, request) < 0 ? errno : 0;
	if (unsent == 0)
		message_receive(socket, reply);
	close(socket);
	TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
	return unsent == 0 || unsent == EPIPE ? 0 : fail(err, unsent, "cannot send to %s", name);
}

void helper_check_started(void)
{
	if (fcntl(HELPER_SOCKET, F_GETFD) < 0) {
		fputs("This program is started by cordon; run 'cordon --help'.\n", stderr);
		exit(2);
	}
}
