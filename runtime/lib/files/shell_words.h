/*
 * Which words of a shell command may name a file that it runs. The text may be hostile, and nothing
 * is run to find out. It is an estimate: a command can compute a name in ways that no reader sees.
 */
#pragma once

#include "runtime/lib/base/buffer.h"

/*
 * Adds each word that has a slash, and the script that follows an interpreter, until the list has
 * over `most`. $HOME becomes "~". Any other expansion at the start of a path is taken for the
 * folder that the command runs in.
 */
void shell_words_find_programs(struct span command, size_t most, struct strings *programs);
