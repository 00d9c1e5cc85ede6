/* Finding the words of profiles/tables/skills.ini in hostile text. */
#pragma once

#include "policy/table.h"

#define LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
#define NAME_BYTES LETTERS "0123456789_"

/* The table, or one section of it. Both last as long as the program. */
json_t *words_table(void) never_null;
const json_t *words_section(const char *name);

/* Whether `word` is listed, in any case. */
bool words_have(const json_t *section, const char *key, struct span word);

/* Splits `text` round the first listed phrase that it has. The last two may be NULL. */
bool words_find(const json_t *section, const char *key, struct span text, struct span *before,
		struct span *after);

/* Takes off *rest the next run of bytes that are all in `set`. */
bool words_next(struct span *rest, const char *set, struct span *word);
