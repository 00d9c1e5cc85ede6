/*
 * Finds the few rules of a long list that a path could match. A pattern's segment without a
 * wildcard has to be a segment of the path too, so each rule is filed under its rarest such
 * segment. The index only narrows the search; rule.h decides.
 */
#pragma once

#include "policy/rule.h"

/* Leaves a short list without one. */
void rule_index_build(struct arena *arena, struct rules *rules);

/* A bit for each rule that may match the path, which target_strip has made. NULL stands for all. */
uint64_t *rule_index_find(const struct rules *rules, struct span bare_path);

/* The first of those from `at` on, or `count`. */
size_t rule_index_next(const uint64_t *candidates, size_t at, size_t count);
