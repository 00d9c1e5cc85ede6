/*
 * Copying files into, out of and between sandboxes. A sandbox's end is a process inside, with no
 * more power than the workload. Everything streams, and nothing that comes out is trusted.
 */
#pragma once

#include "runtime/api/session.h"
#include "runtime/lib/files/avoid.h"
#include "runtime/lib/files/receive.h"

struct copy_end {
	struct session *session; /* NULL for the host */
	const char *path;
};

struct copy_options {
	unsigned placing; /* enum placing */
	struct progress *progress;
	void (*warn)(const char *path, const char *why); /* may be NULL */
	uint64_t *ignored; /* unless NULL, what git ignores on the host is left out, and counted */
};

/* What no copy from the host may hold: the state folder, and `hidden` unless that is NULL. */
int copy_find_avoided(struct session *session, const struct entries *hidden,
		      struct avoided *avoided, struct error *err);

/* What a copy calls `path` in a folder; "." for a folder's contents alone. */
char *copy_name(const char *path) never_null;

/* Two ends in sandboxes need a session each. This makes an empty one with the same listener. */
struct session *copy_new_session(const struct session *like) never_null;

/* At least one end is in a sandbox. */
int copy_tree(struct copy_end from, struct copy_end to, const struct copy_options *options,
	      struct error *err);

/* Passes a file's contents to `take`, piece by piece. */
int copy_read(struct copy_end from, int (*take)(void *context, struct span piece), void *context,
	      struct error *err);

/* Writes `text`, and then whatever `input` holds unless that is -1. */
int copy_write(struct copy_end to, struct span text, int input, struct progress *progress,
	       struct error *err);
