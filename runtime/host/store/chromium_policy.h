/*
 * Chromium's managed policy, which every Chromium in a sandbox reads, whoever starts it. It names
 * the roots to trust, since Chromium reads no bundle, and stops the requests that no page made.
 */
#pragma once

#include "runtime/lib/base/buffer.h"

void chromium_policy_write(struct buffer *out, struct span pem);
