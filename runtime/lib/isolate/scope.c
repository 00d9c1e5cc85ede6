#include "runtime/lib/isolate/scope.h"

#include <inttypes.h>
#include <spawn.h>
#include <sys/socket.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"

enum { PATIENCE_SECONDS = 10, LISTING_BYTES_MAX = 4096 };

int scope_start(uint64_t processes, pid_t *ret_holder, struct buffer *listing)
{
	auto_free char *runtime = xformat("XDG_RUNTIME_DIR=/run/user/%u", geteuid());
	auto_free char *tasks = processes == UINT64_MAX ? xstrdup("-pTasksMax=infinity") :
							  xformat("-pTasksMax=%" PRIu64, processes);
	char *argv[] = { "systemd-run",
			 geteuid() == 0 ? "--system" : "--user",
			 "--scope",
			 "--quiet",
			 "--collect",
			 "--description=Cordon sandbox",
			 "-pDelegate=yes",
			 tasks,
			 "cat",
			 "/proc/self/cgroup",
			 "-",
			 NULL };
	posix_spawn_file_actions_t actions;
	char text[LISTING_BYTES_MAX];
	int ends[2];

	*ret_holder = 0;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return -1;
	setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ PATIENCE_SECONDS },
		   sizeof(struct timeval));
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
	posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
	posix_spawnp(ret_holder, argv[0], &actions, NULL, argv, (char *[]){ runtime, NULL });
	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);

	ssize_t length = read(ends[0], text, sizeof(text));
	buffer_add(listing, text, length > 0 ? (size_t)length : 0);
	return ends[0];
}
