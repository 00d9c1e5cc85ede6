#include "runtime/confined/verdict/words.h"

json_t *words_table(void)
{
	static json_t *table;

	if (!table)
		table = table_read("skills");
	return table;
}

const json_t *words_section(const char *name)
{
	return json_object_get(words_table(), name);
}

bool words_have(const json_t *section, const char *key, struct span word)
{
	const char *listed;

	table_foreach_word(section, key, listed)
		if (span_is_folded(word, listed))
			return true;
	return false;
}

bool words_find(const json_t *section, const char *key, struct span text, struct span *before,
		struct span *after)
{
	const char *listed;

	table_foreach_word(section, key, listed) {
		auto_free char *phrase = xstrdup(listed);

		for (char *plus = phrase; (plus = strchr(plus, '+'));)
			*plus = ' ';

		size_t at = span_find(text, span_of(phrase));
		if (at == text.length)
			continue;
		if (before)
			*before = span_first(text, at);
		if (after)
			*after = span_after(text, at + strlen(phrase));
		return true;
	}
	return false;
}

bool words_next(struct span *rest, const char *set, struct span *word)
{
	while (rest->length > 0 && span_while(span_first(*rest, 1), set) == 0)
		*rest = span_after(*rest, 1);
	return rest->length > 0 && span_take(rest, span_while(*rest, set), word);
}
