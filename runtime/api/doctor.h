/* Tries each thing that Cordon needs of a host, and says how to fix what is missing. It forks. */
#pragma once

#include "runtime/lib/base/json.h"

struct doctor_check {
	const char *name, *status, *detail; /* the status is "ok", "warning" or "failed" */
};

struct doctor_report {
	bool ok; /* none has failed */
	LIST(struct doctor_check) checks;
};

struct doctor_report doctor_examine(struct arena *arena);
json_t *doctor_json(const struct doctor_report *report) never_null;
