#include "runtime/lib/base/pem.h"

#include "runtime/lib/base/text.h"

#define BEGIN "-----BEGIN CERTIFICATE-----"
#define END "-----END CERTIFICATE-----"

bool pem_next_certificate(struct span *rest, struct span *block)
{
	*rest = span_after(*rest, span_find(*rest, span_of(BEGIN)));
	return span_take(rest, span_find(*rest, span_of(END)) + strlen(END), block);
}

bool pem_decode(struct buffer *out, struct span block)
{
	struct span rest = span_after(span_first(block, block.length - strlen(END)), strlen(BEGIN));
	auto_buffer struct buffer digits = { 0 };

	for (struct span line; span_next(&rest, "\r\n", &line);)
		buffer_add_span(&digits, span_trim(line));
	return text_from_base64(out, buffer_span(&digits)) && buffer_length(&digits) > 0;
}
