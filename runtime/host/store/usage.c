#include "runtime/host/store/usage.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <unistd.h>

#include "runtime/host/store/measure.h"
#include "runtime/lib/base/clock.h"
#include "runtime/lib/base/fd.h"

#define HISTORY "../usage.jsonl"

enum { HISTORY_FOLD_BYTES = 2 << 20, HISTORY_MAX = 256 << 20 };

int usage_read_counters(int folder, struct usage *ret_usage, struct error *err)
{
	json_auto_t *counters = NULL;

	if (json_read_file(folder, "meter", &counters, err) < 0 && is_shortage(err->code))
		return -1;
	*ret_usage = usage_from(counters);
	return 0;
}

void usage_write(int counters_file, const struct usage *usage)
{
	auto_buffer struct buffer text = { 0 };

	for (int i = 0; i < MEASURES; i++)
		buffer_printf(&text, "%c\"%s\":%19" PRIu64, i ? ',' : '{', usage_keys[i],
			      usage->of[i] & INT64_MAX);
	buffer_add_text(&text, "}\n");
	if (pwrite(counters_file, buffer_text(&text), buffer_length(&text), 0) < 0)
		return;
}

int usage_measure_disk(const struct sandbox *sandbox, struct usage *usage, struct error *err)
{
	const char *const *const lists[] = { sandbox_parts, (const char *[]){ "project", NULL } };

	usage->of[USED_DISK] = 0;
	for (size_t i = 0; i < COUNT(lists); i++) {
		uint64_t bytes;
		int result = measure_as_owner(sandbox->folder, lists[i], &bytes, err);

		usage->of[USED_DISK] += bytes;
		if (result < 0 && is_shortage(err->code))
			return -1;
	}
	return 0;
}

int usage_final_row(const struct sandbox *sandbox, bool expired, json_t **ret_row,
		    struct error *err)
{
	auto_sandbox_record struct sandbox_record record = { 0 };
	struct short_text now = clock_stamp(0);

	if (faccessat(sandbox->folder, "meter", F_OK, 0) < 0)
		return 0;
	if (sandbox_record_read(sandbox, &record, err) < 0)
		return is_shortage(err->code) ? -1 : 0;

	struct usage_row row = { sandbox->name,      record.agent, record.created, now.text, "",
				 sandbox->throwaway, expired };
	if (usage_read_counters(sandbox->folder, &row.used, err) < 0)
		return -1;
	/* A tree that is too deep to measure must not keep its sandbox from being deleted. */
	usage_measure_disk(sandbox, &row.used, err);
	*ret_row = usage_row_json(&row);
	return 0;
}

/* A deletion that was killed and tried again has left two rows, of which the later counts. */
int usage_read_history(const struct store *store, struct arena *arena, struct usage_rows *rows,
		       struct error *err)
{
	json_auto_t *unique = must(json_object());
	auto_buffer struct buffer file = { 0 };
	const char *key;
	json_t *row;

	if (file_read(store->sandboxes, HISTORY, HISTORY_MAX, &file) < 0 && is_shortage(errno))
		return fail(err, errno, "cannot read '%s/usage.jsonl'", store->path);
	for (struct span rest = buffer_span(&file), line; span_next(&rest, "\n", &line);) {
		json_auto_t *read = json_loadb(line.data, line.length, 0, NULL);
		auto_free char *identity =
			xformat("%s %s %s", json_text(read, "name"), json_text(read, "created"),
				json_text(read, "agent"));

		if (json_is_object(read))
			json_object_set(unique, identity, read);
	}
	json_object_foreach(unique, key, row)
		*list_append(arena, rows) = usage_row_from(row, arena);
	return 0;
}

static void fold_oldest(const struct store *store)
{
	auto_arena struct arena arena = { 0 };
	struct usage_rows rows = { 0 }, folded = { 0 };
	auto_buffer struct buffer text = { 0 };
	struct error ignored; /* it is folded when it has grown as much again */

	if (usage_read_history(store, &arena, &rows, &ignored) < 0 || rows.count == 0)
		return;
	for (size_t i = 0; i < rows.count; i++)
		if (rows.count - i > USAGE_ROWS_KEPT)
			usage_add_up(&folded, &arena, "(earlier)", &rows.items[i]);
		else
			*list_append(&arena, &folded) = rows.items[i];
	for (size_t i = 0; i < folded.count; i++) {
		json_auto_t *row = usage_row_json(&folded.items[i]);

		json_write(&text, row, JSON_COMPACT);
	}
	file_replace(store->sandboxes, HISTORY, 0600, buffer_span(&text));
}

bool usage_keep(const struct store *store, const json_t *row)
{
	auto_fd int root = openat(store->sandboxes, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	auto_fd int history = flock(root, LOCK_EX) < 0 ?
				      -1 :
				      openat(store->sandboxes, HISTORY,
					     O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
	auto_buffer struct buffer line = { 0 };
	off_t size = lseek(history, 0, SEEK_END);

	buffer_add_byte(&line, '\n'); /* the line before may be torn */
	json_write(&line, row, JSON_COMPACT);
	if (fd_write_all(history, buffer_span(&line)) < 0)
		return false;
	if (size / HISTORY_FOLD_BYTES != (size + (off_t)buffer_length(&line)) / HISTORY_FOLD_BYTES)
		fold_oldest(store);
	return true;
}
