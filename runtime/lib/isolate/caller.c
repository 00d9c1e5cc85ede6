#include "runtime/lib/isolate/caller.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/process.h"

#ifndef PIDFD_THREAD
#define PIDFD_THREAD O_EXCL
#endif

int caller_probe(pid_t init, int pidfd, int fd, struct error *err)
{
	static const char marker = 1; /* init, a copy of the keeper, has it at the same address */
	auto_fd int copy = process_copy_fd(pidfd, fd);
	char byte;

	if (copy >= 0 && process_read_memory(init, (uintptr_t)&marker, &byte, 1))
		return 0;
	error_set(err, errno, "cannot broker connections: this host refuses %s",
		  copy < 0 ? "pidfd_getfd" : "process_vm_readv");
	return fail_advising(
		err, "kernel.yama.ptrace_scope must be below 3, and a container must allow that "
		     "call; or put 'waive = broker' under [policy] to use proxy variables");
}

bool caller_read_address(pid_t thread, uint64_t pointer, uint64_t length,
			 union socket_address *address)
{
	size_t wanted = smaller((uint32_t)length, sizeof(*address));

	memset(address, 0, sizeof(*address));
	if (wanted < sizeof(address->v4) || !process_read_memory(thread, pointer, address, wanted))
		return false;
	return address->any.sa_family == AF_INET ||
	       (address->any.sa_family == AF_INET6 &&
		wanted >= offsetof(struct sockaddr_in6, sin6_scope_id));
}

static pid_t related(pid_t pid, const char *relation)
{
	auto_fd int proc = open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC);
	auto_buffer struct buffer status = { 0 };

	process_read(proc, pid, "status", &status);
	return (pid_t)process_status_number(buffer_span(&status), relation);
}

/* A scanner calls again and again. The pidfd of a thread that has died merely fails. */
int caller_copy_fd(pid_t thread, int fd)
{
	static pid_t last_thread;
	static int pidfd = -1;
	int copy = thread == last_thread ? process_copy_fd(pidfd, fd) : -1;

	if (copy >= 0)
		return copy;
	close_fd(&pidfd);
	pidfd = process_open(thread, PIDFD_THREAD);
	last_thread = pidfd >= 0 ? thread : 0;
	if (pidfd < 0 && errno == EINVAL) /* before Linux 6.9 */
		pidfd = process_open(related(thread, "Tgid"), 0);
	return pidfd < 0 ? -1 : process_copy_fd(pidfd, fd);
}

void caller_programs(pid_t thread, pid_t init, bool ancestors, struct strings *programs)
{
	pid_t pid = thread;

	for (int depth = 0; depth < ANCESTORS_MAX && pid > 1 && pid != init; depth++) {
		char link[32], program[PATH_MAX];

		snprintf(link, sizeof(link), "/proc/%d/exe", pid);

		ssize_t length = readlink(link, program, sizeof(program));
		strings_adopt(programs,
			      span_dup((struct span){ program, length > 0 ? (size_t)length : 0 }));
		pid = ancestors ? related(pid, "PPid") : 0;
	}
}
