/* Which files in an inspection's workspace are scripts, and how each is run. */
#pragma once

#include "runtime/lib/wire/inspection_facts.h"

/*
 * Each adds runs to `facts`: for one file, or for every script among `paths`. A file that cannot
 * be run gets a reason in place of arguments. Nothing may be running in the workspace yet. The
 * first returns 1, or 0 if the file is no script at all.
 */
int scripts_add(struct inspection_facts *facts, int workspace, const char *path, struct error *err);
int scripts_find(struct inspection_facts *facts, int workspace, const struct strings *paths,
		 struct error *err);

/* The files of the code itself, in order: not those of its dependencies, or of git. */
int scripts_list_files(int workspace, struct strings *paths, struct error *err);
