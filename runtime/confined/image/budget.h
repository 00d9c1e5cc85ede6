/*
 * What a tree may cost. Everything is charged before it is written, and never refunded, so layers
 * that replace each other's files are bounded too. Charging also reports progress.
 */
#pragma once

#include <stdint.h>

#include "runtime/lib/base/error.h"

/* An entry may take a block, so a tree may have one for every so many bytes of its limit. */
enum { BYTES_PER_ENTRY = 4096 };

struct budget {
	int disk;      /* any folder on it */
	uint64_t most; /* bytes */
	uint64_t bytes, entries;
	uint64_t next_report;
};

int budget_charge(struct budget *budget, uint64_t entries, uint64_t bytes, struct error *err);
