/* Which files of a host folder git would ignore: those that its rules name and its index lacks. */
#pragma once

#include <stdint.h>

#include "runtime/lib/files/ignore.h"
#include "runtime/lib/files/tracked.h"

struct sieve {
	int root;     /* the repository's top, or else the folder */
	char *top;    /* the real path of that */
	char *prefix; /* the folder's path from there, with a final slash unless it is empty */
	struct ignores ignores;
	struct tracked tracked;
	uint64_t caught;
};

#define SIEVE_CLOSED       \
	{                  \
		.root = -1 \
	}

/* False unless `path` is a folder. One that is ignored itself is judged by its own rules alone. */
bool sieve_open(struct sieve *sieve, const char *path);

/* `path` is from that folder. Returns 1 or 0, or -1 if the tracked files cannot be known. */
int sieve_catches(struct sieve *sieve, const char *path, bool is_folder, struct error *err);

void sieve_close(struct sieve *sieve);
#define auto_sieve cleanup_with(sieve_close)
