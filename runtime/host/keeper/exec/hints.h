/*
 * Why a command failed, when that is the sandbox's doing: one line with the cause and the remedy.
 * The keeper sees none of the command's output, so it goes by what it refused, and by the command
 * line. A hint is advice, and decides nothing.
 */
#pragma once

#include <sys/stat.h>

#include "runtime/host/keeper/keeper.h"

/* A single file that the policy grants, as it was when the sandbox started. */
struct granted_file {
	const struct entry *grant;
	ino_t inode;
	bool is_writable, was_told;
};

struct granted_files {
	LIST(struct granted_file) list;
	struct arena arena;
};

void hints_note_files(struct granted_files *files, const struct policy *policy);

/* For a system call that the filter refused. NULL if there is nothing to say. */
const char *hints_for_call(int call);

/* Whether clients make this request by themselves, and carry on without it. */
bool hints_is_background(const json_t *denial);

/* Whether a word of the command line holds the text. */
bool hints_mentions(const json_t *argv, const char *text);

/* Moves the denial that is most likely to be the cause to the front of the array. */
void hints_order_denials(json_t *denials, const json_t *argv);

/* For a failed command line. NULL if there is nothing to say. */
char *hints_for_command(const struct keeper *keeper, const struct granted_files *files,
			const json_t *argv);

/* For a file that the host has replaced. Each is told of once, and again after any failure. */
char *hints_for_stale_file(struct granted_files *files, bool has_failed);

/* What a command was denied apart from the background, which was `count` times; or NULL. */
char *hints_for_denials(const json_t *denials, uint64_t count);

/* Takes `more`. Either may be NULL. */
void hints_add(char **hint, char *more);
