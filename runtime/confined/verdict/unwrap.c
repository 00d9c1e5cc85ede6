#include "runtime/confined/verdict/unwrap.h"

#define ZLIB_CONST
#include <archive.h>
#include <brotli/decode.h>
#include <errno.h>
#include <zlib.h>

#include "runtime/lib/base/buffer.h"
#include "runtime/lib/base/text.h"

enum { LEAST_BYTES = 12, CALL_COST = 256, CHUNK = 64 * 1024 };

struct layer {
	struct unwrapping *unwrapping;
	struct span data;
	const char *how;
	int depth;
};

static void open_layer(const struct layer *layer);

/* Leaves `inner` empty. */
static void descend(const struct layer *outer, struct buffer *inner, const char *name)
{
	if (buffer_length(inner) >= LEAST_BYTES) {
		auto_free char *how = xformat("%s%s%s", outer->how, *outer->how ? ", " : "", name);

		open_layer(&(struct layer){ outer->unwrapping, buffer_span(inner), how,
					    outer->depth + 1 });
	}
	buffer_truncate(inner, 0);
}

static void undo_percents(const struct layer *layer)
{
	auto_buffer struct buffer plain = { 0 };

	for (struct span rest = span_has(layer->data, '%') ? layer->data : span_of("");
	     rest.length > 0;) {
		bool escaped = rest.length > 2 && rest.data[0] == '%' &&
			       hex_value(rest.data[1]) >= 0 && hex_value(rest.data[2]) >= 0;

		buffer_add_byte(&plain,
				escaped ? hex_value(rest.data[1]) << 4 | hex_value(rest.data[2]) :
					  rest.data[0]);
		rest = span_after(rest, escaped ? 3 : 1);
	}
	if (buffer_length(&plain) < layer->data.length)
		descend(layer, &plain, "URL-encoded");
}

static void undo_wide(const struct layer *layer)
{
	auto_buffer struct buffer narrow = { 0 };

	for (size_t i = 0; i + 1 < layer->data.length; i++)
		if (layer->data.data[i] > ' ' && layer->data.data[i + 1] == '\0')
			buffer_add_byte(&narrow, layer->data.data[i++]);
		else
			descend(layer, &narrow, "UTF-16");
	descend(layer, &narrow, "UTF-16");
}

/* As in the JSON of a byte array */
static void undo_decimals(const struct layer *layer)
{
	auto_buffer struct buffer bytes = { 0 };
	uint64_t byte;

	for (struct span rest = layer->data, word; span_next(&rest, ", []", &word);)
		if (word.length <= 3 && span_to_number(word, UINT8_MAX, &byte))
			buffer_add_byte(&bytes, (int)byte);
		else
			descend(layer, &bytes, "decimal");
	descend(layer, &bytes, "decimal");
}

static const struct radix {
	const char *name;
	unsigned bits, group;      /* of a digit, and how many digits make whole bytes */
	const char *digits, *also; /* two spellings */
	const char *between;       /* what may stand among them */
} radixes[] = {
	{ "base64", 6, 4, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/",
	  "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_", "\r\n.\\" },
	{ "base32", 5, 8, "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567", "abcdefghijklmnopqrstuvwxyz234567",
	  "\r\n.-\\" },
	{ "hex", 4, 2, "0123456789abcdef", "0123456789ABCDEF", "\r\n .:-\\x" },
};

/* Text before the digits may look like more of them, so each start within a group is tried. */
static void undo_digits(const struct layer *layer, const struct radix *radix, struct buffer *run)
{
	auto_buffer struct buffer bytes = { 0 };
	struct span digits = buffer_span(run);

	for (size_t start = 0;
	     digits.length * radix->bits >= 8 * LEAST_BYTES && start < radix->group; start++) {
		char *out = buffer_reserve(&bytes, digits.length), *end = out;

		for (size_t i = start, held = 0, count = 0; i < digits.length; i++) {
			held = held << radix->bits | (unsigned char)digits.data[i];
			count += radix->bits;
			if (count >= 8)
				*end++ = (char)(held >> (count -= 8));
		}
		buffer_commit(&bytes, (size_t)(end - out));
		descend(layer, &bytes, radix->name);
	}
	buffer_truncate(run, 0);
}

static void undo_radix(const struct layer *layer, const struct radix *radix)
{
	enum { OTHER = 0, BETWEEN = 1, FIRST_DIGIT = 2 };
	static unsigned char kinds[COUNT(radixes)][256];
	unsigned char *kind = kinds[radix - radixes];
	auto_buffer struct buffer run = { 0 };
	const char *text = layer->data.data;

	for (size_t i = 0; !kind['\n'] && radix->digits[i]; i++)
		kind[(unsigned char)radix->digits[i]] = kind[(unsigned char)radix->also[i]] =
			(unsigned char)(FIRST_DIGIT + i);
	for (const char *byte = radix->between; *byte; byte++)
		kind[(unsigned char)*byte] = BETWEEN;
	for (size_t i = 0; i < layer->data.length; i++) {
		unsigned found = kind[(unsigned char)text[i]];

		if (found >= FIRST_DIGIT)
			buffer_add_byte(&run, (int)found - FIRST_DIGIT);
		else if (found == OTHER && buffer_length(&run) > 0)
			undo_digits(layer, radix, &run);
		else if (text[i] == '\\' && i + 1 < layer->data.length &&
			 (text[i + 1] == 'n' || text[i + 1] == 'r'))
			i++; /* a line's end, as JSON has it */
	}
	undo_digits(layer, radix, &run);
}

