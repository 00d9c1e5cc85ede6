/* A growing queue of bytes: added at the end, consumed from the front. Zero is an empty buffer. */
#pragma once

#include <sys/types.h>

#include "runtime/lib/base/memory.h"
#include "runtime/lib/base/span.h"

struct buffer {
	char *data;
	size_t start, end, capacity;
};

static inline size_t buffer_length(const struct buffer *buffer)
{
	return buffer->end - buffer->start;
}

/* Valid until the buffer next changes. */
struct span buffer_span(const struct buffer *buffer);
const char *buffer_text(struct buffer *buffer) never_null;

/* Makes room for `count` more bytes; buffer_commit then says how many were put there. */
char *buffer_reserve(struct buffer *buffer, size_t count) never_null;
void buffer_commit(struct buffer *buffer, size_t count);

void buffer_add(struct buffer *buffer, const void *data, size_t length);
void buffer_add_span(struct buffer *buffer, struct span span);
void buffer_add_text(struct buffer *buffer, const char *text);
void buffer_add_byte(struct buffer *buffer, int byte);
void buffer_printf(struct buffer *buffer, const char *format, ...) printf_like(2, 3);

/* One read(2) of at most `count` bytes onto the end. */
ssize_t buffer_read(struct buffer *buffer, int fd, size_t count);

/* Moves all of `from` onto the end of `to`, without copying if `to` is empty. */
void buffer_move(struct buffer *to, struct buffer *from);

void buffer_consume(struct buffer *buffer, size_t count);
void buffer_truncate(struct buffer *buffer, size_t length);

/* Hands the contents over as a C string and leaves the buffer empty. */
char *buffer_take_text(struct buffer *buffer) never_null;

/* Gives the memory back if nothing is in it. */
void buffer_release_if_empty(struct buffer *buffer);

void buffer_free(struct buffer *buffer);
#define auto_buffer cleanup_with(buffer_free)
