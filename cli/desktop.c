#include "cli/command.h"

const struct command desktop_command = {
	.name = "desktop", .usage = "", .summary = "", .examples = ""
};
