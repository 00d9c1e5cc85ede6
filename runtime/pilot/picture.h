/* Screenshots as PNG: from the XWD file that Xvfb keeps its screen in, and as Chromium sends one.
 */
#pragma once

#include "runtime/base/buffer.h"

#define PNG_SIGNATURE "\x89PNG\r\n\x1a\n"

int picture_from_xwd(struct span xwd, struct buffer *png, struct error *err);
void picture_from_base64(const char *text, struct buffer *png);
