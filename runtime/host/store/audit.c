#include "runtime/host/store/audit.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <syslog.h>
#include <unistd.h>

#include "policy/policy.h"
#include "runtime/lib/base/clock.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/path.h"

enum { CHECK_MS = 100, SYSLOG_PATIENCE_MS = 1000 };

static bool is_syslog(const struct audit *audit)
{
	return span_starts(span_of(audit->to), AUDIT_SYSLOG);
}

/* syslog(3) would not say that a message was lost. */
static int open_syslog(const char *path)
{
	auto_fd int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct timeval patience = clock_interval(SYSLOG_PATIENCE_MS);
	struct sockaddr_un address = { AF_UNIX };

	span_to_text(span_of(path), address.sun_path, sizeof(address.sun_path));
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) < 0 ||
	    connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
		return -1;
	return take_fd(&fd);
}

static int open_file(const char *path)
{
	auto_free char *parent = path_parent(path), *name = path_leaf(path);
	auto_fd int folder =
		file_open_resolving(AT_FDCWD, parent, O_PATH | O_DIRECTORY, RESOLVE_NO_SYMLINKS);

	return folder < 0 ?
		       -1 :
		       openat(folder, name,
			      O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC,
			      0600);
}

/* logrotate renames or removes the file, and expects a new one. */
static bool has_moved(struct audit *audit)
{
	uint64_t now = clock_milliseconds();
	struct stat named, held;

	if (is_syslog(audit) || now < audit->checked_at + CHECK_MS)
		return false;
	audit->checked_at = now;
	return stat(audit->to, &named) < 0 || fstat(audit->fd, &held) < 0 ||
	       named.st_ino != held.st_ino;
}

static int send_line(struct audit *audit)
{
	struct span lines = buffer_span(&audit->unwritten),
		    line = span_first(lines, span_until(lines, "\n"));
	auto_free char *message =
		xformat("<%d>cordon[%d]: %.*s", LOG_USER | LOG_INFO, getpid(), SPAN_ARGS(line));

	if (TEMP_FAILURE_RETRY(send(audit->fd, message, strlen(message), MSG_NOSIGNAL)) < 0)
		return -1;
	buffer_consume(&audit->unwritten, line.length + 1);
	return 0;
}

/* Other sandboxes may append to the same file, so a line that was cut is written again whole. */
static int write_lines(struct audit *audit)
{
	struct span lines = buffer_span(&audit->unwritten);

	if (audit->is_torn && write(audit->fd, "\n", 1) < 0)
		return -1;

	ssize_t written = write(audit->fd, lines.data, lines.length);
	const char *end = written > 0 ? memrchr(lines.data, '\n', (size_t)written) : NULL;
	size_t whole = end ? (size_t)(end + 1 - lines.data) : 0;

	audit->is_torn = written > 0 && whole < (size_t)written;
	buffer_consume(&audit->unwritten, whole);
	errno = audit->is_torn ? ENOSPC : errno;
	return whole == lines.length ? 0 : -1;
}

static int try_flush(struct audit *audit)
{
	if (audit->fd < 0)
		audit->fd = is_syslog(audit) ? open_syslog(audit->to + strlen(AUDIT_SYSLOG)) :
					       open_file(audit->to);
	while (audit->fd >= 0 && buffer_length(&audit->unwritten) > 0)
		if ((is_syslog(audit) ? send_line : write_lines)(audit) < 0)
			close_fd(&audit->fd);
	return audit->fd < 0 ? -1 : 0;
}

int audit_flush(struct audit *audit)
{
	if (!audit->to)
		return 0;
	if (audit->fd >= 0 && has_moved(audit))
		close_fd(&audit->fd);

	/* A syslog that has been restarted refuses the old socket, and takes a new one. */
	bool is_written = try_flush(audit) == 0 || (errno == ECONNREFUSED && try_flush(audit) == 0);
	audit->failure = is_written ? 0 : errno;
	buffer_release_if_empty(&audit->unwritten);
	return is_written ? 0 : -1;
}

int audit_explain(const struct audit *audit, struct error *err)
{
	error_set(err, audit->failure, "cannot write the audit records to '%s'", audit->to);
	return fail_advising(
		err,
		"nothing may leave the sandbox until you fix that, or change 'to' under [audit]");
}

void audit_close(struct audit *audit)
{
	if (audit->to)
		close_fd(&audit->fd);
	buffer_free(&audit->unwritten);
}
