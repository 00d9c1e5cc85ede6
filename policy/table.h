/* The files in profiles/tables/: facts about other programs, which are no policies. */
#pragma once

#include "runtime/lib/base/json.h"

/* As { "SECTION": { "KEY": [ "WORD", ... ] } }, in the file's order. */
json_t *table_read(const char *name) never_null;

/* A key's word at `index`, or NULL. */
const char *table_word(const json_t *section, const char *key, size_t index);

bool table_has_word(const json_t *section, const char *key, const char *word);

#define table_foreach_word(section, key, word) \
	for (size_t at_ = 0; ((word) = table_word(section, key, at_)); at_++)
