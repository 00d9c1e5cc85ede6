/* What the arguments of an executed program say about it. Pure. */
#pragma once

#include "runtime/lib/base/memory.h"
#include "runtime/lib/wire/evidence.h"

/* What follows the last slash, or all of it. */
const char *leaf_of(const char *path) never_null;

/* Whether `word` is in a list that spaces separate. */
bool is_among(const char *word, const char *list);

/* By the name that it goes by or the file that it is, with any version left off. */
bool exec_is(const struct deed *exec, const char *names);
bool exec_has_argument(const struct deed *exec, const char *words);

enum source { SOURCE_NONE, SOURCE_INPUT, SOURCE_ARGUMENT, SOURCE_FILE };

/* Where an interpreter gets its code; for the last two, *ret_text is that argument. */
enum source exec_source(const struct deed *exec, const char **ret_text);
