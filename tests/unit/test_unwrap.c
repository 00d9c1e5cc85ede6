/* Whatever a secret is wrapped in comes off, and no wrapping can take more than its budget. */
#include <archive.h>
#include <archive_entry.h>
#include <zlib.h>

#include "runtime/confined/verdict/unwrap.h"
#include "runtime/lib/base/text.h"
#include "tests/unit/support.h"

#define SECRET "Zq7Lm2Xw9Rt4Kb6Yd"

typedef void wrapper(struct buffer *out, struct span data);

static void as_hex(struct buffer *out, struct span data)
{
	for (size_t i = 0; i < data.length; i++)
		buffer_printf(out, i % 30 == 29 ? "%02X\n" : "%02x", (unsigned char)data.data[i]);
}

static void as_percents(struct buffer *out, struct span data)
{
	for (size_t i = 0; i < data.length; i++)
		buffer_printf(out, "%%%02x", (unsigned char)data.data[i]);
}

static void as_zlib(struct buffer *out, struct span data)
{
	uLongf size = compressBound(data.length);

	assert_int_equal(compress((Bytef *)buffer_reserve(out, size), &size,
				  (const Bytef *)data.data, data.length),
			 Z_OK);
	buffer_commit(out, size);
}

static void pack(struct buffer *out, struct span data, int format, int filter)
{
	struct archive *archive = archive_write_new();
	struct archive_entry *entry = archive_entry_new();
	size_t room = data.length + 4096, used;

	archive_write_set_format(archive, format);
	archive_write_add_filter(archive, filter);
	archive_write_set_bytes_per_block(archive, 0);
	archive_entry_set_pathname(entry, "file");
	archive_entry_set_filetype(entry, AE_IFREG);
	assert_int_equal(archive_write_open_memory(archive, buffer_reserve(out, room), room, &used),
			 ARCHIVE_OK);
	assert_int_equal(archive_write_header(archive, entry), ARCHIVE_OK);
	archive_write_data(archive, data.data, data.length);
	archive_write_free(archive);
	archive_entry_free(entry);
	buffer_commit(out, used);
}

#define PACKER(name, format, filter)                                               \
	static void name(struct buffer *out, struct span data)                     \
	{                                                                          \
		pack(out, data, ARCHIVE_FORMAT_##format, ARCHIVE_FILTER_##filter); \
	}
PACKER(as_gzip, RAW, GZIP)
PACKER(as_bzip2, RAW, BZIP2)
PACKER(as_xz, RAW, XZ)
PACKER(as_zstd, RAW, ZSTD)
PACKER(as_zip, ZIP, NONE)

static wrapper *const wrappers[] = { text_base64, as_hex, as_percents, as_zlib, as_gzip,
				     as_bzip2,    as_xz,  as_zstd,     as_zip };

static void look(void *found, struct span data, const char *how)
{
	*(bool *)found |= span_find(data, span_of(SECRET)) < data.length;
}

static void wrap(struct buffer *data, wrapper *with, const char *before)
{
	struct buffer wrapped = { 0 };

	buffer_add_text(&wrapped, before);
	with(&wrapped, buffer_span(data));
	buffer_free(data);
	*data = wrapped;
}

static bool shows_secret(struct buffer *data, uint64_t budget, bool gives_up)
{
	bool found = false;
	struct unwrapping unwrapping = { look, &found, budget };

	unwrap(&unwrapping, buffer_span(data));
	assert_int_equal(unwrapping.gave_up, gives_up);
	buffer_free(data);
	return found;
}

static void test_any_two_wrappings_come_off_whatever_stands_before_them(void **state)
{
	static const char *const before[] = { "", "a", "id", "abc", "data=" };

	for (size_t i = 0; i < COUNT(wrappers) * COUNT(wrappers) * 2; i++) {
		struct buffer data = { 0 };

		buffer_printf(&data, "%*s%s and so on", (int)i % 3 + 200, "token",
			      i % 2 ? SECRET : "Zq7Lm2Xw9Rt4Kb6Yx");
		wrap(&data, wrappers[i / 2 % COUNT(wrappers)], before[i % 5]);
		wrap(&data, wrappers[i / 2 / COUNT(wrappers)], before[i / 5 % 5]);
		assert_int_equal(shows_secret(&data, 1 << 30, false), i % 2);
	}
}

static void test_depth_has_its_limit(void **state)
{
	for (int depth = UNWRAP_DEPTH_MAX; depth <= UNWRAP_DEPTH_MAX + 1; depth++) {
		struct buffer data = { 0 };

		buffer_add_text(&data, SECRET);
		for (int i = 0; i < depth; i++)
			wrap(&data, text_base64, "");
		assert_int_equal(shows_secret(&data, 1 << 30, false), depth == UNWRAP_DEPTH_MAX);
	}
}

static void test_large_stream_is_searched_to_its_end_or_given_up_on_aloud(void **state)
{
	for (int ample = 0; ample <= 1; ample++) {
		struct buffer data = { 0 };

		buffer_printf(&data, "%*s", UNWRAP_PIECE_MAX + 5, SECRET);
		wrap(&data, as_gzip, "");
		assert_int_equal(shows_secret(&data, ample ? 1 << 30 : 1 << 20, !ample), ample);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_any_two_wrappings_come_off_whatever_stands_before_them),
		cmocka_unit_test(test_depth_has_its_limit),
		cmocka_unit_test(test_large_stream_is_searched_to_its_end_or_given_up_on_aloud),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
