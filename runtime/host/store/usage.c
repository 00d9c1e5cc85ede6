#include "runtime/host/store/usage.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/host/store/measure.h"
#include "runtime/lib/base/clock.h"
#include "runtime/lib/base/fd.h"

#define LEDGER "../usage.jsonl"

enum { LEDGER_FOLD_BYTES = 2 << 20, LEDGER_MAX = 256 << 20 };

static const char *const names[MEASURES] = {
	[USED_CPU_MS] = "cpu_ms",         [USED_PEAK_MEMORY] = "peak_memory_bytes",
	[USED_DISK] = "disk_bytes",       [USED_BYTES_IN] = "bytes_in",
	[USED_BYTES_OUT] = "bytes_out",   [USED_COMMANDS] = "commands",
	[USED_RUNNING_MS] = "running_ms",
};

void usage_put(json_t *object, const struct usage *usage)
{
	for (int i = 0; i < MEASURES; i++)
		json_put_number(object, names[i], usage->of[i]);
}

struct usage usage_read(int folder)
{
	json_auto_t *meter = json_read_optional(folder, "meter");
	struct usage usage;

	for (int i = 0; i < MEASURES; i++)
		usage.of[i] = json_number(meter, names[i]);
	return usage;
}

void usage_write(int meter, const struct usage *usage)
{
	auto_buffer struct buffer text = { 0 };

	for (int i = 0; i < MEASURES; i++)
		buffer_printf(&text, "%c\"%s\":%19" PRIu64, i ? ',' : '{', names[i],
			      usage->of[i] & INT64_MAX);
	buffer_add_text(&text, "}\n");
	if (pwrite(meter, buffer_text(&text), buffer_length(&text), 0) < 0)
		return;
}

json_t *usage_row(const struct sandbox *sandbox, const json_t *record)
{
	struct usage usage = usage_read(sandbox->folder);
	json_t *row = must(json_pack("{s:s, s:O?, s:O?, s:b}", "name", sandbox->name, "agent",
				     json_object_get(record, "agent"), "created",
				     json_object_get(record, "created"), "throwaway",
				     sandbox->throwaway));
	struct error ignored; /* what could be counted stands */
	uint64_t project;

	measure_as_owner(sandbox->folder, sandbox_parts, &usage.of[USED_DISK], &ignored);
	measure_as_owner(sandbox->folder, (const char *[]){ "project", NULL }, &project, &ignored);
	usage.of[USED_DISK] += project;
	usage_put(row, &usage);
	return row;
}

void usage_add_up(json_t *totals, const char *key, const char *name, const json_t *row)
{
	json_t *total = json_member_object(totals, key), *agent = json_object_get(row, "agent");
	uint64_t count = json_number(row, "sandboxes");

	json_put_text(total, "name", name);
	json_object_set(total, "agent", agent ? agent : json_null());
	json_put_number(total, "sandboxes", json_number(total, "sandboxes") + (count ? count : 1));
	for (int i = 0; i < MEASURES; i++) {
		uint64_t before = json_number(total, names[i]), added = json_number(row, names[i]);

		json_put_number(total, names[i],
				i != USED_PEAK_MEMORY ? before + added :
				before > added        ? before :
							added);
	}
}

/* A deletion that was killed and tried again has left two rows, of which the later counts. */
json_t *usage_kept(const struct store *store)
{
	json_auto_t *unique = must(json_object());
	auto_buffer struct buffer file = { 0 };
	json_t *rows = must(json_array()), *row;
	const char *key;

	unless_starved(file_read(store->sandboxes, LEDGER, LEDGER_MAX, &file));
	for (struct span rest = buffer_span(&file), line; span_next(&rest, "\n", &line);) {
		json_auto_t *read = json_loadb(line.data, line.length, 0, NULL);
		auto_free char *identity =
			xformat("%s %s %s", json_text(read, "name"), json_text(read, "created"),
				json_text(read, "agent"));

		if (json_is_object(read))
			json_object_set(unique, identity, read);
	}
	json_object_foreach(unique, key, row)
		json_array_append(rows, row);
	return rows;
}

static void fold_oldest(const struct store *store)
{
	json_auto_t *rows = usage_kept(store), *totals = must(json_object());
	auto_buffer struct buffer text = { 0 };
	size_t count = json_array_size(rows), folded = count - smaller(count, USAGE_ROWS_KEPT);
	const char *agent;
	json_t *row;

	for (size_t i = 0; i < folded; i++) {
		row = json_array_get(rows, i);
		usage_add_up(totals, json_text(row, "agent"), "(earlier)", row);
	}
	json_object_foreach(totals, agent, row)
		json_write(&text, row, JSON_COMPACT);
	for (size_t i = folded; i < count; i++)
		json_write(&text, json_array_get(rows, i), JSON_COMPACT);
	if (count > 0) /* else it could not be read */
		file_replace(store->sandboxes, LEDGER, 0600, buffer_span(&text));
}

json_t *usage_last_row(const struct sandbox *sandbox)
{
	json_auto_t *record = NULL;
	struct error ignored;

	if (faccessat(sandbox->folder, "meter", F_OK, 0) < 0 ||
	    sandbox_read_record(sandbox, &record, &ignored) < 0)
		return NULL;

	json_t *row = usage_row(sandbox, record);
	json_put_text(row, "deleted", clock_stamp(0).text);
	return row;
}

bool usage_keep(const struct store *store, const json_t *row)
{
	auto_fd int root = openat(store->sandboxes, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	auto_fd int ledger = flock(root, LOCK_EX) < 0 ?
				     -1 :
				     openat(store->sandboxes, LEDGER,
					    O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
	auto_buffer struct buffer line = { 0 };
	off_t size = lseek(ledger, 0, SEEK_END);

	buffer_add_byte(&line, '\n'); /* the line before may be torn */
	json_write(&line, row, JSON_COMPACT);
	if (fd_write_all(ledger, buffer_span(&line)) < 0)
		return false;
	if (size / LEDGER_FOLD_BYTES != (size + (off_t)buffer_length(&line)) / LEDGER_FOLD_BYTES)
		fold_oldest(store);
	return true;
}
