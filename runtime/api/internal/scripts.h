/* Which files are scripts, and how each is run. */
#pragma once

#include "runtime/lib/base/json.h"

enum { SCRIPTS_MAX = 100 };

/*
 * Each adds runs to the array: { "script", "argv" }, or { "script", "reason" } for one that cannot
 * be run. The paths are from `workspace`, which nothing is changing yet.
 */
void scripts_add(json_t *runs, int workspace, const char *path);
int scripts_find(json_t *runs, int workspace, struct error *err);
