/* The code that an agent would run from a Markdown file. The text is hostile. */
#pragma once

#include "runtime/confined/verdict/examples.h"

/* `line` counts from 1. */
typedef void markdown_visitor(void *context, unsigned line, enum language language,
			      struct span code);

void markdown_find_commands(struct span text, markdown_visitor *visit, void *context);
