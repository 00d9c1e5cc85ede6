/*
 * The processes that the tracer has tracee, and reading from one that is stopped in a system call.
 * Its other threads run on, so what is read is for the record only: nothing is allowed because of
 * it.
 */
#pragma once

#include <sys/types.h>

#include "runtime/lib/base/buffer.h"
#include "runtime/lib/wire/evidence.h"

struct tracees {
	struct evidence evidence;
	int proc; /* the host's */
	pid_t init;
	uint32_t count;
	void *threads;        /* a tree of struct tracee */
	struct tracee *last;  /* most calls come from the same as the one before */
	struct buffer folder; /* its current one, or empty; this cache saves a fifth of the work */
};

struct tracee {
	pid_t thread, pid; /* on the host */
	uint32_t process;  /* 0 for init */
	bool awaits_name;  /* it has executed a program whose arguments could not be read before */
};

/* Records the process, and those above it, if they are new. NULL if it has gone. */
struct tracee *tracee_find(struct tracees *tracees, pid_t thread);

/* It is ending. Its children are recorded first, since they will soon be init's. */
void tracee_forget(struct tracees *tracees, struct tracee *tracee);

/* These leave errno. EPERM means init, or a child of it that has not executed anything yet. */
int tracee_read(const struct tracee *tracee, uint64_t pointer, void *into, size_t length);
int tracee_read_text(const struct tracee *tracee, uint64_t pointer, size_t most,
		     struct buffer *into);

/* Adds the path of a descriptor, or of the current folder for AT_FDCWD. */
int tracee_read_fd_path(struct tracees *tracees, const struct tracee *tracee, int fd,
			struct buffer *into);

/* The current folder is about to change, or `path` and all beneath it to move. */
void tracee_path_moves(struct tracees *tracees, const char *path);

enum input tracee_input(pid_t pid);
