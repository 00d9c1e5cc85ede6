/*
 * Paths in a tree that is being made, resolved as if its root were the only root: absolute links
 * start there, and ".." stops there. This is RESOLVE_IN_ROOT done a step at a time, which lets it
 * make the folders that are missing and note those that a layer has used. The kernel is never given
 * more than one name, nor follows a link. Nobody else can reach the tree, so nothing moves
 * meanwhile.
 */
#pragma once

#include <limits.h>
#include <sys/stat.h>

#include "runtime/confined/image/tree.h"

enum { PATH_DEPTH_MAX = 256, PATH_LINKS_MAX = 40 };

/* A name in a folder. It need not exist, and is "." if the path ends in no name. */
struct location {
	int folder;
	struct stat status; /* the folder's, as it was found */
	char name[NAME_MAX + 1];
};

#define LOCATION_CLOSED ((struct location){ .folder = -1 })

void location_close(struct location *at);
#define auto_location cleanup_with(location_close)

/* Follows every link but a last one. With `making`, the folders on the way become the layer's. */
int location_resolve(struct tree *tree, const char *path, bool making, struct location *at,
		     struct error *err);

/* Puts the folder's time back, after a change to what it holds. */
void location_keep_time(const struct location *at);

/* Notes that the layer in hand has made this name, and asks whether it has. */
void location_claim(struct tree *tree, const struct location *at);
bool location_is_claimed(const struct tree *tree, const struct location *at);

/* Removes whatever has the name. Nothing there is success. */
int location_clear(const struct location *at, struct error *err);
