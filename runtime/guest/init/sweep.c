#include "runtime/guest/init/sweep.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/process.h"

/* High, so that a program that reads the limit finds it ample. */
static const rlim_t tag_base = (rlim_t)1 << 32;

int sweep_tag(uint32_t command)
{
	return setrlimit(RLIMIT_LOCKS, &(struct rlimit){ tag_base + command, tag_base + command });
}

uint32_t sweep_command_of(pid_t pid)
{
	struct rlimit limit;

	if (prlimit(pid, RLIMIT_LOCKS, NULL, &limit) < 0 || limit.rlim_max - tag_base > UINT32_MAX)
		return 0;
	return (uint32_t)(limit.rlim_max - tag_base);
}

size_t sweep_kill(uint32_t command, pid_t session)
{
	auto_dir DIR *proc = dir_open(AT_FDCWD, "/proc");
	size_t found = 0;

	if (!proc)
		return 1;
	for (pid_t pid; (pid = process_next(proc));) {
		if (sweep_command_of(pid) == command && (session == 0 || getsid(pid) == session)) {
			kill(pid, SIGKILL);
			found++;
		}
	}
	return found;
}

size_t sweep_count_threads(void)
{
	auto_dir DIR *proc = dir_open(AT_FDCWD, "/proc");
	size_t threads = 0;
	struct stat tasks;
	char path[32];

	for (pid_t pid; proc && (pid = process_next(proc));) {
		snprintf(path, sizeof(path), "%d/task", pid);
		if (pid != 1 && fstatat(dirfd(proc), path, &tasks, 0) == 0)
			threads += tasks.st_nlink - 2;
	}
	return threads;
}
