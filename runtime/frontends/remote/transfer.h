/*
 * The near machine's files that a far command reads or writes. The far side has a mirror: a scratch
 * folder that stands for the near machine's root and holds just these, so a relative path keeps its
 * spelling in messages and in the journal. Only the near side chooses what is sent and where
 * anything lands; the far side can name no path here.
 */
#pragma once

#include "runtime/lib/files/send.h"

enum parcel_kind {
	PARCEL_FILE, /* what reading it gives, though it be a link or a pipe */
	PARCEL_TREE, /* as a copy takes it */
	PARCEL_FILE_BACK,
	PARCEL_TREE_BACK,
};

struct parcel {
	enum parcel_kind kind;
	const char *far; /* absolute, within the mirror */
	const char *near;

	/*
	 * Of PARCEL_TREE_BACK, as receive_tree takes them. The contents of several sources, under
	 * the name "." with PLACE_INTO_FOLDER, need a folder on the far side too.
	 */
	const char *name;
	unsigned placing;
};

struct parcels {
	struct parcel *items;
	size_t count;
	const char *here; /* the near working directory */
	struct arena arena;
};

static inline bool parcel_comes_back(const struct parcel *parcel)
{
	return parcel->kind >= PARCEL_FILE_BACK;
}

/* `path` will be the near path of a new parcel. Returns what the far command has to call it. */
const char *parcels_add(struct parcels *parcels, enum parcel_kind kind, const char *path)
	never_null;

/* Returns 1, with *err set, if it is whole but for files that could not be read. */
int parcel_send(enum parcel_kind kind, const char *path, struct sender *sender, struct error *err);

/* On the near side. */
int parcel_receive_back(const struct parcel *parcel, struct wire *wire, struct error *err);
