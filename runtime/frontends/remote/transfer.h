/*
 * The near machine's files that a far command reads or writes. The far side has a mirror: a scratch
 * folder that stands for the near machine's root and holds just these, so a relative path keeps its
 * spelling in messages and in the journal. Only the near side chooses what is sent and where
 * anything lands; the far side can name no path here.
 */
#pragma once

#include "runtime/lib/files/send.h"

enum transfer_kind {
	TRANSFER_FILE, /* what reading it gives, though it be a link or a pipe */
	TRANSFER_TREE, /* as a copy takes it */
	TRANSFER_FILE_BACK,
	TRANSFER_TREE_BACK,
};

struct transfer {
	enum transfer_kind kind;
	const char *far; /* absolute, within the mirror */
	const char *near;

	/*
	 * Of TRANSFER_TREE_BACK, as receive_tree takes them. The contents of several sources, under
	 * the name "." with PLACE_INTO_FOLDER, need a folder on the far side too.
	 */
	const char *name;
	unsigned placing;
};

struct transfers {
	struct transfer *items;
	size_t count;
	const char *here; /* the near working directory */
	struct arena arena;
};

static inline bool transfer_comes_back(const struct transfer *transfer)
{
	return transfer->kind >= TRANSFER_FILE_BACK;
}

/* `path` will be the near path of a new transfer. Returns what the far command has to call it. */
const char *transfers_add(struct transfers *transfers, enum transfer_kind kind, const char *path)
	never_null;

/* Returns 1, with *err set, if it is whole but for files that could not be read. */
int transfer_send(enum transfer_kind kind, const char *path, struct sender *sender,
		  struct error *err);

/* On the near side. */
int transfer_receive_back(const struct transfer *transfer, struct wire *wire, struct error *err);
