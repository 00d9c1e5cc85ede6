/*
 * The syntax of git's settings, as git-config(1) has it. The text may be hostile. This does no I/O,
 * and follows no include.
 */
#pragma once

#include "runtime/lib/base/buffer.h"

struct gitconfig {
	struct span rest;
	struct buffer section, name; /* in lower case; a subsection is not kept */
	struct buffer value;
	struct buffer old_value; /* as older gits read it, with a space for each unquoted tab */
};

struct gitconfig gitconfig_start(struct span text);

/*
 * Moves to the next setting that has a value; false at the end. git gives up at a faulty line. This
 * goes on after it, since the rest takes effect once the user has fixed that line.
 */
bool gitconfig_next(struct gitconfig *config);

void gitconfig_free(struct gitconfig *config);
#define auto_gitconfig cleanup_with(gitconfig_free)
