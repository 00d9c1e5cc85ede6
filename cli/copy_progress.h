/* What the commands that copy trees share: progress on a terminal, warnings, and the summary. */
#pragma once

#include "runtime/api/copy.h"

struct progress_line {
	struct progress progress;
	bool heeds_gitignore;
	uint64_t ignored;
};

/* The PATH of NAME:PATH, or NULL for a local path. */
const char *copy_word_path_inside(const char *word);

/* The colon of SRC[:DEST], or NULL. A file whose name has one is all SRC. */
char *copy_word_colon(const char *word);
char *copy_word_source(const char *word) never_null;

/* For an upload. To OpenShell, the destination of a folder is always the folder to put it in. */
char *copy_word_destination(const char *source, const char *destination) never_null;

/* For a download. To OpenShell, that of a folder is where its contents go. */
unsigned copy_download_placing(void);

struct progress_line progress_line_begin(void);
struct progress_line progress_line_begin_aside(void); /* for a copy that a child process makes */
int copy_with_progress(struct progress_line *shown, struct copy_end from, struct copy_end to,
		       unsigned placing, struct error *err);

/* Takes the progress line off the terminal. */
void progress_line_wipe(void);
void progress_line_warn(const char *path, const char *why);

/* Returns 0, the exit code. */
int progress_line_end(const struct progress_line *shown, bool json);
