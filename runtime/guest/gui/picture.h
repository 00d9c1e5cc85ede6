/* Screenshots as PNG, from the XWD file that Xvfb keeps its screen in. */
#pragma once

#include "runtime/lib/base/buffer.h"

int picture_from_xwd(struct span xwd, struct buffer *png, struct error *err);
