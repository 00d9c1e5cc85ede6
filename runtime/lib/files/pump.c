#include "runtime/lib/files/pump.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/lib/base/terminal.h"

enum {
	CHUNK_BYTES = 256 * 1024,
	PIPE_BYTES = 64 * 1024, /* as a pipe starts out */
	BUSY_PIPE_BYTES = 1 << 20,
};

static mode_t type_of(int fd)
{
	struct stat status;

	return fstat(fd, &status) == 0 ? status.st_mode & S_IFMT : 0;
}

/* splice() to a file moves the shared offset without a lock, so parallel writers would collide. */
void pump_init(struct pump *pump, int from, int to)
{
	mode_t source = type_of(from), sink = type_of(to);
	bool splices = (sink == S_IFIFO && (source == S_IFIFO || source == S_IFREG)) ||
		       (sink == S_IFCHR && source == S_IFIFO && !isatty(to));

	*pump = (struct pump){ .from = from, .to = to, .budget = SIZE_MAX, .done = from < 0 };
	pump->method = splices                                               ? MOVE_SPLICE :
		       sink == S_IFSOCK                                      ? MOVE_SEND :
		       sink == S_IFIFO && !(fcntl(to, F_GETFL) & O_NONBLOCK) ? MOVE_WRITE_PIPE :
									       MOVE_WRITE;
}

void pump_free(struct pump *pump)
{
	buffer_free(&pump->pending);
	free(take_pointer(&pump->filter));
}

struct pollfd pump_interest(const struct pump *pump)
{
	if (pump->done)
		return (struct pollfd){ .fd = -1 };
	return pump->awaits_room ? (struct pollfd){ .fd = pump->to, .events = POLLOUT } :
				   (struct pollfd){ .fd = pump->from, .events = POLLIN };
}

/* A user's pipes share a quota, so only one that has been seen full is enlarged. */
static void account(struct pump *pump, size_t count)
{
	pump->budget -= count;
	if (count >= PIPE_BYTES && !pump->enlarged) {
		fcntl(pump->inner, F_SETPIPE_SZ, BUSY_PIPE_BYTES);
		pump->enlarged = true;
	}
}

static void stop_on_error(struct pump *pump, int cause)
{
	pump->failure = cause;
	pump->done = true;
}

static void splice_some(struct pump *pump)
{
	ssize_t moved = splice(pump->from, NULL, pump->to, NULL, smaller(pump->budget, INT_MAX),
			       SPLICE_F_NONBLOCK);

	/* EAGAIN does not say which end was not ready; it is the one that was not waited for. */
	pump->awaits_room = moved < 0 && errno == EAGAIN && !pump->awaits_room;
	if (moved > 0)
		account(pump, (size_t)moved);
	else if (moved == 0)
		pump->done = true;
	else if (errno == EINVAL)
		pump->method = MOVE_WRITE;
	else if (errno != EAGAIN && errno != EINTR)
		stop_on_error(pump, errno);
}

static void write_some(struct pump *pump)
{
	struct span data = buffer_span(&pump->pending);

	if (pump->method == MOVE_WRITE_PIPE) /* all that POLLOUT promises */
		data = span_first(data, PIPE_BUF);

	ssize_t written = pump->method == MOVE_SEND ? send(pump->to, data.data, data.length,
							   MSG_DONTWAIT | MSG_NOSIGNAL) :
						      write(pump->to, data.data, data.length);
	if (written >= 0)
		buffer_consume(&pump->pending, (size_t)written);
	else if (errno != EAGAIN && errno != EINTR)
		stop_on_error(pump, errno);
	pump->awaits_room = buffer_length(&pump->pending) > 0;
}

static void add_to_capture(struct capture *capture, struct span data)
{
	size_t room = (capture->most ? capture->most : CAPTURE_BYTES_MAX) -
		      buffer_length(&capture->bytes);

	capture->truncated |= data.length > room;
	buffer_add_span(&capture->bytes, span_first(data, room));
}

int capture_whole(void *buffer, struct span piece)
{
	buffer_add_span(buffer, piece);
	errno = EFBIG;
	return buffer_length(buffer) > CAPTURE_BYTES_MAX ? -1 : 0;
}

static void read_some(struct pump *pump)
{
	static char chunk[CHUNK_BYTES];
	ssize_t got = read(pump->from, chunk, smaller(pump->budget, sizeof(chunk)));

	if (got <= 0) { /* a terminal ends with EIO */
		pump->done = got == 0 || (errno != EAGAIN && errno != EINTR);
		return;
	}

	struct span data = { chunk, (size_t)got };
	account(pump, data.length);
	if (pump->capture)
		add_to_capture(pump->capture, data);
	else if (pump->filter)
		escapes_filter(pump->filter, data, &pump->pending);
	else
		buffer_add_span(&pump->pending, data);
	pump->awaits_room = buffer_length(&pump->pending) > 0;
}

void pump_step(struct pump *pump)
{
	if (pump->method == MOVE_SPLICE)
		splice_some(pump);
	else if (pump->awaits_room)
		write_some(pump);
	else
		read_some(pump);
}

void pump_drain(struct pump *pump)
{
	int waiting = TERMINAL_BYTES;

	if (!pump->done && type_of(pump->from) == S_IFIFO)
		ioctl(pump->from, FIONREAD, &waiting);
	pump->budget = (size_t)waiting;
	while (!pump->done && (pump->budget > 0 || buffer_length(&pump->pending) > 0)) {
		struct pollfd interest = pump_interest(pump);

		if (TEMP_FAILURE_RETRY(poll(&interest, 1, pump->awaits_room ? -1 : 0)) <= 0)
			break;
		pump_step(pump);
	}
}
