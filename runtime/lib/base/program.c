#include "runtime/lib/base/program.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/process.h"
#include "runtime/lib/base/signals.h"

/* Runs in the child, which may not allocate. Returns -1 and leaves errno. */
static int prepare(const struct program_streams *options, int output, pid_t parent)
{
	const int streams[] = { options->input, output, options->errors };
	uint64_t most = options->file_bytes_max;
	struct rlimit size;

	signals_for_failed_writes(SIG_DFL);
	if (most > 0 && getrlimit(RLIMIT_FSIZE, &size) == 0 && most < size.rlim_cur)
		setrlimit(RLIMIT_FSIZE, &(struct rlimit){ most, most });
	if (options->dies_with_us && (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent))
		return -1;
	for (int fd = 0; fd < (int)COUNT(streams); fd++)
		if ((streams[fd] == fd ? fcntl(fd, F_SETFD, 0) : dup2(streams[fd], fd)) < 0)
			return -1;
	return 0;
}

int program_start(struct program *program, char *const *argv, char *const *environment,
		  struct program_streams options, struct error *err)
{
	/* The child writes its errno to `failure`, which a successful exec closes instead. */
	int input[2] = { -1, -1 }, output[2] = { -1, -1 }, failure[2] = { -1, -1 };
	bool has_pipes = pipe2(input, O_CLOEXEC) == 0 && pipe2(output, O_CLOEXEC) == 0 &&
			 pipe2(failure, O_CLOEXEC) == 0;
	pid_t parent = getpid(), child = has_pipes ? fork() : -1;
	int code = child < 0 ? errno : 0;

	if (child == 0) {
		options.input = options.input < 0 ? input[0] : options.input;
		options.errors = options.errors < 0 ? output[1] : options.errors;
		environ = (char **)environment;
		if (prepare(&options, output[1], parent) == 0)
			execvp(argv[0], argv);
		_exit(write(failure[1], &errno, sizeof(errno)) < 0);
	}
	*program = (struct program){ program->name, child, input[1], output[0] };
	close_fd(&input[0]);
	close_fd(&output[1]);
	close_fd(&failure[1]);
	if (child > 0)
		TEMP_FAILURE_RETRY(read(failure[0], &code, sizeof(code)));
	close_fd(&failure[0]);
	if (code == 0)
		return 0;
	program_wait(program);
	return fail(err, code, "cannot run %s", argv[0]);
}

int program_wait(struct program *program)
{
	int status = 0;

	close_fd(&program->input);
	close_fd(&program->output);
	if (program->pid > 0)
		TEMP_FAILURE_RETRY(waitpid(program->pid, &status, 0));
	return process_exit_code(status);
}

int program_finish(struct program *program, program_reader *take, void *context, struct error *err)
{
	auto_buffer struct buffer piece = { 0 };
	int refused = 0;

	close_fd(&program->input);
	while (refused == 0 && buffer_read(&piece, program->output, 65536) > 0) {
		refused = take(context, buffer_span(&piece)) < 0 ? errno : 0;
		buffer_truncate(&piece, 0);
	}

	int code = program_wait(program);
	if (refused != 0)
		return fail(err, refused, "cannot pass on what %s printed", program->name);
	return code == 0 ? 0 :
			   fail(err, ERR_INTERNAL, "%s ended with status %d", program->name, code);
}