/* A large stream is looked at in pieces, which overlap by a decoy's length. False to stop. */
static bool take_unpacked(const struct layer *layer, struct buffer *unpacked, const char *name)
{
	if (buffer_length(unpacked) >= UNWRAP_PIECE_MAX) {
		auto_buffer struct buffer overlap = { 0 };

		buffer_add_span(&overlap,
				span_after(buffer_span(unpacked), buffer_length(unpacked) - CHUNK));
		descend(layer, unpacked, name);
		buffer_move(unpacked, &overlap);
	}
	return !layer->unwrapping->gave_up;
}

/* `bits` is as for inflateInit2. What comes out before an error counts. Returns the bytes used. */
static size_t undo_deflate(const struct layer *layer, struct span from, int bits, const char *name)
{
	z_stream stream = { .next_in = (const Bytef *)from.data, .avail_in = (uInt)from.length };
	auto_buffer struct buffer unpacked = { 0 };
	int result = inflateInit2(&stream, bits);

	while (result == Z_OK && take_unpacked(layer, &unpacked, name)) {
		stream.next_out = (Bytef *)buffer_reserve(&unpacked, CHUNK);
		stream.avail_out = CHUNK;
		result = inflate(&stream, Z_SYNC_FLUSH);
		buffer_commit(&unpacked, CHUNK - stream.avail_out);
	}
	inflateEnd(&stream);
	layer->unwrapping->gave_up |= result == Z_MEM_ERROR;
	layer->unwrapping->budget -=
		smaller(layer->unwrapping->budget, stream.total_in + CALL_COST);
	descend(layer, &unpacked, name);
	return result == Z_STREAM_END ? stream.total_in : 0;
}

/* It has no signature, so it is tried only at the start. */
static void undo_brotli(const struct layer *layer)
{
	BrotliDecoderState *decoder = must(BrotliDecoderCreateInstance(NULL, NULL, NULL));
	BrotliDecoderResult result = BROTLI_DECODER_RESULT_NEEDS_MORE_OUTPUT;
	const uint8_t *in = (const uint8_t *)layer->data.data;
	auto_buffer struct buffer unpacked = { 0 };

	for (size_t left = layer->data.length; result == BROTLI_DECODER_RESULT_NEEDS_MORE_OUTPUT &&
					       take_unpacked(layer, &unpacked, "brotli");) {
		uint8_t *out = (uint8_t *)buffer_reserve(&unpacked, CHUNK);
		size_t room = CHUNK;

		result = BrotliDecoderDecompressStream(decoder, &left, &in, &room, &out, NULL);
		buffer_commit(&unpacked, CHUNK - room);
	}

	BrotliDecoderErrorCode code = BrotliDecoderGetErrorCode(decoder);
	layer->unwrapping->gave_up |= code <= BROTLI_DECODER_ERROR_ALLOC_CONTEXT_MODES &&
				      code >= BROTLI_DECODER_ERROR_ALLOC_BLOCK_TYPE_TREES;
	BrotliDecoderDestroyInstance(decoder);
	if (result == BROTLI_DECODER_RESULT_SUCCESS)
		descend(layer, &unpacked, "brotli");
}

static void undo_packing(const struct layer *layer, struct span from,
			 int (*support)(struct archive *), const char *name)
{
	struct archive *archive = must(archive_read_new());
	auto_buffer struct buffer unpacked = { 0 };
	struct archive_entry *entry;

	if (support(archive) == ARCHIVE_OK &&
	    archive_read_support_format_raw(archive) == ARCHIVE_OK &&
	    archive_read_open_memory(archive, from.data, from.length) == ARCHIVE_OK &&
	    archive_read_next_header(archive, &entry) == ARCHIVE_OK &&
	    archive_filter_count(archive) > 1)
		for (la_ssize_t got;
		     take_unpacked(layer, &unpacked, name) &&
		     (got = archive_read_data(archive, buffer_reserve(&unpacked, CHUNK), CHUNK)) >
			     0;)
			buffer_commit(&unpacked, (size_t)got);
	/* A header can ask for a dictionary of gigabytes. */
	layer->unwrapping->gave_up |= archive_errno(archive) == ENOMEM;
	archive_read_free(archive);
	layer->unwrapping->budget -= smaller(layer->unwrapping->budget, from.length + CHUNK);
	descend(layer, &unpacked, name);
}

