/* What the commands that copy trees share: progress on a terminal, warnings, and the summary. */
#pragma once

#include "runtime/api/copy.h"

struct transfer {
	struct progress progress;
	bool heeds_gitignore;
	uint64_t ignored;
};

/* The PATH of NAME:PATH, or NULL for a local path. */
const char *transfer_path_inside(const char *word);

/* The colon of SRC[:DEST], or NULL. A file whose name has one is all SRC. */
char *transfer_upload_colon(const char *word);
char *transfer_upload_source(const char *word) never_null;

struct transfer transfer_begin(void);
struct transfer transfer_begin_aside(void); /* for a copy that a child process makes */
int transfer_copy(struct transfer *transfer, struct copy_end from, struct copy_end to,
		  unsigned placing, struct error *err);

/* Takes the progress line off the terminal. */
void transfer_wipe(void);
void transfer_warn(const char *path, const char *why);

/* Returns 0, the exit code. */
int transfer_end(const struct transfer *transfer, bool json);
