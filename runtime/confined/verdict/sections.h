/* Which section of a report shows an event, if any. The rules see every event all the same. */
#pragma once

#include "runtime/lib/wire/evidence.h"

enum section {
	SECTION_NONE,   /* it only ties others together */
	SECTION_FOLDED, /* a repeat, or what every interpreter does */
	SECTION_FILESYSTEM,
	SECTION_ENVIRONMENT,
	SECTION_NETWORK,
	SECTION_PROCESSES,
	SECTION_IMPORTS,
	SECTIONS,
};

enum section section_of_event(const struct trace_event *event);
