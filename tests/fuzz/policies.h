/* What has to be true of any policy, however it was read. */
#pragma once

#include "policy/decide.h"
#include "policy/reader.h"
#include "tests/fuzz/support.h"

/* NULL if it has faults. Nothing is looked up on the host. */
struct policy *policy_from_ini(struct span text, struct strings *problems);

/* It can decide and explain, and is the same after being stored and loaded. */
void check_policy(const struct policy *policy);

/* Written as INI, it reads back with the same values. */
void check_reads_back(json_t *document, struct span written);
