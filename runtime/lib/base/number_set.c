#include "runtime/lib/base/number_set.h"

static bool has(const struct number_set *set, unsigned number)
{
	return number < NUMBER_SET_END && (set->words[number / 64] >> number % 64 & 1);
}

void number_set_add(struct number_set *set, uint16_t number)
{
	set->words[number / 64] |= (uint64_t)1 << number % 64;
}

void number_set_read(struct number_set *set, struct span text)
{
	uint64_t first, last;

	for (struct span run, from, to; span_next(&text, ",", &run);) {
		if (!span_split(run, '-', &from, &to))
			to = from;
		if (span_to_number(from, UINT16_MAX, &first) &&
		    span_to_number(to, UINT16_MAX, &last))
			while (first <= last)
				number_set_add(set, (uint16_t)first++);
	}
}

bool number_set_next_run(const struct number_set *set, unsigned *next, unsigned *ret_first)
{
	while (*next < NUMBER_SET_END && !has(set, *next))
		*next = set->words[*next / 64] ? *next + 1 : *next / 64 * 64 + 64;
	for (*ret_first = *next; has(set, *next);)
		++*next;
	return *next > *ret_first;
}

unsigned number_set_write(const struct number_set *set, unsigned *next, size_t most,
			  struct buffer *out)
{
	unsigned count = 0;

	for (unsigned first; buffer_length(out) < most && number_set_next_run(set, next, &first);
	     count += *next - first)
		buffer_printf(out, *next - first > 1 ? "%s%u-%u" : "%s%u", count ? "," : "", first,
			      *next - 1);
	return count;
}
