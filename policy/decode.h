/* Turns a text file as any editor saves it into UTF-8 without a byte-order mark. */
#pragma once

#include "runtime/lib/base/buffer.h"

/* UTF-16 is converted. Other bytes pass as they are, so that a Latin-1 comment does no harm. */
int decode_text(struct buffer *out, struct span file, struct error *err);
