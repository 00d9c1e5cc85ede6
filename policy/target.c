#include "policy/target.h"

#include <ctype.h>
#include <string.h>

#include "runtime/lib/base/text.h"

/* The byte that a %XX at `at` stands for, or -1. */
static int escape_at(struct span text, size_t at)
{
	if (text.data[at] != '%' || at + 2 >= text.length)
		return -1;

	int high = hex_value(text.data[at + 1]), low = hex_value(text.data[at + 2]);
	return high < 0 || low < 0 ? -1 : high << 4 | low;
}

static int check_bytes(struct span text, struct error *err)
{
	if (text.length > TARGET_BYTES_MAX)
		return fail(err, ERR_INVALID, "the path and query are over %d bytes",
			    TARGET_BYTES_MAX);
	if (!span_starts(text, "/"))
		return fail(err, ERR_INVALID, "the path does not start with '/'");
	for (size_t i = 0; i < text.length; i++) {
		unsigned char byte = (unsigned char)text.data[i];

		if (byte <= ' ' || byte == 0x7f || byte == '#')
			return fail(err, ERR_INVALID,
				    "the path or query holds a byte that must be sent as %%%02X",
				    byte);
	}
	return 0;
}

/* RFC 3986 6.2.2: unreserved characters are decoded, and other escapes are put in upper case. */
static int normalise_escapes(struct buffer *out, struct span path, struct error *err)
{
	for (size_t i = 0; i < path.length; i++) {
		int byte = (unsigned char)path.data[i];
		bool encode = byte >= 0x80;

		if (byte == '\\')
			return fail(err, ERR_INVALID,
				    "the path holds a backslash, which must be sent as %%5C");
		if (byte == '%') {
			byte = escape_at(path, i);
			if (byte < 0)
				return fail(err, ERR_INVALID,
					    "the path holds a '%%' that starts no escape");
			if (byte < ' ' || byte == 0x7f)
				return fail(err, ERR_INVALID,
					    "the path holds the control character %%%02X", byte);
			if (byte ==
			    '/') { /* forwarded as it came: registries compare the spelling */
				buffer_add(out, path.data + i, 3);
				i += 2;
				continue;
			}
			encode = byte >= 0x80 || !(isalnum(byte) || strchr("-._~", byte));
			i += 2;
		}
		if (encode)
			buffer_printf(out, "%%%02X", byte);
		else
			buffer_add_byte(out, byte);
	}
	/* Python's servers open U+DC80 to U+DCFF as single bytes, which can spell any letter. */
	if (strstr(buffer_text(out), "%ED%B2") || strstr(buffer_text(out), "%ED%B3"))
		return fail(err, ERR_INVALID,
			    "the path holds an encoded surrogate; send it in UTF-8");
	return 0;
}

/* Some servers drop ;parameters before they resolve dots, and some after. */
static bool is_disguised_dots(struct span segment)
{
	size_t dots = span_while(segment, ".");
	struct span rest = span_after(segment, dots);

	return (dots == 1 || dots == 2) && (span_starts(rest, ";") || span_starts(rest, "%3B"));
}

/*
 * Merges repeated slashes, and resolves dot segments or else refuses them: where only decoding
 * reveals one, what it takes away depends on all else that the server does to a path.
 */
static int join_segments(struct arena *arena, struct span path, bool resolve, const char **ret_path,
			 struct error *err)
{
	char *joined = arena_alloc(arena, path.length + 2);
	size_t length = 0;
	bool is_folder = true;

	for (struct span rest = path, segment; span_next(&rest, "/", &segment);) {
		bool up = span_is(segment, "..");

		is_folder = up || span_is(segment, ".");
		if (is_folder && !resolve)
			return fail(err, ERR_INVALID,
				    "servers disagree about the segment '%.*s' beside an encoded "
				    "slash or backslash; send the path without it",
				    SPAN_ARGS(segment));
		if (is_disguised_dots(segment))
			return fail(err, ERR_INVALID,
				    "servers disagree about the path segment '%.*s'",
				    SPAN_ARGS(span_first(segment, 40)));
		if (up && length == 0)
			return fail(err, ERR_INVALID, "the path climbs above '/'");
		if (up) {
			while (joined[--length] != '/')
				;
		} else if (!is_folder) {
			joined[length++] = '/';
			memcpy(joined + length, segment.data, segment.length);
			length += segment.length;
		}
	}
	if (is_folder || span_ends(path, "/"))
		joined[length++] = '/';
	joined[length] = '\0';
	*ret_path = joined;
	return 0;
}

