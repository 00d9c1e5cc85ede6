/* Paths as text, and the few places that Cordon finds by name. */
#pragma once

#include <sys/types.h>

#include "runtime/lib/base/memory.h"

/* Whether `path` is `folder` or lies beneath it. Both are absolute and clean. */
bool path_within(const char *path, const char *folder);

/* The same for relative paths, of which "" is the top. */
bool path_is_in(const char *path, const char *folder);

/* Makes `path` absolute, starting at `base`, and removes . and .. without looking at the disk. */
char *path_clean(const char *base, const char *path) never_null;

/* Where an absolute path leads, existing or not, or NULL for a loop. `links` may be NULL. */
char *path_resolve(const char *path, struct strings *links);

/* The same. It also adds the folders that the way enters, and leaves again by "..". */
char *path_trace(const char *path, struct strings *links, struct strings *detours);

/* As realpath, but NULL never means a want of memory. */
char *path_real(const char *path);

char *path_parent(const char *path) never_null;

/* The last component, whatever slashes follow it. */
char *path_leaf(const char *path) never_null;

/* As mkdir -p. Returns -1 and leaves errno. */
int path_make_folders(const char *path, mode_t mode);

/* The user's home folder, or NULL with errno. Once it has been found, this cannot fail. */
const char *path_home(void);

/* What /etc/passwd has for that user, or with NULL for this one. Else NULL, with errno. */
char *path_home_of(const char *name);

/* Cordon's folder under an XDG variable, or under `fallback` in the home; NULL without either. */
char *path_xdg(const char *variable, const char *fallback);
