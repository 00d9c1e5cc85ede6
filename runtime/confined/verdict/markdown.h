/* The commands that an agent would run from a Markdown file. The text is hostile. */
#pragma once

#include "runtime/lib/base/span.h"

/* `line` counts from 1. */
typedef void markdown_visitor(void *context, unsigned line, struct span commands);

void markdown_find_commands(struct span text, markdown_visitor *visit, void *context);
