/*
 * Pages that stand alone. They have no script and load nothing, so text from a sandbox can only be
 * read.
 */
#pragma once

#include <stdio.h>

#include "runtime/lib/base/span.h"

/* The classes of a cell or a banner are good, doubtful and bad. */
void html_begin(FILE *out, const char *title);
void html_end(FILE *out);

/*
 * Safe between tags. Controls, direction overrides and malformed bytes are spelled out; lines
 * stay.
 */
void html_text(FILE *out, struct span text);

/* <TAG>text</TAG>. `tag` may have attributes, and is not escaped. */
void html_element(FILE *out, const char *tag, const char *text);
