#include "policy/decode.h"

#include "runtime/lib/base/text.h"

static bool next_unit(struct span *rest, bool big_endian, uint32_t *unit)
{
	struct span pair;

	if (!span_take(rest, 2, &pair))
		return false;
	*unit = (uint32_t)(unsigned char)pair.data[!big_endian] << 8 |
		(unsigned char)pair.data[big_endian];
	return true;
}

static int decode_utf16(struct buffer *out, struct span rest, bool big_endian, struct error *err)
{
	bool broken = rest.length % 2 != 0;

	for (uint32_t unit, low = 0; !broken && next_unit(&rest, big_endian, &unit);) {
		if (unit >= 0xd800 && unit <= 0xdfff) {
			broken = unit >= 0xdc00 || !next_unit(&rest, big_endian, &low) ||
				 low < 0xdc00 || low > 0xdfff;
			unit = 0x10000 + ((unit & 0x3ff) << 10 | (low & 0x3ff));
		}
		utf8_append(out, unit);
	}
	return broken ? fail(err, ERR_INVALID,
			     "the file starts as UTF-16 but is not; save it as UTF-8") :
			0;
}

int decode_text(struct buffer *out, struct span file, struct error *err)
{
	bool zero_first = file.length >= 2 && file.data[0] == '\0' && file.data[1] != '\0';
	bool zero_second = file.length >= 2 && file.data[0] != '\0' && file.data[1] == '\0';
	bool big_endian = zero_first || span_starts(file, "\xfe\xff");

	if (!big_endian && !zero_second && !span_starts(file, "\xff\xfe"))
		buffer_add_span(out, file);
	else if (decode_utf16(out, file, big_endian, err) < 0)
		return -1;
	while (span_starts(buffer_span(out), "\xef\xbb\xbf"))
		buffer_consume(out, 3);
	if (span_has(buffer_span(out), '\0'))
		return fail(err, ERR_INVALID,
			    "the file holds a NUL byte, so it is not text; save it as UTF-8");
	return 0;
}
