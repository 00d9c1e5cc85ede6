/* Changing a policy document in the words of OpenShell's `policy update`. Pure. */
#pragma once

#include "policy/document.h"

/* Applied in this order. */
struct update {
	const struct strings *added;            /* HOST:PORT[:ACCESS[:PROTOCOL[:ENFORCEMENT]]] */
	const struct strings *removed;          /* HOST:PORT */
	const struct strings *allowed, *denied; /* HOST:PORT:METHOD:PATH */
	const struct strings *binaries;         /* of what is added or allowed */
	const struct strings *removed_rules;    /* sections, by name; these go first */
	const char *rule_name;                  /* for what is added, or NULL */
};

int update_apply(json_t *document, const struct update *update, struct error *err);
