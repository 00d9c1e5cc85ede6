/* The options that stand for lines of a policy. */
#pragma once

#include "cli/options.h"
#include "policy/reader.h"

#define SETTING_OPTIONS                                                                           \
	(TAKES(MOUNT) | TAKES(GPU) | TAKES(MEMORY) | TAKES(CPU) | TAKES(DISK) | TAKES(LIFETIME) | \
	 TAKES(ON_TIMEOUT) | TAKES(USE) | TAKES(TOOL) | TAKES(USER))

struct settings {
	struct setting *items;
	size_t count;
	struct arena arena;
};

/* Returns FAILED or MISUSED if one cannot be had. */
int settings_read(const struct arguments *arguments, struct settings *settings, struct error *err);
void settings_free(struct settings *settings);
