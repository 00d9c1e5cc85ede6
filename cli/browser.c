#include "cli/command.h"

const struct command browser_command = {
	.name = "browser", .usage = "", .summary = "", .examples = ""
};
