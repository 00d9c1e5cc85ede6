#include "runtime/lib/base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

void close_fd(int *fd)
{
	int saved = errno;

	if (*fd >= 0)
		close(take_fd(fd));
	errno = saved;
}

void close_dir(DIR **dir)
{
	int saved = errno;

	if (*dir)
		closedir(take_pointer(dir));
	errno = saved;
}

struct fd_path fd_path(int fd)
{
	struct fd_path path;

	snprintf(path.text, sizeof(path.text), "/proc/self/fd/%d", fd);
	return path;
}

int fd_set_nonblocking(int fd)
{
	int flags = fcntl(fd, F_GETFL);

	return flags < 0 ? -1 : fcntl(fd, F_SETFL, flags | O_NONBLOCK);
}

void socket_reset_on_close(int socket)
{
	setsockopt(socket, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 0 }, sizeof(struct linger));
}

int fd_write_all(int fd, struct span data)
{
	while (data.length > 0) {
		ssize_t written = write(fd, data.data, data.length);

		if (written >= 0)
			data = span_after(data, (size_t)written);
		else if (errno == EAGAIN)
			poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
		else if (errno != EINTR)
			return -1;
	}
	return 0;
}

int fd_read_all(int fd, size_t most, struct buffer *into)
{
	for (size_t total = 0; total <= most;) {
		ssize_t got = buffer_read(into, fd, total < 4096 ? 4096 : 65536);

		if (got == 0)
			return 0;
		if (got > 0)
			total += (size_t)got;
		else if (errno != EINTR)
			return -1;
	}
	errno = EFBIG;
	return -1;
}

enum { SEALS = F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK };

int fd_seal(struct span data)
{
	auto_fd int fd = memfd_create("cordon", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (fd < 0 || fd_write_all(fd, data) < 0 || fcntl(fd, F_ADD_SEALS, SEALS) < 0)
		return -1;
	return take_fd(&fd);
}

int fd_read_sealed(int fd, size_t most, struct buffer *into)
{
	int seals = fcntl(fd, F_GET_SEALS);

	if (seals < 0 || (seals & SEALS) != SEALS || lseek(fd, 0, SEEK_SET) < 0)
		return -1;
	return fd_read_all(fd, most, into);
}

void fd_close_others(const int *keep, size_t count)
{
	for (int from = 3;;) {
		int next = INT_MAX;

		for (size_t i = 0; i < count; i++)
			if (keep[i] >= from && keep[i] < next)
				next = keep[i];
		/* Going on with a descriptor that should be gone would fail open. */
		if (next > from && close_range((unsigned)from, (unsigned)next - 1, 0) < 0)
			abort();
		if (next == INT_MAX)
			return;
		from = next + 1;
	}
}

static struct rlimit first_limit;

void fd_raise_limit(void)
{
	if (first_limit.rlim_max == 0 && getrlimit(RLIMIT_NOFILE, &first_limit) == 0)
		setrlimit(RLIMIT_NOFILE,
			  &(struct rlimit){ first_limit.rlim_max, first_limit.rlim_max });
}

void fd_restore_limit(void)
{
	if (first_limit.rlim_max != 0)
		setrlimit(RLIMIT_NOFILE, &first_limit);
}

bool is_shortage(int cause)
{
	return cause == EMFILE || cause == ENFILE || cause == ENOMEM;
}

int fail_if_shortage(int result, const char *path, struct error *err)
{
	return result < 0 && is_shortage(errno) ? fail(err, errno, "cannot read '%s'", path) : 0;
}

DIR *dir_open(int at, const char *path)
{
	auto_fd int fd = openat(at, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	DIR *dir = fd < 0 ? NULL : fdopendir(fd);

	if (dir)
		take_fd(&fd);
	return dir;
}

struct dirent *dir_next(DIR *dir)
{
	struct dirent *entry;

	do {
		errno = 0;
		entry = readdir(dir);
	} while (entry && (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0));
	return entry;
}

/* A rename anywhere can make the kernel unsure of a "..", and ask for another try. */
int file_open_resolving(int at, const char *path, int flags, uint64_t resolve)
{
	struct open_how how = { .flags = (unsigned)flags | O_CLOEXEC, .resolve = resolve };
	int fd, tries = 100;

	do {
		fd = (int)syscall(SYS_openat2, at, path, &how, sizeof(how));
	} while (fd < 0 && errno == EAGAIN && --tries > 0);
	return fd;
}

int file_read(int at, const char *path, size_t most, struct buffer *into)
{
	auto_fd int fd = openat(at, path, O_RDONLY | O_NOCTTY | O_CLOEXEC);

	return fd < 0 ? -1 : fd_read_all(fd, most, into);
}

int file_create(int at, const char *path, mode_t mode, struct span data)
{
	auto_fd int fd = openat(at, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);

	return fd < 0 ? -1 : fd_write_all(fd, data);
}

static int replace(int at, const char *path, mode_t mode, struct span data, bool is_durable)
{
	auto_free char *temporary = xformat("%s.new", path);
	auto_fd int fd =
		openat(at, temporary, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, mode);

	if (fd < 0)
		return -1;
	if (fchmod(fd, mode) == 0 && fd_write_all(fd, data) == 0 &&
	    (!is_durable || fsync(fd) == 0) && renameat(at, temporary, at, path) == 0)
		return 0;

	int cause = errno;
	unlinkat(at, temporary, 0);
	errno = cause;
	return -1;
}

int file_replace(int at, const char *path, mode_t mode, struct span data)
{
	return replace(at, path, mode, data, true);
}

int file_replace_unsynced(int at, const char *path, mode_t mode, struct span data)
{
	return replace(at, path, mode, data, false);
}

int file_put(int at, const char *path, const char *text)
{
	auto_fd int fd = openat(at, path, O_WRONLY | O_CLOEXEC);

	return fd < 0 ? -1 : fd_write_all(fd, span_of(text));
}
