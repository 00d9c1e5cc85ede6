#include "runtime/confined/egress/mask.h"

#include <string.h>

enum { MASKED_LEAST = 4 }; /* anything shorter is bound to occur by chance */

void mask_add(struct mask *mask, const char *secret)
{
	if (strlen(secret) >= MASKED_LEAST && !strings_contain(&mask->secrets, secret))
		strings_add(&mask->secrets, secret);
}

void mask_in_place(const struct mask *mask, char *data, size_t length)
{
	for (size_t i = 0; i < mask->secrets.count; i++) {
		const char *secret = mask->secrets.items[i];
		size_t size = strlen(secret);

		for (char *at = data; (at = memmem(at, length - (size_t)(at - data), secret, size));
		     at += size)
			memset(at, '*', size);
	}
}

static size_t unfinished_length(const struct mask *mask, struct span data)
{
	size_t longest = 0;

	for (size_t i = 0; i < mask->secrets.count; i++) {
		struct span secret = span_of(mask->secrets.items[i]);

		for (size_t length = smaller(secret.length - 1, data.length); length > longest;
		     length--)
			if (span_same(span_after(data, data.length - length),
				      span_first(secret, length)))
				longest = length;
	}
	return longest;
}

void mask_stream(struct mask *mask, struct span data, bool last, struct buffer *out)
{
	struct buffer *held = &mask->held;

	buffer_add_span(held, data);
	if (buffer_length(held) == 0)
		return;
	mask_in_place(mask, held->data + held->start, buffer_length(held));

	size_t unfinished = last ? 0 : unfinished_length(mask, buffer_span(held));
	size_t settled = buffer_length(held) - unfinished;
	size_t ready = unfinished < MASKED_LEAST ? buffer_length(held) : settled;

	if (ready > mask->passed) {
		buffer_add_span(out,
				span_after(span_first(buffer_span(held), ready), mask->passed));
		mask->passed = ready;
	}
	buffer_consume(held, settled);
	mask->passed -= settled;
}

void mask_free(struct mask *mask)
{
	strings_free(&mask->secrets);
	buffer_free(&mask->held);
}
