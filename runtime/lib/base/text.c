#include "runtime/lib/base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

size_t utf8_decode(struct span text, uint32_t *character)
{
	static const uint32_t least[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const unsigned char *bytes = (const unsigned char *)text.data;

	if (text.length == 0)
		return 0;
	*character = bytes[0];
	if (bytes[0] < 0x80)
		return 1;

	size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
	if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || length > text.length)
		return 0;

	uint32_t value = bytes[0] & (0x7fU >> length);
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		value = value << 6 | (bytes[i] & 0x3fU);
	}
	if (value < least[length] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
		return 0;
	*character = value;
	return length;
}

void utf8_append(struct buffer *out, uint32_t character)
{
	static const uint32_t lead[] = { 0x00, 0xc0, 0xe0, 0xf0 };
	int tail = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);

	buffer_add_byte(out, (int)(lead[tail] | character >> (6 * tail)));
	while (tail-- > 0)
		buffer_add_byte(out, (int)(0x80 | (character >> (6 * tail) & 0x3f)));
}

bool utf8_valid(struct span text)
{
	uint32_t character;

	for (size_t length; (length = utf8_decode(text, &character)) > 0;)
		text = span_after(text, length);
	return text.length == 0;
}

int hex_value(char digit)
{
	if (digit >= '0' && digit <= '9')
		return digit - '0';
	digit |= 0x20;
	return digit >= 'a' && digit <= 'f' ? digit - 'a' + 10 : -1;
}

static bool is_harmless(uint32_t c)
{
	bool control = c < 0x20 || (c >= 0x7f && c <= 0x9f);
	bool rearranges = (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);

	return !control && !rearranges;
}

void text_escape(struct buffer *out, struct span text)
{
	while (text.length > 0) {
		uint32_t character;
		size_t length = utf8_decode(text, &character);

		if (length > 0 && is_harmless(character)) {
			buffer_add(out, text.data, length);
		} else {
			length = 1;
			if (text.data[0] == '\n')
				buffer_add_text(out, "\\n");
			else
				buffer_printf(out, "\\x%02x", (unsigned char)text.data[0]);
		}
		text = span_after(text, length);
	}
}

void text_quote(struct buffer *out, const char *word)
{
	bool plain = *word != '\0';

	for (const char *c = word; *c; c++)
		plain = plain && (isalnum((unsigned char)*c) || strchr("_-./:=@%+,", *c));
	if (plain) {
		buffer_add_text(out, word);
		return;
	}
	buffer_add_byte(out, '\'');
	for (; *word; word++) {
		if (*word == '\'')
			buffer_add_text(out, "'\\'");
		buffer_add_byte(out, *word);
	}
	buffer_add_byte(out, '\'');
}

void text_quote_all(struct buffer *out, const struct strings *words)
{
	for (size_t i = 0; i < words->count; i++) {
		buffer_add_text(out, i > 0 ? " " : "");
		text_quote(out, words->items[i]);
	}
}

static const char base64_digits[] =
	"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

void text_percent_encode(struct buffer *out, struct span text, const char *kept)
{
	for (size_t i = 0; i < text.length; i++) {
		unsigned char byte = (unsigned char)text.data[i];
		bool is_plain =
			isalnum(byte) || (byte && (strchr("-._~", byte) || strchr(kept, byte)));

		buffer_printf(out, is_plain ? "%c" : "%%%02X", byte);
	}
}

void text_base64(struct buffer *out, struct span data)
{
	for (; data.length > 0; data = span_after(data, 3)) {
		size_t count = smaller(3, data.length);
		uint32_t group = 0;

		for (size_t i = 0; i < count; i++)
			group |= (uint32_t)(unsigned char)data.data[i] << (16 - 8 * i);
		for (size_t i = 0; i < 4; i++)
			buffer_add_byte(
				out, i <= count ? base64_digits[group >> (18 - 6 * i) & 63] : '=');
	}
}

bool text_from_base64(struct buffer *out, struct span text)
{
	unsigned held = 0, bits = 0;

	for (; text.length > 0 && *text.data != '='; text = span_after(text, 1)) {
		const char *digit = *text.data ? strchr(base64_digits, *text.data) : NULL;

		if (*text.data == '\n' || *text.data == '\r')
			continue;
		if (!digit)
			return false;
		held = (held & 0xff) << 6 | (unsigned)(digit - base64_digits);
		bits += 6;
		if (bits >= 8)
			buffer_add_byte(out, (int)(held >> (bits -= 8) & 0xff));
	}
	return bits < 6 && span_while(text, "=\r\n") == text.length;
}

void text_lower(char *text)
{
	for (; *text; text++)
		*text = (char)tolower((unsigned char)*text);
}

void text_upper(char *text)
{
	for (; *text; text++)
		*text = (char)toupper((unsigned char)*text);
}

enum { SUGGESTED_MAX = 64 };

