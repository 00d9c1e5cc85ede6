/* Gathers the files that cordon-verdict plans from and searches. Their bytes are not looked at. */
#pragma once

#include "runtime/lib/plan/plan.h"

/* Nothing may be running in the workspace yet. This one adds the text of each run's script. */
int documents_add_scripts(struct plan *plan, const struct inspection_facts *facts, int workspace,
			  struct error *err);

/* Adds the prose among `paths`, if one of them is a SKILL.md. */
int documents_add_prose(struct plan *plan, const struct strings *paths, int workspace,
			struct error *err);
