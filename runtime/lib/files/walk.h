/*
 * Going through a tree that hostile code may be changing meanwhile. No link is followed, and each
 * name is used only with the descriptor of its folder.
 */
#pragma once

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "runtime/lib/base/buffer.h"

enum { WALK_DEPTH_MAX = 1000 };

/* For reading what should be a file, and may by now be a link, a pipe or a terminal. */
enum { OPEN_UNTRUSTED = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC };

struct walk;

/* Calls walk_enter for a folder that it wants to see the inside of. Returns 0, or -1 to stop. */
typedef int walk_visitor(struct walk *walk, int parent, const char *name,
			 const struct stat *status);

struct walk {
	walk_visitor *visit;
	void *context;
	struct error *err;
	bool types_suffice; /* the visitor reads nothing of a status but its type */
	struct buffer path; /* of the entry in hand, from the top */
	int depth;          /* of that entry: 1 in the top folder */
};

void walk_free(struct walk *walk);
#define auto_walk cleanup_with(walk_free)

/* Visits what is in the folder. One that has gone, or is no folder any more, has nothing in it. */
int walk_enter(struct walk *walk, int parent, const char *name);

/* The same for a folder that is open already. The caller limits the depth. */
int walk_list(struct walk *walk, DIR *dir);

static inline const char *walk_path(struct walk *walk)
{
	return buffer_text(&walk->path);
}

/* Records "cannot VERB 'PATH'" with errno, and returns -1. */
int walk_cannot(struct walk *walk, const char *verb);

/* Opens `path` within `root`, through no link. Returns -1 and leaves errno. */
int open_beneath(int root, const char *path, int flags);

/* The mode of what is at `path` within `root`, 0 if nothing is, or -1. No link is followed. */
int mode_beneath(int root, const char *path, struct error *err);

/*
 * Takes the result of opening `path`, and reads and closes that. `text` stays empty if the file is
 * missing, unreadable or too long. Only a shortage is an error: the file may have been there.
 */
int read_optional(int opened, const char *path, size_t most, struct buffer *text,
		  struct error *err);
