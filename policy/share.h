/* The value of a mount: DIR[:DEST][:ro]. Pure. */
#pragma once

#include <stdbool.h>

#include "runtime/lib/base/memory.h"

struct share {
	char *folder; /* as it was written */
	char *inside; /* absolute and clean; /workspace/LEAF if none was given */
	bool read_only;
};

int share_parse(const char *text, struct share *share, struct error *err);
void share_free(struct share *share);
#define auto_share cleanup_with(share_free)
