#include "runtime/api/internal/pull.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/process.h"
#include "runtime/lib/wire/protocol.h"

enum { LOOK_EVERY_MS = 50, COMPLAINT_MAX = 1500 };

static int execute(const char *reference, const char *path, uint64_t most, int output, pid_t parent)
{
	auto_free char *target = xformat("dir:%s", path);
	auto_fd int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);

	/* No one file gets far past the limit between two looks. This may only lower the limit. */
	struct rlimit size;
	if (getrlimit(RLIMIT_FSIZE, &size) == 0 && most < size.rlim_cur)
		setrlimit(RLIMIT_FSIZE, &(struct rlimit){ most, most });
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent ||
	    dup2(nothing, STDIN_FILENO) < 0 || dup2(output, STDOUT_FILENO) < 0 ||
	    dup2(output, STDERR_FILENO) < 0)
		return EXIT_CORDON_FAILED;
	execlp("skopeo", "skopeo", "copy", "--quiet", reference, target, NULL);
	return EXIT_NOT_FOUND;
}

static int check_size(int folder, uint64_t most, struct progress *progress, struct error *err)
{
	progress->files = progress->bytes = 0;
	room_measure(folder, ".", progress);
	if (progress->changed)
		progress->changed(progress);
	return progress->bytes > most ? room_exceeded(most, err) : room_check(folder, 0, err);
}

/* Until skopeo closes its output, of which `said` keeps the end. */
static int watch(int output, int folder, uint64_t most, struct progress *progress,
		 struct buffer *said, struct error *err)
{
	for (bool ended = false; !ended;) {
		if (poll(&(struct pollfd){ .fd = output, .events = POLLIN }, 1, LOOK_EVERY_MS) > 0)
			ended = buffer_read(said, output, 4096) <= 0;
		if (buffer_length(said) > COMPLAINT_MAX)
			buffer_consume(said, buffer_length(said) - COMPLAINT_MAX);
		if (check_size(folder, most, progress, err) < 0)
			return -1;
	}
	return 0;
}

/* Its last line is the reason, as: time="..." level=fatal msg="REASON" */
static int explain(int code, struct span said, uint64_t most, struct error *err)
{
	struct span reason = span_of(""), line, mark = span_of("msg=\"");

	if (code == EXIT_NOT_FOUND)
		return fail(err, 0,
			    "it is no file and no image here, and fetching it from a registry "
			    "takes skopeo; install that, or give an archive from 'docker save'");
	while (span_next(&said, "\n", &line))
		reason = line;
	if (span_find(reason, span_of("file too large")) < reason.length || code == 128 + SIGXFSZ)
		return room_exceeded(most, err);
	if (span_find(reason, mark) < reason.length) {
		reason = span_after(reason, span_find(reason, mark) + mark.length);
		reason.length -= span_ends(reason, "\"");
	}
	if (reason.length == 0)
		return fail(err, 0, "skopeo ended with status %d", code);
	return fail(err, 0, "skopeo: %.*s", SPAN_ARGS(reason));
}

int pull_image(const char *reference, const char *path, uint64_t most, struct progress *progress,
	       struct error *err)
{
	auto_fd int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	auto_buffer struct buffer said = { 0 };
	pid_t parent = getpid();
	int ends[2], status = 0;

	if (folder < 0 || pipe2(ends, O_CLOEXEC) < 0)
		return fail(err, errno, "cannot prepare for skopeo");

	auto_fd int ours = ends[0], theirs = ends[1];
	pid_t child = fork();
	if (child < 0)
		return fail(err, errno, "cannot start skopeo");
	if (child == 0)
		_exit(execute(reference, path, most, theirs, parent));
	close_fd(&theirs);

	int result = watch(ours, folder, most, progress, &said, err);
	if (result < 0)
		kill(child, SIGKILL);
	TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
	if (result == 0 && status != 0)
		return explain(process_exit_code(status), buffer_span(&said), most, err);
	return result;
}
