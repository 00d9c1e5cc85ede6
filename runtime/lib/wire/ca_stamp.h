/*
 * The file "stamp" in a CA's folder lets the API see, without OpenSSL, that cordon-trust has
 * nothing to do there. It holds the CA's period of validity, and the size and change time of the
 * key, of each trust store and of the host's bundle. Those are compared for equality, not for
 * order, because the clock may have been wrong when any of them was written.
 */
#pragma once

#include <stdbool.h>
#include <time.h>

/* Returns -1 and leaves errno. The caller holds the folder's lock. */
int stamp_write(int folder, const char *host_bundle, time_t valid_from, time_t valid_until);

/* Whether the CA is valid now, and none of the files has changed. */
bool stamp_is_current(int folder, const char *host_bundle);
