#include "cli/command.h"

const struct command term_command = { .name = "term", .usage = "", .summary = "", .examples = "" };
