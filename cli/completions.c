#include "cli/command.h"

const struct command completions_command = {
	.name = "completions", .usage = "", .summary = "", .examples = ""
};