static size_t little_endian(struct span bytes, size_t at)
{
	bytes = span_after(bytes, at);
	return bytes.length < 2 ?
		       0 :
		       (unsigned char)bytes.data[0] | (size_t)(unsigned char)bytes.data[1] << 8;
}

static void undo_compression(const struct layer *layer)
{
	enum { ZIP_NAME_LENGTH = 26, ZIP_EXTRA_LENGTH = 28, ZIP_HEADER = 30 };
	struct unwrapping *unwrapping = layer->unwrapping;

	undo_deflate(layer, layer->data, -MAX_WBITS, "deflate");
	if (layer->depth <= 1)
		undo_brotli(layer);
	for (struct span rest = layer->data; rest.length > LEAST_BYTES && !unwrapping->gave_up;
	     rest.data++, rest.length--) {
		size_t used = 0;

		if (!span_has(span_of("\x1f\x78PB\xfd\x28"), *rest.data))
			continue;
		if (span_starts(rest, "\x1f\x8b\x08"))
			used = undo_deflate(layer, rest, MAX_WBITS + 16, "gzip");
		else if (*rest.data == 0x78 && span_has(span_of("\x01\x5e\x9c\xda"), rest.data[1]))
			used = undo_deflate(layer, rest, MAX_WBITS, "zlib");
		else if (span_starts(rest, "PK\3\4"))
			undo_deflate(
				layer,
				span_after(rest, ZIP_HEADER + little_endian(rest, ZIP_NAME_LENGTH) +
							 little_endian(rest, ZIP_EXTRA_LENGTH)),
				-MAX_WBITS, "zip");
		else if (span_starts(rest, "BZh") && span_starts(span_after(rest, 4), "1AY&SY"))
			undo_packing(layer, rest, archive_read_support_filter_bzip2, "bzip2");
		else if (span_starts(rest, "\3757zXZ"))
			undo_packing(layer, rest, archive_read_support_filter_xz, "xz");
		else if (span_starts(rest, "\x28\xb5\x2f\xfd"))
			undo_packing(layer, rest, archive_read_support_filter_zstd, "zstd");
		rest = span_after(rest, used > 0 ? used - 1 : 0);
		unwrapping->gave_up |= unwrapping->budget == 0;
	}
}

/* A client masks each frame (RFC 6455, 5.2), and leaves the end off a compressed one (RFC 7692). */
static void undo_websocket(const struct layer *layer)
{
	enum { FINAL = 0x80, COMPRESSED = 0x40, CONTROL = 0x08, MASKED = 0x80 };
	struct span rest = layer->data, head, extended, mask, payload;
	auto_buffer struct buffer plain = { 0 };

	if (span_starts(rest, "GET "))
		rest = span_after(rest, span_find(rest, span_of("\r\n\r\n")) + 4);
	for (bool compressed = false; span_take(&rest, 2, &head) && (head.data[1] & MASKED);) {
		size_t length = head.data[1] & 0x7f;

		if (!span_take(&rest,
			       length == 126 ? 2 :
			       length == 127 ? 8 :
					       0,
			       &extended) ||
		    !span_take(&rest, 4, &mask))
			break;
		for (size_t i = 0; i < extended.length; i++)
			length = (i ? length << 8 : 0) | (unsigned char)extended.data[i];
		span_take(&rest, smaller(length, rest.length), &payload);
		for (size_t i = 0; i < payload.length && !(head.data[0] & CONTROL); i++)
			buffer_add_byte(&plain, payload.data[i] ^ mask.data[i % 4]);
		compressed |= head.data[0] & COMPRESSED;
		if (compressed && (head.data[0] & (FINAL | CONTROL)) == FINAL)
			buffer_add(&plain, "\0\0\xff\xff", 4);
	}
	descend(layer, &plain, "WebSocket");
}

static void open_layer(const struct layer *layer)
{
	struct unwrapping *unwrapping = layer->unwrapping;

	unwrapping->gave_up |= unwrapping->budget < layer->data.length + CALL_COST;
	if (unwrapping->gave_up && layer->depth > 0)
		return;
	unwrapping->budget -= smaller(unwrapping->budget, layer->data.length + CALL_COST);
	unwrapping->look(unwrapping->context, layer->data, layer->how);
	if (layer->depth == UNWRAP_DEPTH_MAX || unwrapping->gave_up)
		return;
	undo_compression(layer);
	undo_percents(layer);
	undo_wide(layer);
	undo_decimals(layer);
	for (size_t i = 0; i < COUNT(radixes); i++)
		undo_radix(layer, &radixes[i]);
	if (layer->depth == 0)
		undo_websocket(layer);
}

void unwrap(struct unwrapping *unwrapping, struct span data)
{
	if (data.length >= LEAST_BYTES)
		open_layer(&(struct layer){ unwrapping, data, "" });
}
