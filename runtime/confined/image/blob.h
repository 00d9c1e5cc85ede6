/* The files of a layout. Its documents say which to read, so none is opened outside its folder. */
#pragma once

#include "runtime/confined/image/digest.h"
#include "runtime/lib/base/json.h"

enum { DOCUMENT_BYTES_MAX = 4 << 20 };

struct blob {
	const char *path;
	const char *digest; /* NULL if nothing says what it should be */
};

int blob_open(int layout, struct blob blob, int *ret_fd, struct error *err);

/* Reads a blob of JSON and checks its digest. `ret_sha256` may be NULL. */
int blob_read(int layout, struct blob blob, json_t **ret_document, struct digits *ret_sha256,
	      struct error *err);
