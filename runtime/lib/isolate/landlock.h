/*
 * Landlock: a second wall behind the mounts. Whatever the running kernel can restrict about files,
 * signals and Unix sockets is restricted, except in the places listed.
 */
#pragma once

#include "runtime/lib/base/memory.h"

enum {
	LANDLOCK_ABI_LEAST = 2,   /* ABI 1 refuses every rename from one folder to another */
	LANDLOCK_ABI_SOCKETS = 9, /* can refuse the host's Unix sockets in a granted folder */
};

enum use {
	USE_LIST,   /* names only */
	USE_READ,   /* and contents, and running them */
	USE_KERNEL, /* and writing to the files that exist: /proc, /dev */
	USE_WRITE,  /* and making and removing files, except devices */
};

struct place {
	const char *path;
	enum use use;
};

struct places {
	struct place *items;
	size_t count;
};

/* The kernel's ABI, or 0 if it has none that is usable. */
int landlock_abi(void);

/* Says why landlock_abi() is 0, and what to do. */
int landlock_explain_absence(struct error *err);

/* Confines this process and its children. A place that does not exist is passed over. */
int landlock_confine(const struct place *places, size_t count, struct error *err);
