/*
 * A tree that entries from a stranger are put into. Of an entry only its contents, permissions and
 * time are kept: no owner, set-id bit or extended attribute, and no device or socket at all, so
 * nothing here can mean anything to overlayfs. The owner can read and write all of it.
 */
#pragma once

#include <sys/types.h>
#include <time.h>

#include "runtime/confined/image/budget.h"
#include "runtime/lib/base/json.h"

struct tree {
	int root;
	struct budget budget;
	json_t *claims;   /* the set of names that the layer in hand made, if it lies on another */
	json_t *left_out; /* the set of the paths of devices and sockets */
};

#define TREE_CLOSED ((struct tree){ .root = -1 })

/* Makes the folder `name` for an empty tree of at most `most` bytes. */
int tree_make(struct tree *tree, int parent, const char *name, uint64_t most, struct error *err);

void tree_close(struct tree *tree);
#define auto_tree cleanup_with(tree_close)

struct entry {
	const char *path;
	mode_t mode;        /* with its type, unless it is a hard link */
	const char *target; /* of either kind of link */
	struct timespec modified;
	off_t size;

	/* Yields a file's next piece and where it belongs. Returns 1, or 0 after the last. */
	int (*read)(void *reader, struct span *piece, off_t *offset, struct error *err);
	void *reader;
};

/* Replaces whatever has the path, except that a folder over a folder keeps what that holds. */
int tree_put(struct tree *tree, const struct entry *entry, struct error *err);
