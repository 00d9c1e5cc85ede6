/*
 * Tells what the user's word for an image refers to: an archive, a folder or a registry reference.
 * It looks only at names and file types, and reads none of the untrusted content.
 */
#pragma once

#include "runtime/host/store/store.h"

enum source_kind {
	SOURCE_ARCHIVE,
	SOURCE_PIPE,
	SOURCE_LAYOUT, /* an OCI layout */
	SOURCE_FOLDER,
	SOURCE_REGISTRY,
	SOURCE_SANDBOX, /* its root. No word refers to one */
	SOURCE_WORD,    /* no path: an image's name or ID, a reference or a mistake */
};

struct source {
	enum source_kind kind;
	char *path;      /* with no links in it, unless it is a pipe's */
	const char *tag; /* points into the word; "" if there is none */
	char *key;       /* the same for every spelling of this source */
	char stamp[128]; /* changes when an archive or a layout does */
};

void source_free(struct source *source);
#define auto_source cleanup_with(source_free)

/* Looks for PATH, and then PATH:TAG. A word that is neither is a SOURCE_WORD. */
int source_locate(const char *word, struct source *source, struct error *err);

/* Makes a SOURCE_REGISTRY of a SOURCE_WORD, unless it looks like a path, or like nothing. */
int source_make_reference(const char *word, struct source *source, struct error *err);

/* Opens any source that has a path. */
int source_open(const struct store *store, const struct source *source, int *ret_fd,
		struct error *err);
