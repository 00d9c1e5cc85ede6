/* A record as an event of the Open Cybersecurity Schema Framework, version 1.2.0. */
#pragma once

#include "runtime/lib/wire/journal_record.h"

/* The record itself goes along whole, as "unmapped". */
json_t *ocsf_event(const struct journal_record *record) never_null;
