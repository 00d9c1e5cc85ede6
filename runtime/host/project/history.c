#include "runtime/host/project/history.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { BLOCK = 4096 };

/* The ranges of the pack that are in use. */
struct ranges {
	struct range {
		uint64_t offset, size;
		unsigned age; /* 0 for the manifest's, 1 for the last plan's, and so on */
	} * items;
	size_t count;
	struct arena arena;
};

static void ranges_free(struct ranges *ranges)
{
	arena_free(&ranges->arena);
}

/* It reads through the descriptor that is open, so a want of those cannot hide a plan. */
struct history history_find(const struct baseline *baseline)
{
	struct history history = { UINT_MAX, 0 };
	struct dirent64 page[16], *entry;
	uint64_t number;

	lseek(baseline->folder, 0, SEEK_SET);
	for (ssize_t got; (got = getdents64(baseline->folder, page, sizeof(page))) > 0;)
		for (ssize_t at = 0; at < got; at += entry->d_reclen) {
			entry = (void *)((char *)page + at);

			struct span word, digits;
			if (span_split(span_of(entry->d_name), '.', &word, &digits) &&
			    span_is(word, "undo") && span_to_number(digits, INT32_MAX, &number)) {
				history.first = (unsigned)smaller(number, history.first);
				history.last =
					number > history.last ? (unsigned)number : history.last;
			}
		}
	return history.last ? history : (struct history){ 1, 0 };
}

struct short_text history_plan_name(unsigned number)
{
	struct short_text name;

	snprintf(name.text, sizeof(name.text), "undo.%u", number);
	return name;
}

static void add_ranges(struct ranges *ranges, const struct knowns *list, unsigned age)
{
	for (const struct known *known = list->items; known < list->items + list->count; known++)
		if (known->version.size > 0 && known->version.offset != NOT_PACKED)
			*list_append(&ranges->arena, ranges) =
				(struct range){ known->version.offset, known->version.size, age };
}

static int compare_ranges(const void *left, const void *right)
{
	const struct range *a = left, *b = right;

	if (a->offset != b->offset)
		return a->offset < b->offset ? -1 : 1;
	return (a->age > b->age) - (a->age < b->age);
}

/*
 * Lists those of the manifest and of the plans, in order. Each plan's own size, which matters when
 * it is of many small files, is added to `bytes` at its age.
 */
static int find_ranges(const struct baseline *baseline, struct history history,
		       struct ranges *ranges, uint64_t *bytes, struct error *err)
{
	add_ranges(ranges, &baseline->manifest, 0);
	for (unsigned number = history.first; number <= history.last; number++) {
		auto_knowns struct knowns plan = { 0 };
		unsigned age = history.last - number + 1;

		if (plan_read(baseline, history_plan_name(number).text, &plan, err) < 0)
			return -1;
		add_ranges(ranges, &plan, age);
		for (size_t i = 0; bytes && i < plan.count; i++)
			bytes[age] += sizeof(struct known) + strlen(plan.items[i].path);
	}
	if (ranges->count > 1)
		qsort(ranges->items, ranges->count, sizeof(*ranges->items), compare_ranges);
	return 0;
}

int history_choose(const struct baseline *baseline, uint64_t room, unsigned *ret_first,
		   struct error *err)
{
	cleanup_with(ranges_free) struct ranges ranges = { 0 };
	struct history history = history_find(baseline);
	uint64_t bytes[HISTORY_APPLIES_MAX + 1] = { 0 };

	if (history.last >= history.first + HISTORY_APPLIES_MAX)
		history.first = history.last - HISTORY_APPLIES_MAX + 1;
	if (find_ranges(baseline, history, &ranges, bytes, err) < 0)
		return -1;
	/* A range that several use counts for the youngest of them, which is sorted first. */
	for (size_t i = 0; i < ranges.count; i++)
		if (i == 0 || ranges.items[i].offset != ranges.items[i - 1].offset)
			bytes[ranges.items[i].age] += ranges.items[i].size;

	uint64_t kept = bytes[1];
	for (*ret_first = history.last; *ret_first > history.first; --*ret_first) {
		kept += bytes[history.last - *ret_first + 2];
		if (kept > HISTORY_BYTES_MAX || bytes[0] + kept > room)
			break;
	}
	return 0;
}

static int punch(int pack, uint64_t from, uint64_t to)
{
	if (to < from + BLOCK)
		return 0;
	return fallocate(pack, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)from,
			 (off_t)(to - from));
}

int history_trim(struct baseline *baseline, unsigned first, struct error *err)
{
	cleanup_with(ranges_free) struct ranges ranges = { 0 };
	struct history history = history_find(baseline);
	uint64_t end = 0;

	for (; history.first < first; history.first++)
		if (unlinkat(baseline->folder, history_plan_name(history.first).text, 0) < 0 &&
		    errno != ENOENT)
			return fail(err, errno, "cannot drop an old apply");
	/* A plan that came back after a crash would put holes into the host's files. */
	if (fsync(baseline->folder) < 0)
		return fail(err, errno, "cannot drop an old apply");
	if (find_ranges(baseline, history, &ranges, NULL, err) < 0)
		return -1;
	for (size_t i = 0; i <= ranges.count; i++) {
		struct range next =
			i < ranges.count ? ranges.items[i] : (struct range){ baseline->pack_size };

		if (punch(baseline->pack, end, next.offset) < 0)
			return fail(err, errno, "cannot free the space of old applies");
		end = next.offset + next.size;
	}
	return 0;
}
