/* What the arguments of an executed program say about it. */
#pragma once

#include "runtime/lib/base/memory.h"
#include "runtime/lib/wire/evidence.h"

/* What follows the last slash, or all of it. */
const char *leaf_of(const char *path) never_null;

/* Whether `word` is in a list that spaces separate. */
bool is_among(const char *word, const char *list);

/* Whether the file belongs to an installed Python or Node package of one of these names. */
bool is_library_of(const char *path, const char *owners);

/* Whether its file or its argv[0], without a version number, has one of these names. */
bool exec_is(const struct trace_event *exec, const char *names);
bool exec_has_argument(const struct trace_event *exec, const char *words);

enum code_origin { CODE_NONE, CODE_FROM_INPUT, CODE_FROM_ARGUMENT, CODE_FROM_FILE };

/* Where an interpreter gets its code; for the last two, *ret_text is that argument. */
enum code_origin exec_code_origin(const struct trace_event *exec, const char **ret_text);
