/* multipart/form-data (RFC 7578), read as it arrives and in flat memory. Pure. */
#pragma once

#include "runtime/lib/base/buffer.h"

struct multipart {
	/* Each returns -1 to give up. `filename` is NULL for a part that is no file, and "" for a
	 * nameless one. */
	int (*begin)(void *owner, const char *filename, struct error *err);
	int (*take)(void *owner, struct span bytes, struct error *err);
	int (*end)(void *owner, struct error *err);
	void *owner;

	char *delimiter;
	struct buffer unread;
	enum { IN_PREAMBLE, AFTER_DELIMITER, IN_BODY, IN_EPILOGUE } state;
};

/* The caller has set the first four members. */
int multipart_open(struct multipart *multipart, const char *content_type, struct error *err);
int multipart_feed(struct multipart *multipart, struct span bytes, struct error *err);

/* Fails unless the last part was whole. */
int multipart_finish(const struct multipart *multipart, struct error *err);

void multipart_free(struct multipart *multipart);
