/*
 * The file "stamp" in a CA's folder shows, without OpenSSL, that there is nothing to do there. It
 * holds the CA's period of validity, and the size and change time of the key, of each trust store
 * and of the host's bundle. Those are compared for equality, not for order, because the clock may
 * have been wrong when any of them was written.
 */
#pragma once

#include "runtime/lib/base/buffer.h"
#include "runtime/lib/wire/spare_keys.h"

/* Returns -1 and leaves errno. The caller holds the folder's lock. */
int stamp_write(int folder, const char *host_bundle, struct validity period);

/* Whether the CA is valid now, and none of the files has changed. */
bool stamp_is_current(int folder, const char *host_bundle, struct validity *ret_period);

/* Adds a line that changes whenever the file does. Nothing if it is no plain file. */
void stamp_describe_file(struct buffer *out, int at, const char *path);
