#include "runtime/host/keeper/limits/process_list.h"

#include <errno.h>
#include <fcntl.h>
#include <search.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/process.h"

/* Of /proc/PID/stat, counted as proc(5) does */
enum { STATE = 3, USER_TIME = 14, REAPED_SYSTEM_TIME = 17, THREADS = 20, BEGAN = 22, PAGES = 24 };

/* Returns its ticks of CPU time. The name comes before the fields, and can hold anything. */
static uint64_t read_stat(int proc, pid_t pid, struct resident *resident)
{
	auto_buffer struct buffer file = { 0 };
	uint64_t fields[PAGES + 1] = { 0 }, ticks = 0;

	bool is_unknown =
		process_read(proc, pid, "stat", &file) < 0 && errno != ENOENT && errno != ESRCH;

	const char *name_end = strrchr(buffer_text(&file), ')');
	struct span rest = span_of(name_end ? name_end + 1 : ""), word;
	*resident = (struct resident){ pid, is_unknown ? '?' : 'X' };
	for (int i = STATE; i <= PAGES && span_next(&rest, " ", &word); i++)
		if (!span_to_number(word, UINT64_MAX, &fields[i]) && i == STATE)
			resident->state = word.data[0];
	for (int i = USER_TIME; i <= REAPED_SYSTEM_TIME; i++)
		ticks += fields[i];
	resident->threads = fields[THREADS];
	resident->began = fields[BEGAN];
	resident->resident_bytes = fields[PAGES] * (uint64_t)getpagesize();
	return ticks;
}

static int youngest_first(const void *left, const void *right)
{
	const struct resident *a = left, *b = right;

	return a->began != b->began ? (a->began < b->began ? 1 : -1) : b->pid - a->pid;
}

void census_take(int proc, struct census *census)
{
	auto_dir DIR *dir = dir_open(proc, ".");
	uint64_t ticks = 0;

	census->is_partial = !dir;
	for (pid_t pid; dir && (pid = process_next(dir));) {
		struct resident resident;

		ticks += read_stat(proc, pid, &resident);
		census->threads += pid == 1 ? 0 : resident.threads;
		if (pid == 1 || (strchr("ZX", resident.state) && resident.threads <= 1))
			continue;
		census->resident_bytes += resident.resident_bytes;
		*list_append(&census->arena, census) = resident;
	}
	census->cpu_ms = ticks * 1000 / (uint64_t)sysconf(_SC_CLK_TCK);
	if (census->count > 1)
		qsort(census->items, census->count, sizeof(*census->items), youngest_first);
}

void census_free(struct census *census)
{
	arena_free(&census->arena);
}

static DIR *open_list(int proc, const struct resident *resident, const char *name)
{
	auto_free char *path = xformat("%d/%s", resident->pid, name);

	return dir_open(proc, path);
}

bool resident_is_still(int proc, const struct resident *resident)
{
	auto_dir DIR *tasks = resident->threads > 1 ? open_list(proc, resident, "task") : NULL;
	struct resident thread = *resident;

	for (pid_t id; tasks && strchr("TtZX", thread.state) && (id = process_next(tasks));)
		read_stat(dirfd(tasks), id, &thread);
	return strchr("TtZX", thread.state);
}

bool resident_is_stopping(int proc, const struct resident *resident)
{
	auto_buffer struct buffer status = { 0 };

	process_read(proc, resident->pid, "status", &status);

	auto_free char *pending = span_dup(process_status_word(buffer_span(&status), "ShdPnd"));
	return span_is(process_status_word(buffer_span(&status), "State"), "T") ||
	       strtoull(pending, NULL, 16) & 1ULL << (SIGSTOP - 1);
}

/* A process whose first thread has ended shows its memory only under the others. */
void resident_memory(int proc, const struct resident *resident, uint64_t *private, uint64_t *shared)
{
	auto_dir DIR *tasks = open_list(proc, resident, "task");
	auto_buffer struct buffer file = { 0 };

	for (pid_t id; tasks && buffer_length(&file) == 0 && (id = process_next(tasks));)
		process_read(dirfd(tasks), id, "smaps_rollup", &file);

	struct span text = buffer_span(&file);
	*private = text.length == 0 ? resident->resident_bytes :
				      1024 * (process_status_number(text, "Pss_Anon") +
					      process_status_number(text, "SwapPss"));
	*shared = 1024 * process_status_number(text, "Pss_Shmem");
}

void resident_kill(int proc, const struct resident *resident)
{
	auto_dir DIR *process = open_list(proc, resident, ".");

	if (process)
		process_signal(dirfd(process), SIGKILL);
}

static int compare_inodes(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(ino_t));
}

uint64_t census_unnamed_bytes(int proc, const struct census *census, dev_t device)
{
	void *counted = NULL;
	uint64_t bytes = 0;
	struct stat file;

	for (size_t i = 0; i < census->count; i++) {
		auto_dir DIR *fds = open_list(proc, &census->items[i], "fd");

		for (const struct dirent *entry; fds && (entry = dir_next(fds));) {
			if (fstatat(dirfd(fds), entry->d_name, &file, 0) < 0 || file.st_nlink > 0 ||
			    file.st_dev != device || tfind(&file.st_ino, &counted, compare_inodes))
				continue;
			must(tsearch(memcpy(xcalloc(1, sizeof(ino_t)), &file.st_ino, sizeof(ino_t)),
				     &counted, compare_inodes));
			bytes += 512 * (uint64_t)file.st_blocks;
		}
	}
	tdestroy(counted, free);
	return bytes;
}