/* %25 is never decoded, so that a decoded path cannot imitate an escape. */
static void decode_path(struct buffer *out, struct span path, enum reading reading)
{
	for (size_t i = 0; i < path.length; i++) {
		int byte = escape_at(path, i);
		bool separates = (byte == '/' && (reading & READING_SLASH_SPLITS)) ||
				 (byte == '\\' && (reading & READING_BACKSLASH_SPLITS));

		if (byte < 0) {
			buffer_add_byte(out, path.data[i]);
			continue;
		}
		if (separates)
			buffer_add_byte(out, '/');
		else if (byte == '%' || byte == '/' || byte == '\\')
			buffer_printf(out, "%%%02X", byte);
		else
			buffer_add_byte(out, byte);
		i += 2;
	}
}

static int make_readings(struct arena *arena, struct target *target, struct error *err)
{
	const char **readings = target->readings;
	bool differ = strcasestr(target->path, "%2F") || strstr(target->path, "%5C");
	int to_decode = differ ? READING_COUNT : strchr(target->path, '%') ? 1 : 0;

	readings[READING_KEPT] = target->path;
	for (int reading = 0; reading < to_decode; reading++) {
		auto_buffer struct buffer decoded = { 0 };

		decode_path(&decoded, span_of(target->path), (enum reading)reading);
		if (join_segments(arena, buffer_span(&decoded), false, &readings[reading], err) < 0)
			return -1;
	}
	for (int reading = to_decode; reading < READING_COUNT; reading++)
		readings[reading] = readings[READING_KEPT];
	return 0;
}

int target_parse(struct arena *arena, struct span text, struct target *target, struct error *err)
{
	auto_buffer struct buffer escaped = { 0 };
	struct span path, query;

	*target = (struct target){ 0 };
	if (check_bytes(text, err) < 0)
		return -1;
	if (span_split(text, '?', &path, &query))
		target->query = arena_copy(arena, query.data, query.length);
	if (normalise_escapes(&escaped, path, err) < 0 ||
	    join_segments(arena, buffer_span(&escaped), true, &target->path, err) < 0)
		return -1;
	return make_readings(arena, target, err);
}

int target_any(struct arena *arena, struct span text, struct target *target, struct error *err)
{
	struct span path, query;

	if (check_bytes(text, err) < 0)
		return -1;

	bool has_query = span_split(text, '?', &path, &query);
	*target = (struct target){ arena_copy(arena, path.data, path.length),
				   has_query ? arena_copy(arena, query.data, query.length) : NULL,
				   .is_any = true };
	for (int reading = 0; reading < READING_COUNT; reading++)
		target->readings[reading] = target->path;
	return 0;
}

/*
 * Servers resolve dot segments before or after any other step, or never. Some take the start of
 * "//a/b" for a host, and some trim bytes outside ASCII as if they were spaces.
 */
static bool is_open_ended(struct span path, struct span decoded)
{
	for (size_t i = 0; i < path.length; i++)
		if ((unsigned char)path.data[i] >= 0x80)
			return true;
	for (struct span segment; span_next(&decoded, "/", &segment);)
		if (span_is(segment, ".") || span_is(segment, ".."))
			return true;
	return span_starts(path, "//");
}

bool target_spell(struct arena *arena, struct span path, const char *query,
		  struct target spellings[TARGET_SPELLINGS])
{
	const char *whole = arena_copy(arena, path.data, path.length);

	spellings[0] = spellings[1] = (struct target){ whole, query };
	for (int reading = 0; reading < READING_COUNT; reading++) {
		auto_buffer struct buffer decoded = { 0 };

		decode_path(&decoded, path, (enum reading)reading);
		if (is_open_ended(path, buffer_span(&decoded)))
			return false;
		spellings[0].readings[reading] = arena_copy_text(arena, buffer_text(&decoded));
		spellings[1].readings[reading] = whole;
	}
	return true;
}

void target_decode_field(struct buffer *out, struct span field)
{
	for (size_t i = 0; i < field.length; i++) {
		int byte = escape_at(field, i);

		if (byte >= 0)
			i += 2;
		else
			byte = field.data[i] == '+' ? ' ' : field.data[i];
		buffer_add_byte(out, byte);
	}
}

void target_strip(struct buffer *out, struct span path)
{
	for (struct span segment; span_next(&path, "/", &segment);) {
		segment = span_first(segment, span_until(segment, ";"));
		if (segment.length > 0) {
			buffer_add_byte(out, '/');
			buffer_add_span(out, segment);
		}
	}
	if (buffer_length(out) == 0)
		buffer_add_byte(out, '/');
}
