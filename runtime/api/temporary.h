/* A private folder on the host's disk. If its maker is killed, a later command removes it. */
#pragma once

#include "runtime/lib/base/memory.h"

struct temporary;

/* It lies in the state folder or, with `outside_state`, in the user's cache. */
int temporary_make(bool outside_state, struct temporary **ret_temporary, struct error *err);
void temporary_remove(struct temporary **variable);

/* With no link in it. */
const char *temporary_path(const struct temporary *temporary) never_null;
