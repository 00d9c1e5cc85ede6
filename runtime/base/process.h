/* Starting Cordon's helper programs, holding processes by descriptor, and reading about them. */
#pragma once

#include <sys/types.h>

#include "runtime/base/buffer.h"

enum { HELPER_FIRST_FD = 3, HELPER_FDS_MAX = 8 };

/* The path of a program in libexec/cordon, found from this program's own place. */
int helper_find(const char *name, char **ret_path, struct error *err);

/*
 * Starts argv[0] in a session of its own with no environment, default signals, /dev/null for its
 * standard streams, `fds` numbered from HELPER_FIRST_FD, and no other descriptor.
 */
int helper_spawn(char *const *argv, const int *fds, size_t count, pid_t *ret_pid,
		 struct error *err);

int process_open(pid_t pid, unsigned flags);
int process_signal(int pidfd, int signal);
int process_copy_fd(int pidfd, int fd);

/* A wait status as a shell reports it: the exit code, or 128 plus the signal. */
int process_exit_code(int status);

/* Reads /proc/PID/`file`, given a descriptor of some /proc. */
int process_read(int proc, pid_t pid, const char *file, struct buffer *into);

/* The first word after "NAME:" in the text of /proc/PID/status, empty if there is none. */
struct span process_status_word(struct span status, const char *name);
uint64_t process_status_number(struct span status, const char *name);
