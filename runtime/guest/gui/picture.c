#include "runtime/guest/gui/picture.h"

#include <arpa/inet.h>
#include <zlib.h>

#include "runtime/lib/wire/gui_driver.h"

enum { SIDE_MAX = 8192, XWD_COLOUR_BYTES = 12, PIXEL_BYTES = 4 };

/* The header is big-endian words; these are their places. */
enum {
	XWD_HEADER_BYTES = 0,
	XWD_WIDTH = 4,
	XWD_HEIGHT = 5,
	XWD_IS_BIG_ENDIAN = 7,
	XWD_PIXEL_BITS = 11,
	XWD_LINE_BYTES = 12,
	XWD_RED_MASK = 14,
	XWD_COLOURS = 19,
	XWD_WORDS,
};

static void add_word(struct buffer *out, uint64_t number)
{
	buffer_add(out, &(uint32_t){ htonl((uint32_t)number) }, sizeof(uint32_t));
}

static void add_chunk(struct buffer *png, const char *type, struct span data)
{
	add_word(png, data.length);

	size_t start = buffer_length(png);
	buffer_add_text(png, type);
	buffer_add_span(png, data);

	struct span summed = span_after(buffer_span(png), start);
	add_word(png, crc32_z(0, (const Bytef *)summed.data, summed.length));
}

static void add_row(struct buffer *rows, const char *pixel, size_t width, bool is_big_endian)
{
	buffer_add_byte(rows, 0); /* no filter: flat colours compress well without */

	char *out = buffer_reserve(rows, 3 * width);
	for (size_t x = 0; x < width; x++, pixel += PIXEL_BYTES)
		for (int channel = 0; channel < 3; channel++)
			*out++ = pixel[is_big_endian ? 1 + channel : 2 - channel];
	buffer_commit(rows, 3 * width);
}

int picture_from_xwd(struct span xwd, struct buffer *png, struct error *err)
{
	auto_buffer struct buffer head = { 0 }, rows = { 0 }, packed = { 0 };
	uint32_t words[XWD_WORDS] = { 0 };
	struct span line;

	if (xwd.length >= sizeof(words))
		memcpy(words, xwd.data, sizeof(words));
	for (size_t i = 0; i < COUNT(words); i++)
		words[i] = ntohl(words[i]);

	size_t width = words[XWD_WIDTH], height = words[XWD_HEIGHT];
	if (width - 1 >= SIDE_MAX || height - 1 >= SIDE_MAX ||
	    words[XWD_PIXEL_BITS] != 8 * PIXEL_BYTES || words[XWD_RED_MASK] != 0xff0000 ||
	    words[XWD_LINE_BYTES] < width * PIXEL_BYTES)
		return fail(err, ERR_INVALID, "it is not an XWD picture in 24-bit colour");
	xwd = span_after(span_after(xwd, words[XWD_HEADER_BYTES]),
			 (size_t)words[XWD_COLOURS] * XWD_COLOUR_BYTES);
	for (size_t y = 0; y < height; y++) {
		if (!span_take(&xwd, words[XWD_LINE_BYTES], &line))
			return fail(err, ERR_INVALID, "it ends at line %zu of %zu", y, height);
		add_row(&rows, line.data, width, words[XWD_IS_BIG_ENDIAN]);
	}

	uLongf size = compressBound(buffer_length(&rows));
	if (compress((Bytef *)buffer_reserve(&packed, size), &size,
		     (const Bytef *)buffer_span(&rows).data, buffer_length(&rows)) != Z_OK)
		return fail(err, ERR_LIMIT, "there is no memory to compress it");
	buffer_commit(&packed, size);

	add_word(&head, width);
	add_word(&head, height);
	buffer_add(&head, (char[]){ 8, 2, 0, 0, 0 }, 5); /* 8 bits each of RGB, not interlaced */
	buffer_add_text(png, PNG_SIGNATURE);
	add_chunk(png, "IHDR", buffer_span(&head));
	add_chunk(png, "IDAT", buffer_span(&packed));
	add_chunk(png, "IEND", span_of(""));
	return 0;
}
