/*
 * Descriptors that a scope owns, and whole-file reads and writes. These are thin covers over
 * system calls: they return -1 and leave errno for the caller to put in context.
 */
#pragma once

#include <dirent.h>
#include <sys/types.h>

#include "runtime/lib/base/buffer.h"

/* Closes *fd if it is open and sets it to -1. Keeps errno. */
void close_fd(int *fd);
#define auto_fd cleanup_with(close_fd)

void close_dir(DIR **dir);
#define auto_dir cleanup_with(close_dir)

static inline int take_fd(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}

/* The name under which /proc shows a descriptor, for the calls that take only a path. */
struct fd_path {
	char text[32];
};
struct fd_path fd_path(int fd);

int fd_set_nonblocking(int fd);

/* Makes close() send a reset, so that the peer cannot take what it got for the whole. */
void socket_reset_on_close(int socket);

/* Writes everything, waiting for room if the descriptor is non-blocking. */
int fd_write_all(int fd, struct span data);

/* Reads to the end; fails with EFBIG past `most` bytes. */
int fd_read_all(int fd, size_t most, struct buffer *into);

/* A memfd that holds `data` for good. */
int fd_seal(struct span data);

/* Reads such a memfd whole. It refuses anything else, which could make its reader wait. */
int fd_read_sealed(int fd, size_t most, struct buffer *into);

/* Closes every descriptor from 3 up that is not listed. */
void fd_close_others(const int *keep, size_t count);

/* Lifts the soft limit on descriptors to the hard one, and puts it back. */
void fd_raise_limit(void);
void fd_restore_limit(void);

/*
 * Whether a call failed for want of descriptors or memory. A reader that takes what it cannot open
 * for absent, as a missing .gitignore ignores nothing, has to fail on these.
 */
bool is_shortage(int cause);

/* For such a reader: fails if `result`, of a call on `path`, is negative for that cause alone. */
int fail_if_shortage(int result, const char *path, struct error *err);

/* Opens a folder for listing; the last component of `path` may not be a link. */
DIR *dir_open(int at, const char *path);

/* The next entry other than . and .., or NULL with errno 0 at the end. */
struct dirent *dir_next(DIR *dir);

/* openat2, with RESOLVE_ flags. The descriptor closes on exec. */
int file_open_resolving(int at, const char *path, int flags, uint64_t resolve);

int file_read(int at, const char *path, size_t most, struct buffer *into);

/* Creates a file that must not exist yet. */
int file_create(int at, const char *path, mode_t mode, struct span data);

/* Replaces a file durably, all or nothing, with exactly `mode`. Callers that may race hold a lock.
 */
int file_replace(int at, const char *path, mode_t mode, struct span data);

/* The same without waiting for the disk, for what is made again if a power cut damages it. */
int file_replace_unsynced(int at, const char *path, mode_t mode, struct span data);

/* Writes to a file that exists, as the kernel's settings want: one open, one write. */
int file_put(int at, const char *path, const char *text);
