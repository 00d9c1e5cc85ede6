/* Keeps a sandbox's `tool` grants with the programs, which upgrades move to new folders. */
#pragma once

#include "runtime/api/internal/handle.h"

/*
 * Before a start, under LOCK_CHANGE. If a tool has moved or gone, this looks it up again, stores
 * that as a revision, and replaces *policy.
 */
int tools_follow(struct session *session, struct policy **policy, struct error *err);
