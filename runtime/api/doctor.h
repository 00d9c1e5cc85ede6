/* Tries each thing that Cordon needs of a host, for real, and says how to mend what is missing. */
#pragma once

#include "runtime/lib/base/json.h"

/* An array of { "name", "status": "ok" | "warning" | "failed", "detail" }. */
json_t *doctor_examine(void) never_null;
