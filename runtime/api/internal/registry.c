#include "runtime/api/internal/registry.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>

#include "runtime/lib/base/environment.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/program.h"
#include "runtime/lib/wire/protocol.h"

enum { LOOK_EVERY_MS = 50, COMPLAINT_MAX = 1500 };

/* Checks the size of `folder` until skopeo closes its output, of which `said` keeps the end. */
static int watch(int output, int folder, uint64_t most, struct progress *progress,
		 struct buffer *said, struct error *err)
{
	for (bool ended = false; !ended;) {
		if (poll(&(struct pollfd){ .fd = output, .events = POLLIN }, 1, LOOK_EVERY_MS) > 0)
			ended = buffer_read(said, output, 4096) <= 0;
		if (buffer_length(said) > COMPLAINT_MAX)
			buffer_consume(said, buffer_length(said) - COMPLAINT_MAX);
		progress->files = progress->bytes = 0;
		if (disk_measure(folder, ".", progress, err) < 0)
			return -1;
		if (progress->changed)
			progress->changed(progress);
		if (progress->bytes > most)
			return disk_fail_over_limit(most, err);
		if (disk_check_room(folder, 0, err) < 0)
			return -1;
	}
	return 0;
}

/* Its last line is the reason, as: time="..." level=fatal msg="REASON" */
static int explain(int code, struct span said, uint64_t most, struct error *err)
{
	struct span reason = span_of(""), line, mark = span_of("msg=\"");

	if (code == EXIT_NOT_FOUND)
		return fail(err, ERR_UNAVAILABLE,
			    "it is no file and no image here, and fetching it from a registry "
			    "takes skopeo; install that, or give an archive from 'docker save'");
	while (span_next(&said, "\n", &line))
		reason = line;
	if (span_find(reason, span_of("file too large")) < reason.length || code == 128 + SIGXFSZ)
		return disk_fail_over_limit(most, err);
	if (span_find(reason, mark) < reason.length) {
		reason = span_after(reason, span_find(reason, mark) + mark.length);
		reason.length -= span_ends(reason, "\"");
	}
	if (reason.length == 0)
		return fail(err, ERR_UNAVAILABLE, "skopeo ended with status %d", code);
	return fail(err, ERR_UNAVAILABLE, "skopeo: %.*s", SPAN_ARGS(reason));
}

int pull_image(const char *reference, const char *path, uint64_t most, struct progress *progress,
	       struct error *err)
{
	auto_fd int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	auto_free char *target = xformat("dir:%s", path);
	char *const argv[] = { "skopeo", "copy", "--quiet", (char *)reference, target, NULL };
	auto_buffer struct buffer said = { 0 };
	struct program skopeo = { "skopeo" };
	/* With the limit, no one file gets far past `most` between two checks. */
	struct program_streams options = { -1, -1, .file_bytes_max = most, .dies_with_us = true };

	if (folder < 0)
		return fail(err, errno, "cannot prepare for skopeo");
	if (program_start(&skopeo, argv, environment_all(), options, err) < 0)
		return err->kind == ERR_LIMIT ? -1 :
						explain(EXIT_NOT_FOUND, span_of(""), most, err);
	close_fd(&skopeo.input);

	int result = watch(skopeo.output, folder, most, progress, &said, err);
	if (result < 0)
		kill(skopeo.pid, SIGKILL);

	int code = program_wait(&skopeo);
	return result == 0 && code != 0 ? explain(code, buffer_span(&said), most, err) : result;
}
