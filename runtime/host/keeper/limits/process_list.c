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
static uint64_t read_stat(int proc, pid_t pid, struct process *process)
{
	auto_buffer struct buffer file = { 0 };
	uint64_t fields[PAGES + 1] = { 0 }, ticks = 0;
	bool is_unknown =
		process_read(proc, pid, "stat", &file) < 0 && errno != ENOENT && errno != ESRCH;

	const char *name_end = strrchr(buffer_text(&file), ')');
	struct span rest = span_of(name_end ? name_end + 1 : ""), word;
	*process = (struct process){ pid, is_unknown ? '?' : 'X' };
	for (int i = STATE; i <= PAGES && span_next(&rest, " ", &word); i++)
		if (!span_to_number(word, UINT64_MAX, &fields[i]) && i == STATE)
			process->state = word.data[0];
	for (int i = USER_TIME; i <= REAPED_SYSTEM_TIME; i++)
		ticks += fields[i];
	process->threads = fields[THREADS];
	process->began = fields[BEGAN];
	process->resident_bytes = fields[PAGES] * (uint64_t)getpagesize();
	return ticks;
}

static int youngest_first(const void *left, const void *right)
{
	const struct process *a = left, *b = right;

	return a->began != b->began ? (a->began < b->began ? 1 : -1) : b->pid - a->pid;
}

struct process_list process_list_take(int proc)
{
	auto_dir DIR *dir = dir_open(proc, ".");
	struct process_list list = { .is_partial = !dir };
	uint64_t ticks = 0;

	for (pid_t pid; dir && (pid = process_next(dir));) {
		struct process process;

		ticks += read_stat(proc, pid, &process);
		list.listed++;
		list.threads += pid == 1 ? 0 : process.threads;
		if (pid == 1 || (strchr("ZX", process.state) && process.threads <= 1))
			continue;
		list.resident_bytes += process.resident_bytes;
		*list_append(&list.arena, &list) = process;
	}
	list.cpu_ms = ticks * 1000 / (uint64_t)sysconf(_SC_CLK_TCK);
	if (list.count > 1)
		qsort(list.items, list.count, sizeof(*list.items), youngest_first);
	return list;
}

void process_list_free(struct process_list *processes)
{
	arena_free(&processes->arena);
}

static DIR *open_list(int proc, const struct process *process, const char *name)
{
	auto_free char *path = xformat("%d/%s", process->pid, name);

	return dir_open(proc, path);
}

bool process_is_still(int proc, const struct process *process)
{
	auto_dir DIR *tasks = process->threads > 1 ? open_list(proc, process, "task") : NULL;
	struct process thread = *process;

	for (pid_t id; tasks && strchr("TtZX", thread.state) && (id = process_next(tasks));)
		read_stat(dirfd(tasks), id, &thread);
	return strchr("TtZX", thread.state);
}

bool process_is_stopping(int proc, const struct process *process)
{
	auto_buffer struct buffer status = { 0 };

	process_read(proc, process->pid, "status", &status);

	auto_free char *pending = span_dup(process_status_word(buffer_span(&status), "ShdPnd"));
	return span_is(process_status_word(buffer_span(&status), "State"), "T") ||
	       strtoull(pending, NULL, 16) & 1ULL << (SIGSTOP - 1);
}

/* A process whose first thread has ended shows its memory only under the others. */
void process_memory(int proc, const struct process *process, uint64_t *private, uint64_t *shared)
{
	auto_dir DIR *tasks = open_list(proc, process, "task");
	auto_buffer struct buffer file = { 0 };

	for (pid_t id; tasks && buffer_length(&file) == 0 && (id = process_next(tasks));)
		process_read(dirfd(tasks), id, "smaps_rollup", &file);

	struct span text = buffer_span(&file);
	*private = text.length == 0 ? process->resident_bytes :
				      1024 * (process_status_number(text, "Pss_Anon") +
					      process_status_number(text, "SwapPss"));
	*shared = 1024 * process_status_number(text, "Pss_Shmem");
}

void process_kill(int proc, const struct process *process)
{
	auto_dir DIR *folder = open_list(proc, process, ".");

	if (folder)
		process_signal(dirfd(folder), SIGKILL);
}

static int compare_inodes(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(ino_t));
}

uint64_t process_list_unnamed_bytes(int proc, const struct process_list *processes, int sample)
{
	void *counted = NULL;
	uint64_t bytes = 0;
	struct stat file, filesystem;

	if (fstat(sample, &filesystem) < 0)
		return 0;
	for (size_t i = 0; i < processes->count; i++) {
		auto_dir DIR *fds = open_list(proc, &processes->items[i], "fd");

		for (const struct dirent *entry; fds && (entry = dir_next(fds));) {
			if (fstatat(dirfd(fds), entry->d_name, &file, 0) < 0 || file.st_nlink > 0 ||
			    file.st_dev != filesystem.st_dev ||
			    tfind(&file.st_ino, &counted, compare_inodes))
				continue;
			must(tsearch(memcpy(xcalloc(1, sizeof(ino_t)), &file.st_ino, sizeof(ino_t)),
				     &counted, compare_inodes));
			bytes += 512 * (uint64_t)file.st_blocks;
		}
	}
	tdestroy(counted, free);
	return bytes;
}
