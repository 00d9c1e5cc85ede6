/* Screenshots as PNG, from the XWD file that Xvfb keeps its screen in. */
#pragma once

#include "runtime/lib/base/buffer.h"

#define PNG_SIGNATURE "\x89PNG\r\n\x1a\n"

int picture_from_xwd(struct span xwd, struct buffer *png, struct error *err);
