#include "runtime/guest/envd/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <unistd.h>

#include "runtime/guest/envd/call.h"

static int prepare(const struct launching *launching, struct error *err)
{
	auto_free char *folder = call_resolve(launching->folder);
	const char *name;
	json_t *value;

	if (chdir(folder) < 0) {
		error_set(err, errno, "cannot enter '%s'", folder);
		err->kind = ERR_INVALID;
		return fail_advising(err, "give a cwd that exists");
	}
	setenv("PWD", folder, true);
	json_object_foreach(launching->variables, name, value)
		if (!json_is_string(value) || setenv(name, json_string_value(value), true) < 0)
			return fail(err, ERR_INVALID,
				    "'%.100s' cannot be a variable; give it a name without '=', "
				    "and a text",
				    name);
	return 0;
}

/* The first terminal that a session's leader opens becomes its own. */
static void plan_streams(posix_spawn_file_actions_t *actions, const struct launching *launching)
{
	for (int i = 0; i < LAUNCH_FDS; i++)
		if (launching->fds[i] >= 0)
			posix_spawn_file_actions_adddup2(actions, launching->fds[i], i);
		else if (i <= STDERR_FILENO)
			posix_spawn_file_actions_addopen(
				actions, i, launching->terminal ? launching->terminal : "/dev/null",
				O_RDWR, 0);
}

int launch_program(const struct launching *launching, pid_t *ret_pid, struct error *err)
{
	const char *program = launching->argv.items[0];
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t all, none;

	if (prepare(launching, err) < 0)
		return -1;
	sigfillset(&all);
	sigemptyset(&none);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigdefault(&attributes, &all);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF |
						      POSIX_SPAWN_SETSIGMASK);
	posix_spawn_file_actions_init(&actions);
	plan_streams(&actions, launching);

	int code = posix_spawnp(ret_pid, program, &actions, &attributes, launching->argv.items,
				environ);
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	if (code == ENOENT)
		return fail(err, ERR_INVALID,
			    "'%.200s' is not in the sandbox; use a template that has it", program);
	return code == 0 ? 0 : fail(err, code, "cannot start '%.200s'", program);
}
