/*
 * What `tool = PROGRAM` grants: the program, the links that lead to it, its interpreter, and the
 * folders that profiles/tables/tools.ini lists for the way it is installed. Its entry in a document
 * keeps the result:
 *
 *   "resolved"   where it was found
 *   "grants"     [ { "value", "resolved" } ], as for `read`
 *   "folders"    to put on PATH
 *   "set"        NAME=VALUE
 */
#pragma once

#include "policy/policy.h"

/* Where the user's PATH has `program`, or NULL. One with a slash is only checked. */
char *tool_find(const char *program);

/* Whether that is part of the host's system, which needs no grant and which no image can use. */
bool tool_is_system(const char *path);

/* Fills in the entry. It tries where the program was found before, and then PATH. It may fork. */
int tool_resolve(json_t *entry, struct error *err);

/* Whether what the entry grants is still there: an upgrade often moves a program. */
bool tool_is_current(const json_t *entry);

/* Adds the entry to the policy's tools, grants and variables. */
void tool_compile(struct policy *policy, const json_t *entry);
