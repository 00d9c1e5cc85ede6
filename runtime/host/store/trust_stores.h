/* What a sandbox sees as /etc/ssl/certs: its CA and the host's roots, in each client's format. */
#pragma once

#include "runtime/lib/base/span.h"

/*
 * Writes public/ in a CA's folder. `own` is that CA and the policy's roots, as PEM. Nothing is
 * synced: a file that a power cut leaves short no longer matches the stamp, and is made again.
 * For `cache`, see keystore.h. Returns -1 and leaves errno.
 */
int trust_stores_write(int folder, int cache, const char *host_bundle, struct span own);
