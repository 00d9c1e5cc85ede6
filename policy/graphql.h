/* Just enough of GraphQL's grammar to find each operation's root fields, through any fragments. */
#pragma once

#include "policy/calls.h"

enum { GRAPHQL_DEFINITIONS_MAX = 256 };

/* Adds a call for every root field of every operation. Returns what is wrong, or NULL. */
const char *graphql_read(struct arena *arena, struct span text, struct calls *calls);
