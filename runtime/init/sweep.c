#include "runtime/init/sweep.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "runtime/base/fd.h"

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
	uint64_t number;

	if (!proc)
		return 1;
	for (const struct dirent *entry; (entry = dir_next(proc));) {
		if (!span_to_number(span_of(entry->d_name), INT32_MAX, &number))
			continue;

		pid_t pid = (pid_t)number;
		if (sweep_command_of(pid) == command && (session == 0 || getsid(pid) == session)) {
			kill(pid, SIGKILL);
			found++;
		}
	}
	return found;
}
