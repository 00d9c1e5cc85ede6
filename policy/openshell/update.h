/* Changing a policy document in the words of OpenShell's `policy update`. Pure. */
#pragma once

#include "policy/document.h"

/* Applied in this order. */
struct update {
	const struct strings *added;            /* HOST:PORT[:ACCESS[:PROTOCOL[:ENFORCEMENT]]] */
	const struct strings *removed;          /* HOST:PORT */
	const struct strings *allowed, *denied; /* HOST:PORT:METHOD:PATH */
	const struct strings *binaries;         /* of what is added or allowed */
};

int update_apply(json_t *document, const struct update *update, struct error *err);
