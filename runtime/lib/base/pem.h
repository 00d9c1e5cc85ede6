/* Finding the certificates in PEM text, for the programs that have no OpenSSL. */
#pragma once

#include "runtime/lib/base/buffer.h"

/* Takes the next one off *rest, from the start of its BEGIN line to the end of its END line. */
bool pem_next_certificate(struct span *rest, struct span *block);

/* Adds the DER of such a block. False if it is not base64. */
bool pem_decode(struct buffer *out, struct span block);
