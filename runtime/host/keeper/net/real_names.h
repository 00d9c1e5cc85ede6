/*
 * With 'answers = real', the names to which each address was given as an answer. Several may share
 * one, so this yields a guess, which egress corrects by the SNI or the Host header.
 */
#pragma once

#include "policy/decide.h"

/* `table` is an empty JSON object at first. */
void real_names_add(json_t *table, struct address address, const struct host *name);

/* Whether a wrong guess between this name and one that has the address could not be corrected. */
bool real_names_clash(const json_t *table, const struct policy *policy, struct address address,
		      const struct host *name);

/* For a destination that is an address: puts the latest name that has a way out in its place. */
void real_names_guess(const json_t *table, const struct policy *policy, struct destination *to);
