#include "runtime/base/process.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/base/fd.h"
#include "runtime/base/path.h"

int helper_find(const char *name, char **ret_path, struct error *err)
{
	char self[PATH_MAX];
	ssize_t length = readlink("/proc/self/exe", self, sizeof(self) - 1);

	if (length < 0)
		return fail(err, errno, "cannot find Cordon's helpers without /proc/self/exe");
	self[length] = '\0';

	bool is_helper =
		span_find(span_of(self), span_of("/libexec/cordon/cordon-")) < (size_t)length;
	auto_free char *relative = xformat(is_helper ? "../%s" : "../../libexec/cordon/%s", name);
	*ret_path = path_clean(self, relative);
	return 0;
}

/* Moves the descriptors out of each other's way first, then down to their places. */
static int plan_descriptors(posix_spawn_file_actions_t *actions, const int *fds, int count)
{
	int above = HELPER_FIRST_FD + count, failed = 0;

	for (int i = 0; i < count; i++)
		if (fds[i] >= above)
			above = fds[i] + 1;
	for (int i = 0; i < count; i++)
		failed |= posix_spawn_file_actions_adddup2(actions, fds[i], above + i);
	for (int i = 0; i < count; i++)
		failed |= posix_spawn_file_actions_adddup2(actions, above + i, HELPER_FIRST_FD + i);
	failed |= posix_spawn_file_actions_addclosefrom_np(actions, HELPER_FIRST_FD + count);
	failed |= posix_spawn_file_actions_addopen(actions, STDIN_FILENO, "/dev/null", O_RDWR, 0);
	failed |= posix_spawn_file_actions_adddup2(actions, STDIN_FILENO, STDOUT_FILENO);
	failed |= posix_spawn_file_actions_adddup2(actions, STDIN_FILENO, STDERR_FILENO);
	return failed ? EMFILE : 0;
}

int helper_spawn(char *const *argv, const int *fds, size_t count, pid_t *ret_pid, struct error *err)
{
	static char *const no_environment[] = { NULL };
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t all, none;

	assert(count <= HELPER_FDS_MAX);
	sigfillset(&all);
	sigemptyset(&none);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigdefault(&attributes, &all);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF |
						      POSIX_SPAWN_SETSIGMASK);
	posix_spawn_file_actions_init(&actions);

	int code = plan_descriptors(&actions, fds, (int)count);
	if (code == 0)
		code = posix_spawn(ret_pid, argv[0], &actions, &attributes, argv, no_environment);
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	if (code == 0)
		return 0;
	error_set(err, code, "cannot start %s", argv[0]);
	return code == ENOENT ? fail_advising(err, "install Cordon whole, with 'make install'") :
				-1;
}

int process_open(pid_t pid, unsigned flags)
{
	return (int)syscall(SYS_pidfd_open, pid, flags);
}

int process_signal(int pidfd, int signal)
{
	return (int)syscall(SYS_pidfd_send_signal, pidfd, signal, NULL, 0);
}

int process_copy_fd(int pidfd, int fd)
{
	return (int)syscall(SYS_pidfd_getfd, pidfd, fd, 0);
}

int process_exit_code(int status)
{
	return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

int process_read(int proc, pid_t pid, const char *file, struct buffer *into)
{
	char path[64];

	snprintf(path, sizeof(path), "%d/%s", pid, file);
	buffer_truncate(into, 0);
	return file_read(proc, path, 64 * 1024, into);
}

struct span process_status_word(struct span status, const char *name)
{
	for (struct span line, key, value; span_next(&status, "\n", &line);)
		if (span_split(line, ':', &key, &value) && span_is(key, name) &&
		    span_next(&value, " \t", &key))
			return key;
	return span_of("");
}

uint64_t process_status_number(struct span status, const char *name)
{
	uint64_t number = 0;

	span_to_number(process_status_word(status, name), UINT64_MAX, &number);
	return number;
}
