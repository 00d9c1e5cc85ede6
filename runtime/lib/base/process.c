#include "runtime/lib/base/process.h"

#include <errno.h>
#include <fcntl.h>

#include <signal.h>

#include <stdio.h>

#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"

int process_explain(struct error *err)
{
	if (err->code != EAGAIN)
		return -1;
	return fail_advising(err,
			     "the host's limits are 'ulimit -u', your cgroup's pids.max "
			     "(TasksMax), and the sysctls kernel.pid_max and kernel.threads-max");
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

bool process_read_memory(pid_t thread, uintptr_t pointer, void *into, size_t length)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): it is an address in another process */
	struct iovec local = { into, length }, remote = { (void *)pointer, length };

	return process_vm_readv(thread, &local, 1, &remote, 1, 0) == (ssize_t)length;
}

int process_exit_code(int status)
{
	return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

pid_t process_next(DIR *proc)
{
	uint64_t pid;

	for (const struct dirent *entry; (entry = dir_next(proc));)
		if (span_to_number(span_of(entry->d_name), INT32_MAX, &pid))
			return (pid_t)pid;
	return 0;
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
