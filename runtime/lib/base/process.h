/* Holding processes by descriptor, and reading about them. */
#pragma once

#include <dirent.h>
#include <sys/types.h>

#include "runtime/lib/base/buffer.h"

/* A process that has been idle for so long may stay so for hours, and calls malloc_trim. */
enum { IDLE_BEFORE_TRIM_MS = 100 };

int process_open(pid_t pid, unsigned flags);
int process_signal(int pidfd, int signal);
int process_copy_fd(int pidfd, int fd);
bool process_read_memory(pid_t thread, uintptr_t pointer, void *into, size_t length);

/* A wait status as a shell reports it: the exit code, or 128 plus the signal. */
int process_exit_code(int status);

/* Adds the settings to raise if a process could not be made for want of room. Returns -1. */
int process_explain(struct error *err);

/* The next process or thread in a listing of /proc or of a task folder; 0 at the end. */
pid_t process_next(DIR *proc);

/* Reads /proc/PID/`file`, given a descriptor of some /proc. */
int process_read(int proc, pid_t pid, const char *file, struct buffer *into);

/* The first word after "NAME:" in the text of /proc/PID/status, empty if there is none. */
struct span process_status_word(struct span status, const char *name);
uint64_t process_status_number(struct span status, const char *name);
