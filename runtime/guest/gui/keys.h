/* Key presses, as Chromium's input events. */
#pragma once

#include "runtime/lib/base/json.h"

/* Reads Enter, a or Control+Shift+Tab into the parameters of a keyDown. NULL if it is no key. */
json_t *keys_event(const char *chord, struct error *err);
