/* Giving up Linux capabilities, which a new user namespace grants in full. */
#pragma once

#include "runtime/lib/base/error.h"

/* Drops them all, and the means to gain any: the bounding set where it can, and no_new_privs. */
int caps_drop(struct error *err);

/* Takes the text of cap_from_text(3). Returns -1 and leaves errno. */
int caps_keep_only(const char *capability);
