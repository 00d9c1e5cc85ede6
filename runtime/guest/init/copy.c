#include "runtime/guest/init/copy.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/files/atomic_file.h"
#include "runtime/lib/files/receive.h"
#include "runtime/lib/files/send.h"

enum { WARNINGS_BYTES_MAX = 4000 };

static void say(const char *path, const char *why)
{
	auto_buffer struct buffer pair = { 0 };

	buffer_add(&pair, path, strlen(path) + 1);
	buffer_add(&pair, why, strlen(why) + 1);
	fd_write_all(STDERR_FILENO, buffer_span(&pair));
}

/* Nobody reads these until the copy is over, so they have to fit in the pipe. */
static void warn_left_out(const char *path, const char *why)
{
	static size_t said;
	size_t before = said;

	said += strlen(path) + strlen(why) + 2;
	if (said <= WARNINGS_BYTES_MAX)
		say(path, why);
	else if (before <= WARNINGS_BYTES_MAX)
		say("...", "and more that cannot be copied");
}

static int send_path(char *const *argv, struct progress *progress, struct error *err)
{
	struct sender sender = { { STDOUT_FILENO, .progress = progress }, .warn = warn_left_out };
	int result = send_tree(&sender, argv[0], err);

	wire_free(&sender.wire);
	return result;
}

static int receive_path(char *const *argv, struct progress *progress, struct error *err)
{
	auto_wire struct wire wire = { STDIN_FILENO, .progress = progress };
	uint64_t placing = 0;

	span_to_number(span_of(argv[3]), UINT8_MAX, &placing);
	return receive_tree(&wire, argv[0], argv[2], (unsigned)placing, err);
}

static int read_path(char *const *argv, struct progress *progress, struct error *err)
{
	auto_fd int file = open(argv[0], O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	auto_buffer struct buffer data = { 0 };
	struct stat status;
	ssize_t got;

	if (file < 0 || fstat(file, &status) < 0)
		return fail(err, errno, "cannot read '%s'", argv[0]);
	if (!S_ISREG(status.st_mode))
		return fail(err, ERR_INVALID,
			    "'%s' is not a plain file; fetch a folder with 'cordon download'",
			    argv[0]);
	while ((got = buffer_read(&data, file, WIRE_CHUNK_MAX)) > 0) {
		if (fd_write_all(STDOUT_FILENO, buffer_span(&data)) < 0)
			return fail(err, errno, "cannot pass on '%s'", argv[0]);
		buffer_truncate(&data, 0);
	}
	return got < 0 ? fail(err, errno, "cannot read '%s'", argv[0]) : 0;
}

/* The contents are DATA records and then an END, so a cut stream is not taken for whole. */
static int fill_temporary(const struct atomic_file *atomic, const char *path,
			  struct progress *progress, struct error *err)
{
	auto_wire struct wire wire = { STDIN_FILENO, .progress = progress };
	char ignored[NAME_MAX + 1];
	struct record record;
	struct span data;

	while (wire_get_record(&wire, &record, ignored, err) == 0) {
		if (record.type != RECORD_DATA)
			return 0;
		if (wire_get_bytes(&wire, record.size, &data, err) < 0)
			break;
		if (fd_write_all(atomic->fd, data) < 0)
			return fail(err, errno, "cannot write '%s'", path);
	}
	return -1;
}

/* As an editor saves: through a link, keeping the mode, all or nothing. */
static int write_path(char *const *argv, struct progress *progress, struct error *err)
{
	auto_free char *real = path_real(argv[0]);
	const char *path = real ? real : argv[0];
	auto_free char *parent = path_parent(path), *name = path_leaf(path);
	struct stat status = { .st_mode = S_IFREG | 0644 };

	stat(path, &status);
	if (!S_ISREG(status.st_mode) || span_ends(span_of(argv[0]), "/"))
		return fail(err, ERR_INVALID, "'%s' is not a plain file; name a file to write",
			    argv[0]);

	auto_fd int folder = path_make_folders(parent, 0755) < 0 ?
				     -1 :
				     open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC);
	auto_atomic_file struct atomic_file atomic = ATOMIC_FILE_NONE;
	if (folder < 0 || atomic_file_open(&atomic, folder) < 0)
		return fail(err, errno, "cannot create '%s'", argv[0]);
	if (fill_temporary(&atomic, argv[0], progress, err) < 0)
		return -1;
	if (fchmod(atomic.fd, status.st_mode & ACCESSPERMS) < 0 ||
	    atomic_file_publish(&atomic, name) < 0)
		return fail(err, errno, "cannot write '%s'", argv[0]);
	return 0;
}

int copy_main(const struct spawn *spawn)
{
	static int (*const tasks[])(char *const *, struct progress *, struct error *) = {
		[SPAWN_SEND] = send_path,
		[SPAWN_RECEIVE] = receive_path,
		[SPAWN_READ] = read_path,
		[SPAWN_WRITE] = write_path,
	};
	struct progress progress = { 0 };
	struct error err;

	signal(SIGPIPE, SIG_IGN);
	fd_raise_limit();
	if (tasks[spawn->kind](spawn->argv.items, &progress, &err) == 0)
		return 0;
	if (err.code == EPIPE)
		return INNER_PEER_LEFT;
	say("", err.text);
	return 1;
}
