#include "runtime/lib/base/program.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/process.h"

static int spawn(pid_t *ret_pid, char *const *argv, char *const *environment, int input, int output,
		 int errors)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t broken_pipe;
	int code = ENOMEM;

	sigemptyset(&broken_pipe);
	sigaddset(&broken_pipe, SIGPIPE);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigdefault(&attributes, &broken_pipe);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);
	posix_spawn_file_actions_init(&actions);
	if (posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO) == 0 &&
	    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO) == 0 &&
	    posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO) == 0)
		code = posix_spawn(ret_pid, argv[0], &actions, &attributes, argv, environment);
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return code;
}

int program_start(struct program *program, char *const *argv, char *const *environment,
		  struct program_streams streams, struct error *err)
{
	int input[2] = { -1, -1 }, output[2] = { -1, -1 };
	int code = pipe2(input, O_CLOEXEC) < 0 || pipe2(output, O_CLOEXEC) < 0 ?
			   errno :
			   spawn(&program->pid, argv, environment,
				 streams.input < 0 ? input[0] : streams.input, output[1],
				 streams.errors < 0 ? output[1] : streams.errors);

	close_fd(&input[0]);
	close_fd(&output[1]);
	program->input = input[1];
	program->output = output[0];
	if (code == 0)
		return 0;
	close_fd(&program->input);
	close_fd(&program->output);
	return fail(err, code, "cannot run %s", argv[0]);
}

int program_finish(struct program *program, program_reader *take, void *context, struct error *err)
{
	auto_buffer struct buffer piece = { 0 };
	int status = 0, refused = 0;

	close_fd(&program->input);
	while (refused == 0 && buffer_read(&piece, program->output, 65536) > 0) {
		refused = take(context, buffer_span(&piece)) < 0 ? errno : 0;
		buffer_truncate(&piece, 0);
	}
	close_fd(&program->output);
	TEMP_FAILURE_RETRY(waitpid(program->pid, &status, 0));
	if (refused != 0)
		return fail(err, refused, "cannot pass on what %s printed", program->name);
	return status == 0 ? 0 :
			     fail(err, 0, "%s ended with status %d", program->name,
				  process_exit_code(status));
}
