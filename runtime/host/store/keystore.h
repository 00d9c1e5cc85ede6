/*
 * Java's trust store, in the JKS format. It is written here because OpenSSL 3.0 cannot mark a
 * PKCS #12 entry as trusted without parsing each certificate, which would take longer than all the
 * rest of making a sandbox. Nearly all of it is the host's roots, so that part is kept in the state
 * folder, with the state of the checksum after it.
 */
#pragma once

#include "runtime/lib/base/buffer.h"

/*
 * Adds a store that trusts every certificate in the file `host_bundle` and in `own`. Its password
 * is Java's usual one. `cache` is the folder for the host's part. Returns -1 and leaves errno.
 */
int keystore_write(struct buffer *out, int cache, const char *host_bundle, struct span own);
