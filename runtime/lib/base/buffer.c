#include "runtime/lib/base/buffer.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct span buffer_span(const struct buffer *buffer)
{
	if (!buffer->data)
		return span_of("");
	return (struct span){ buffer->data + buffer->start, buffer_length(buffer) };
}

const char *buffer_text(struct buffer *buffer)
{
	*buffer_reserve(buffer, 1) = '\0';
	return buffer->data + buffer->start;
}

static void move_to_front(struct buffer *buffer)
{
	if (buffer->start == 0)
		return;
	memmove(buffer->data, buffer->data + buffer->start, buffer_length(buffer));
	buffer->end -= buffer->start;
	buffer->start = 0;
}

char *buffer_reserve(struct buffer *buffer, size_t count)
{
	assert(count < SIZE_MAX / 4 - buffer->end);
	if (buffer->data && buffer->capacity - buffer->end >= count)
		return buffer->data + buffer->end;
	if (buffer->data)
		move_to_front(buffer);

	/* Room in proportion to what is kept makes both moving and growing rare. */
	size_t wanted = buffer->end + buffer->end / 2 + count;
	if (!buffer->data || buffer->capacity < wanted) {
		buffer->capacity = wanted + 128;
		buffer->data = xreallocarray(buffer->data, buffer->capacity, 1);
	}
	return buffer->data + buffer->end;
}

void buffer_commit(struct buffer *buffer, size_t count)
{
	assert(count <= buffer->capacity - buffer->end);
	buffer->end += count;
}

void buffer_add(struct buffer *buffer, const void *data, size_t length)
{
	if (length == 0)
		return;
	memcpy(buffer_reserve(buffer, length), data, length);
	buffer->end += length;
}

void buffer_add_span(struct buffer *buffer, struct span span)
{
	buffer_add(buffer, span.data, span.length);
}

void buffer_add_text(struct buffer *buffer, const char *text)
{
	buffer_add(buffer, text, strlen(text));
}

void buffer_add_byte(struct buffer *buffer, int byte)
{
	*buffer_reserve(buffer, 1) = (char)byte;
	buffer->end++;
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
	va_list arguments;

	for (size_t room = 64;;) {
		va_start(arguments, format);
		int length = vsnprintf(buffer_reserve(buffer, room), room, format, arguments);
		va_end(arguments);
		assert(length >= 0);
		if ((size_t)length < room) {
			buffer->end += (size_t)length;
			return;
		}
		room = (size_t)length + 1;
	}
}

ssize_t buffer_read(struct buffer *buffer, int fd, size_t count)
{
	ssize_t got = read(fd, buffer_reserve(buffer, count), count);

	if (got > 0)
		buffer->end += (size_t)got;
	return got;
}

void buffer_move(struct buffer *to, struct buffer *from)
{
	struct buffer spare = *to;

	if (buffer_length(to) > 0) {
		buffer_add_span(to, buffer_span(from));
	} else {
		*to = *from;
		*from = spare;
	}
	from->start = from->end = 0;
}

void buffer_consume(struct buffer *buffer, size_t count)
{
	assert(count <= buffer_length(buffer));
	buffer->start += count;
	if (buffer->start == buffer->end)
		buffer->start = buffer->end = 0;
}

void buffer_truncate(struct buffer *buffer, size_t length)
{
	buffer->end = buffer->start + smaller(length, buffer_length(buffer));
}

char *buffer_take_text(struct buffer *buffer)
{
	buffer_add_byte(buffer, '\0');
	move_to_front(buffer);

	char *text = buffer->data;
	*buffer = (struct buffer){ 0 };
	return text;
}

void buffer_release_if_empty(struct buffer *buffer)
{
	if (buffer_length(buffer) == 0)
		buffer_free(buffer);
}

void buffer_free(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){ 0 };
}