/* Counts insertions, deletions, replacements and swaps of neighbours. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
	unsigned char cost[SUGGESTED_MAX + 1][SUGGESTED_MAX + 1];

	for (size_t i = 0; i <= a_length; i++) {
		for (size_t j = 0; j <= b_length; j++) {
			size_t best = i + j;

			if (i > 0 && j > 0) {
				best = smaller(cost[i - 1][j], cost[i][j - 1]) + 1;
				best = smaller(best,
					       cost[i - 1][j - 1] + (size_t)(a[i - 1] != b[j - 1]));
			}
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				best = smaller(best, cost[i - 2][j - 2] + 1U);
			cost[i][j] = (unsigned char)best;
		}
	}
	return cost[a_length][b_length];
}

void suggestion_offer(struct suggestion *suggestion, const char *candidate)
{
	size_t typed = strlen(suggestion->typed), length = strlen(candidate);

	if (typed > SUGGESTED_MAX || length > SUGGESTED_MAX)
		return;

	size_t distance = edit_distance(suggestion->typed, typed, candidate, length);
	size_t shared = smaller(typed, length);
	bool same_start = shared >= 3 && strncmp(suggestion->typed, candidate, shared) == 0;

	if (distance > (typed <= 4 ? 1 : 2) && !same_start)
		return;
	if (!suggestion->best || distance < suggestion->distance) {
		suggestion->best = candidate;
		suggestion->distance = distance;
	}
}

struct unit {
	const char *name; /* NULL ends a table */
	uint64_t each;
};

static const struct unit time_units[] = {
	{ "d", 86400000 }, { "h", 3600000 }, { "m", 60000 }, { "s", 1000 },
	{ "ms", 1 },       { "", 1000 },     { 0 },
};

/* A decimal number and one of `units`. The result is rounded up, because 0 means no limit. */
static bool quantity_parse(struct span text, const struct unit *units, uint64_t *quantity)
{
	struct span number = span_first(text, span_while(text, "0123456789."));
	struct span unit = span_trim(span_after(text, number.length)), whole, fraction;
	bool has_fraction = span_split(number, '.', &whole, &fraction);
	uint64_t count = 0, part = 0, scale = 1;

	while (units->name && !span_is_folded(unit, units->name))
		units++;
	if (!units->name || !span_to_number(whole, INT64_MAX / units->each - 1, &count) ||
	    (has_fraction && !span_to_number(fraction, UINT32_MAX, &part)) || fraction.length > 9)
		return false;
	for (size_t i = 0; i < fraction.length; i++)
		scale *= 10;
	*quantity = count * units->each +
		    (uint64_t)(((unsigned __int128)part * units->each + scale - 1) / scale);
	return true;
}

int duration_parse(const char *text, uint64_t *milliseconds, struct error *err)
{
	if (!quantity_parse(span_of(text), time_units, milliseconds))
		return fail(err, ERR_INVALID,
			    "'%s' is not a duration; write it like 90s, 30m or 2h", text);
	if (*milliseconds > DURATION_MS_MAX)
		return fail(err, ERR_INVALID, "'%s' is longer than 23 days; write 0 for no limit",
			    text);
	return 0;
}

int size_parse(const char *text, uint64_t *bytes, struct error *err)
{
	static const struct unit units[] = {
		{ "", 1 },           { "k", 1ULL << 10 }, { "m", 1ULL << 20 },
		{ "g", 1ULL << 30 }, { "t", 1ULL << 40 }, { 0 },
	};
	struct span size = span_of(text);

	for (const char *suffix = "bi"; *suffix; suffix++)
		size.length -=
			size.length > 0 && ascii_lower(size.data[size.length - 1]) == *suffix;
	if (!quantity_parse(size, units, bytes))
		return fail(err, ERR_INVALID, "'%s' is not a size; write it like 512M or 4G", text);
	return 0;
}

int cores_parse(const char *text, uint64_t *thousandths, struct error *err)
{
	static const struct unit units[] = { { "", 1000 }, { "m", 1 }, { 0 } };

	if (!quantity_parse(span_of(text), units, thousandths) || *thousandths > INT32_MAX)
		return fail(err, ERR_INVALID,
			    "'%s' is not a count of processors; write it like 2 or 0.5", text);
	return 0;
}

struct short_text duration_text(uint64_t milliseconds)
{
	struct short_text out = { "0s" };

	for (size_t i = 0; milliseconds > 0 && time_units[i].name; i++) {
		if (milliseconds % time_units[i].each == 0) {
			snprintf(out.text, sizeof(out.text), "%" PRIu64 "%s",
				 milliseconds / time_units[i].each, time_units[i].name);
			break;
		}
	}
	return out;
}

struct short_text age_text(uint64_t milliseconds)
{
	const struct unit *unit = time_units;

	while (unit->each > 1000 && unit->each > milliseconds)
		unit++;
	return duration_text(milliseconds - milliseconds % unit->each);
}

uint64_t timestamp_milliseconds(const char *stamp)
{
	struct tm moment = { 0 };
	const char *fraction = strptime(stamp, "%Y-%m-%dT%H:%M:%S.", &moment);
	uint64_t milliseconds = 0;

	if (!fraction)
		return 0;
	span_to_number(span_first(span_of(fraction), 3), 999, &milliseconds);
	return (uint64_t)timegm(&moment) * 1000 + milliseconds;
}

struct short_text elapsed_text(uint64_t milliseconds)
{
	unsigned seconds = (unsigned)(milliseconds / 1000), minutes = seconds / 60;
	struct short_text out;

	if (minutes == 0)
		snprintf(out.text, sizeof(out.text), "%.2fs", (double)milliseconds / 1000);
	else if (minutes < 60)
		snprintf(out.text, sizeof(out.text), "%um%02us", minutes, seconds % 60);
	else
		snprintf(out.text, sizeof(out.text), "%uh%02um", minutes / 60, minutes % 60);
	return out;
}

struct short_text size_text(uint64_t bytes)
{
	static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB" };
	struct short_text out;
	double size = (double)bytes;
	size_t unit = 0;

	for (; size >= 1024 && unit + 1 < COUNT(units); unit++)
		size /= 1024;
	snprintf(out.text, sizeof(out.text), "%.*f %s", unit > 0, size, units[unit]);
	return out;
}
