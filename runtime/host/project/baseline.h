/*
 * What a project was when the host and the sandbox last agreed on it. Both sides are compared with
 * this. It is in project/ of the sandbox's folder, where the workload cannot reach:
 *
 *   manifest    an entry for each path
 *   pack        the contents of files and the targets of links, end to end. Nothing in it
 *               moves; what is no longer used becomes a hole
 *   undo.N      the Nth apply, and "applying" or "undoing" one that is under way; see history.h
 *   pulling     the plan of a pull that is under way; see plan.h
 *
 * A list of entries is a line with its format, then for each a struct version, a struct stamp and
 * a path with its NUL, in the machine's byte order.
 */
#pragma once

#include <sys/stat.h>

#include "runtime/lib/base/buffer.h"
#include "runtime/lib/files/extent.h"

#define NOT_PACKED UINT64_MAX

/* One state of one path. */
struct version {
	uint64_t mode; /* 0 if there is nothing */
	uint64_t size;
	uint64_t offset;   /* in the pack */
	int64_t host_time; /* if not packed, the host's file is it while it has this mtime */
};

/* While the workspace's file has these, it is known to be that version. */
struct stamp {
	uint64_t inode;
	int64_t modified, changed;
};

struct known {
	const char *path;
	struct version version;
	struct stamp stamp;
	bool seen; /* by the comparison that is under way */
};

struct knowns {
	struct known *items;
	size_t count;
	struct arena arena;
};

struct baseline {
	int folder, pack;
	uint64_t pack_size;
	struct knowns manifest;
	size_t sorted; /* how many of the manifest's first entries are in order */
};

int64_t nanoseconds_of(struct timespec time);
struct stamp stamp_of(const struct stat *status);

/* Of the modes, as with git, only the type and whether it is executable count. */
bool modes_agree(uint64_t a, uint64_t b);

/* Whether a file of the workspace's has the stamp of `known`, which may be NULL. */
bool known_is_stamped(const struct known *known, const struct stat *status);

void knowns_add(struct knowns *list, const char *path, struct version version, struct stamp stamp);

/* Returns the list's format, which is from 1 to `newest`, or -1. */
int knowns_read(int folder, const char *name, unsigned newest, struct knowns *list,
		struct error *err);
int knowns_write(int folder, const char *name, unsigned format, const struct knowns *list,
		 struct error *err);
void knowns_free(struct knowns *list);
#define auto_knowns cleanup_with(knowns_free)

int baseline_open(int sandbox_folder, bool is_new, struct baseline *baseline, struct error *err);
int baseline_save(struct baseline *baseline, struct error *err);
void baseline_close(struct baseline *baseline);

/* Among those that were there when it was opened or saved. */
struct known *baseline_find(const struct baseline *baseline, const char *path);
void baseline_set(struct baseline *baseline, const char *path, struct version version);

/* These put contents into the pack, and say where in *version. They leave errno. */
int baseline_pack_file(struct baseline *baseline, int file, struct version *version);
int baseline_pack_bytes(struct baseline *baseline, struct span bytes, struct version *version);
int baseline_pack_link(struct baseline *baseline, int parent, const char *name,
		       struct version *version);

/* Gives back the room of what was packed since the pack had that size. Nothing may refer to it. */
void baseline_cut_pack(struct baseline *baseline, uint64_t size);
