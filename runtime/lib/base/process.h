/* Starting Cordon's helper programs, holding processes by descriptor, and reading about them. */
#pragma once

#include <dirent.h>
#include <sys/types.h>

#include "runtime/lib/wire/message.h"

enum { HELPER_SOCKET = 3 };

/*
 * Starts a program from libexec/cordon, which is found from this program's own place. It gets a
 * session of its own, no environment, default signals, /dev/null for its standard streams, and one
 * other descriptor: HELPER_SOCKET, a message socket whose peer is *ret_socket.
 */
int helper_spawn(const char *name, int *ret_socket, pid_t *ret_pid, struct error *err);

/* Gives a helper one request, and waits for its end. *reply has no type if it gave no answer. */
int helper_ask(const char *name, const struct message *request, struct message *reply,
	       struct error *err);

/* Where this program's helpers are, and bin/cordon beside them. */
int helper_folder(char **ret_folder, struct error *err);

/* In a helper: ends it with a word of advice if a person, and not Cordon, has started it. */
void helper_check_started(void);

enum { IDLE_BEFORE_TRIM_MS = 100 };

/*
 * For a process that may now idle for hours: returns free heap, and unmaps its code, most of which
 * served only to start the sandbox. What is needed again comes back from the page cache.
 */
void process_trim(void);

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
