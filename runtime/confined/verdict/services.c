#include "runtime/confined/verdict/services.h"

#include <strings.h>

#include "runtime/confined/verdict/words.h"

static json_t *services(void)
{
	static json_t *table;

	if (!table)
		table = table_read("credentials");
	return table;
}

const json_t *service_with(const char *key, const char *word)
{
	const char *name;
	json_t *service;

	json_object_foreach(services(), name, service)
		if (table_has_word(service, key, word))
			return service;
	return NULL;
}

bool service_has_prefix(struct span word)
{
	const char *name, *variable;
	json_t *service;

	json_object_foreach(services(), name, service)
		table_foreach_word(service, "variables", variable)
			if (strcspn(variable, "_") == word.length &&
			    strncasecmp(variable, word.data, word.length) == 0)
				return true;
	return false;
}

bool service_takes(const char *variable, const char *host, struct span header)
{
	const json_t *service = service_with("variables", variable);
	struct span name = span_first(header, span_until(header, ":"));

	return table_has_word(service, "hosts", host) &&
	       (span_is_folded(name, "authorization") || words_have(service, "headers", name));
}
