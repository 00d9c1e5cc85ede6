/*
 * The name of the sandbox last used, kept as the text of a link, so that a command which uses the
 * same one again pays one system call.
 */
#pragma once

#include "runtime/host/store/store.h"

/* NULL if none has been used. It may have been deleted since. */
char *recent_read(const struct store *store);

/* Where it cannot be written, no sandbox is the last used. */
void recent_write(const struct store *store, const char *name);

/* For a name that is about to be another sandbox's. */
void recent_forget(const struct store *store, const char *name);
