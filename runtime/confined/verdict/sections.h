/* Where in a report a deed belongs, if anywhere. The rules see every deed, whatever this says. */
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

enum section noise_section(const struct deed *deed);
