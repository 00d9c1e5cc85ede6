/*
 * Starts every git that Cordon runs on the host. It trusts the installed git and the user's own
 * settings, but not the folder, which may hold what a sandbox wrote. So git is told where its
 * repository is and never searches for one, it runs no hook, monitor or maintenance, it reaches no
 * network, and no program is taken from the folder.
 *
 * Filters and diff drivers cannot be turned off as a whole: run no command that reads or writes the
 * files of a working tree.
 */
#pragma once

#include "runtime/lib/base/buffer.h"
#include "runtime/lib/base/program.h"

enum { GIT_OUTPUT_MAX = 256 << 20 };

struct git {
	char *program, *repository;
	struct strings environment;
};

/*
 * Runs git on the repository that the .git of `folder`, a real path, is or names. `arguments` start
 * with the subcommand and end in NULL. Adds its standard output to `output`; what it says on
 * standard error becomes the error if it fails. The code is ENOENT if there is no git or no .git.
 */
int git_ask(const char *folder, const char *const *arguments, struct span input,
	    struct buffer *output, struct error *err);

/*
 * The same in steps. No program is taken from within `untrusted`, which is `folder` or holds it.
 * Like git, this refuses another user's repository unless safe.directory names it.
 */
int git_open(struct git *git, const char *folder, const char *untrusted, struct error *err);
int git_read(const struct git *git, const char *const *arguments, struct span input,
	     struct buffer *output, struct error *err);

/* For reading the user's settings, with no repository. */
int git_open_settings(struct git *git, const char *untrusted, struct error *err);

/* For a bare repository of Cordon's own making. This git has none of the user's settings. */
int git_open_scratch(struct git *git, const char *repository, const char *untrusted,
		     struct error *err);

/*
 * Adds the three-way merge of three open files to `merged`, and returns 1. Returns 0 if they
 * conflict, if one is binary, or if there is no git. This git has no repository and no settings.
 */
int git_merge_files(int ours, int base, int theirs, const char *untrusted, struct buffer *merged,
		    struct error *err);

/* Lets it fetch through --upload-pack. It has no transport otherwise. */
void git_allow_local_transport(struct git *git);

/* For streaming; program_finish ends it. */
int git_start(const struct git *git, const char *const *arguments, struct program *program,
	      struct error *err);

void git_close(struct git *git);
#define auto_git cleanup_with(git_close)
