/*
 * Java's trust store, in the JKS format. It is written here because OpenSSL 3.0 cannot mark a
 * PKCS #12 entry as trusted without parsing each certificate, which would take longer than all the
 * rest of making a sandbox.
 */
#pragma once

#include "runtime/lib/base/buffer.h"

/* Adds a store that trusts every certificate in `pem`. Its password is Java's usual one. */
void keystore_write(struct buffer *out, struct span pem);
