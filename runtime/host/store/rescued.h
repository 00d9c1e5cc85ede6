/*
 * The folder of saved work: what would otherwise have been lost with a sandbox.
 *
 *   rescued/NAME.TIME/           one save, as project/unapplied.h says. Its "size" has its bytes
 *   rescued/NAME.TIME.pending/   the whole folder of a deleted sandbox, until a client has picked
 *                                the work out of it. Whoever is doing that holds a lock on it
 *
 * Setting a folder aside is one rename, so a keeper or a sweep can do it, and a kill loses nothing.
 */
#pragma once

#include "runtime/host/store/store.h"

#define RESCUED_PENDING ".pending"
#define RESCUED_BYTES_MAX (UINT64_C(2) << 30)

enum {
	RESCUED_DAYS = 30,
	RESCUED_SPARED_SECONDS = 60 * 60, /* the limit on bytes removes nothing younger */
};

/* Whether this folder of a sandbox has a project, and is not marked "discard". */
bool rescued_may_hold_work(int folder);

/* Opens rescued/, and with `makes` makes it if need be. Returns -1 and leaves errno. */
int rescued_open(const struct store *store, bool makes);

/* Adds the names of the saves, or of the pending folders, sorted. None if it cannot be read. */
void rescued_list(const struct store *store, bool pending, struct strings *names);

/* NAME.TIME for now. Those of one sandbox sort by age. */
char *rescued_new_name(const char *sandbox) never_null;
char *rescued_path(const struct store *store, const char *name) never_null;

/* Moves a sandbox's folder to rescued/. Returns its name there, or NULL and leaves errno. */
char *rescued_set_aside(const struct store *store, int parent, const char *name);

/*
 * Removes what is too old, and what does not fit in the room that newer saves leave. The newest is
 * kept however large it is. A save that is kept without fitting takes no room from the others.
 */
void rescued_trim(const struct store *store);
