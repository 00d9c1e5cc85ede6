/*
 * The account `sandbox` in an image, for `user = sandbox`. Programs such as initdb and sshd look
 * their user up, and an image has none of that id, or one with another home.
 */
#pragma once

#include <stdbool.h>

#include "runtime/lib/base/error.h"

/* In the confined init, since the image's files may be anything. */
int account_add(bool is_of_e2b, struct error *err);
