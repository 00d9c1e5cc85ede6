#include "runtime/host/project/history.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"

enum { BLOCK = 4096 };

/* The stretches of the pack that are in use. */
struct stretches {
	struct stretch {
		uint64_t offset, size;
		unsigned age; /* 0 for the manifest's, 1 for the last plan's, and so on */
	} * items;
	size_t count;
	struct arena arena;
};

static void stretches_free(struct stretches *stretches)
{
	arena_free(&stretches->arena);
}

struct history history_find(const struct baseline *baseline)
{
	auto_dir DIR *dir = dir_open_unless_starved(baseline->folder, ".");
	struct history history = { UINT_MAX, 0 };
	uint64_t number;

	for (const struct dirent *entry; dir && (entry = dir_next(dir));) {
		struct span name = span_of(entry->d_name);

		if (!span_starts(name, "undo.") ||
		    !span_to_number(span_after(name, strlen("undo.")), INT32_MAX, &number))
			continue;
		history.first = number < history.first ? (unsigned)number : history.first;
		history.last = number > history.last ? (unsigned)number : history.last;
	}
	return history.last ? history : (struct history){ 1, 0 };
}

struct short_text history_plan_name(unsigned number)
{
	struct short_text name;

	snprintf(name.text, sizeof(name.text), "undo.%u", number);
	return name;
}

static void add_stretches(struct stretches *stretches, const struct knowns *list, unsigned age)
{
	for (const struct known *known = list->items; known < list->items + list->count; known++)
		if (known->version.size > 0 && known->version.offset != NOT_PACKED)
			*list_append(&stretches->arena, stretches) =
				(struct stretch){ known->version.offset, known->version.size, age };
}

static int compare_stretches(const void *left, const void *right)
{
	const struct stretch *a = left, *b = right;

	if (a->offset != b->offset)
		return a->offset < b->offset ? -1 : 1;
	return (a->age > b->age) - (a->age < b->age);
}

/*
 * Lists those of the manifest and of the plans, in order. Each plan's own size, which matters when
 * it is of many small files, is added to `bytes` at its age.
 */
static int find_stretches(const struct baseline *baseline, struct history history,
			  struct stretches *stretches, uint64_t *bytes, struct error *err)
{
	add_stretches(stretches, &baseline->manifest, 0);
	for (unsigned number = history.first; number <= history.last; number++) {
		auto_knowns struct knowns plan = { 0 };
		unsigned age = history.last - number + 1;

		if (knowns_read(baseline->folder, history_plan_name(number).text, &plan, err) < 0)
			return -1;
		add_stretches(stretches, &plan, age);
		for (size_t i = 0; bytes && i < plan.count; i++)
			bytes[age] += sizeof(struct known) + strlen(plan.items[i].path);
	}
	if (stretches->count > 1)
		qsort(stretches->items, stretches->count, sizeof(*stretches->items),
		      compare_stretches);
	return 0;
}

int history_choose(const struct baseline *baseline, uint64_t room, unsigned *ret_first,
		   struct error *err)
{
	cleanup_with(stretches_free) struct stretches stretches = { 0 };
	struct history history = history_find(baseline);
	uint64_t bytes[HISTORY_APPLIES_MAX + 1] = { 0 };

	if (history.last >= history.first + HISTORY_APPLIES_MAX)
		history.first = history.last - HISTORY_APPLIES_MAX + 1;
	if (find_stretches(baseline, history, &stretches, bytes, err) < 0)
		return -1;
	/* A stretch that several use counts for the youngest of them, which is sorted first. */
	for (size_t i = 0; i < stretches.count; i++)
		if (i == 0 || stretches.items[i].offset != stretches.items[i - 1].offset)
			bytes[stretches.items[i].age] += stretches.items[i].size;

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
	cleanup_with(stretches_free) struct stretches stretches = { 0 };
	struct history history = history_find(baseline);
	uint64_t end = 0;

	for (; history.first < first; history.first++)
		if (unlinkat(baseline->folder, history_plan_name(history.first).text, 0) < 0 &&
		    errno != ENOENT)
			return fail(err, errno, "cannot drop an old apply");
	/* A plan that came back after a crash would put holes into the host's files. */
	if (fsync(baseline->folder) < 0)
		return fail(err, errno, "cannot drop an old apply");
	if (find_stretches(baseline, history, &stretches, NULL, err) < 0)
		return -1;
	for (size_t i = 0; i <= stretches.count; i++) {
		struct stretch next = i < stretches.count ? stretches.items[i] :
							    (struct stretch){ baseline->pack_size };

		if (punch(baseline->pack, end, next.offset) < 0)
			return fail(err, errno, "cannot free the space of old applies");
		end = next.offset + next.size;
	}
	return 0;
}
