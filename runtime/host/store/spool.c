#include "runtime/host/store/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/remove.h"

/* A ring is one piece longer than what is kept, so a write never touches bytes that count. */
enum {
	RING_BYTES = SPOOL_BYTES_KEPT + SPOOL_PIECE_MAX,
	RING_START = sizeof(uint64_t),
	RECORD_MAX = 1 << 20
};

static const char *const ring_names[SPOOL_OUTPUTS] = { "stdout", "stderr" };

void spool_close(struct spool *spool)
{
	for (int i = 0; i < SPOOL_OUTPUTS; i++)
		close_fd(&spool->rings[i]);
	close_fd(&spool->folder);
}

static int compare_ids(const void *a, const void *b)
{
	return strverscmp(*(char *const *)a, *(char *const *)b);
}

int spool_list(int sandbox_folder, struct strings *ids)
{
	auto_dir DIR *dir = dir_open(sandbox_folder, "jobs");
	uint64_t id;

	if (!dir)
		return errno == ENOENT ? 0 : -1;
	for (const struct dirent *entry; (entry = dir_next(dir));)
		if (span_to_number(span_of(entry->d_name), UINT32_MAX, &id))
			strings_add(ids, entry->d_name);
	if (ids->count > 1)
		qsort(ids->items, ids->count, sizeof(*ids->items), compare_ids);
	return 0;
}

static int open_files(int sandbox_folder, const char *path, int flags, struct spool *spool)
{
	spool->folder = openat(sandbox_folder, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	for (int i = 0; i < SPOOL_OUTPUTS; i++)
		if (spool->folder < 0 || (spool->rings[i] = openat(spool->folder, ring_names[i],
								   flags | O_CLOEXEC, 0600)) < 0)
			return -1;
	return 0;
}

int spool_open(int sandbox_folder, const char *id, struct spool *spool)
{
	auto_free char *path = xformat("jobs/%s", id);
	uint64_t number;

	errno = ENOENT;
	if (!span_to_number(span_of(id), UINT32_MAX, &number))
		return -1;
	spool->id = (uint32_t)number;
	return open_files(sandbox_folder, path, O_RDONLY, spool);
}

bool spool_is_running(const struct spool *spool)
{
	return flock(spool->folder, LOCK_SH | LOCK_NB) < 0;
}

void spool_await_end(const struct spool *spool)
{
	TEMP_FAILURE_RETRY(flock(spool->folder, LOCK_SH));
}

/* Returns the highest id. */
static uint32_t forget_oldest(int sandbox_folder, struct strings ids)
{
	uint64_t highest = 0;
	size_t ended = 0;
	struct error ignored;

	if (ids.count > 0)
		span_to_number(span_of(ids.items[ids.count - 1]), UINT32_MAX, &highest);
	for (size_t i = ids.count; ids.count >= SPOOL_JOBS_KEPT && i-- > 0;) {
		auto_free char *path = xformat("jobs/%s", ids.items[i]);
		auto_spool struct spool spool = SPOOL_CLOSED;

		if (spool_open(sandbox_folder, ids.items[i], &spool) == 0 &&
		    !spool_is_running(&spool) && ++ended >= SPOOL_JOBS_KEPT)
			remove_tree(sandbox_folder, path, &ignored);
	}
	return (uint32_t)highest;
}

int spool_create(int sandbox_folder, struct spool *spool, struct error *err)
{
	auto_strings struct strings ids = { 0 };

	if (spool_list(sandbox_folder, &ids) < 0)
		return fail(err, errno, "cannot list the sandbox's jobs");
	spool->id = forget_oldest(sandbox_folder, ids) + 1;

	auto_free char *path = xformat("jobs/%u", spool->id);
	if ((mkdirat(sandbox_folder, "jobs", 0700) < 0 && errno != EEXIST) ||
	    (mkdirat(sandbox_folder, "jobs/new", 0700) < 0 && errno != EEXIST) ||
	    open_files(sandbox_folder, "jobs/new", O_WRONLY | O_CREAT | O_TRUNC, spool) < 0 ||
	    flock(spool->folder, LOCK_EX) < 0 ||
	    file_replace(spool->folder, "record", 0600, span_of("{}\n")) < 0 ||
	    renameat(sandbox_folder, "jobs/new", sandbox_folder, path) < 0)
		return fail(err, errno, "cannot make a place for the job's output");
	return 0;
}

void spool_note(const struct spool *spool, const json_t *fields)
{
	auto_fd int record = openat(spool->folder, "record", O_WRONLY | O_APPEND | O_CLOEXEC);
	auto_buffer struct buffer line = { 0 };

	buffer_add_byte(&line, '\n'); /* the line before may be torn */
	json_write(&line, fields, JSON_COMPACT);
	fd_write_all(record, buffer_span(&line));
}

int spool_read_record(const struct spool *spool, json_t *into)
{
	auto_buffer struct buffer file = { 0 };

	if (file_read(spool->folder, "record", RECORD_MAX, &file) < 0)
		return -1;
	for (struct span rest = buffer_span(&file), line; span_next(&rest, "\n", &line);)
		json_object_update_new(into,
				       json_loadb(line.data, line.length, JSON_ALLOW_NUL, NULL));
	return 0;
}

/* What a full disk does not take is left out. */
void spool_add(struct spool *spool, int output, struct span piece)
{
	uint64_t *written = &spool->positions[output];

	while (piece.length > 0) {
		size_t at = *written % RING_BYTES;
		ssize_t done =
			pwrite(spool->rings[output], piece.data,
			       smaller(piece.length, RING_BYTES - at), (off_t)(RING_START + at));

		if (done <= 0)
			break;
		*written += (size_t)done;
		piece = span_after(piece, (size_t)done);
	}
	if (pwrite(spool->rings[output], written, sizeof(*written), 0) < 0)
		return;
}

void spool_reserve(const struct spool *spool, bool reserves)
{
	int ring = spool->rings[0];

	if ((reserves ? fallocate(ring, FALLOC_FL_KEEP_SIZE, 0, RING_START + RING_BYTES) :
			ftruncate(ring, lseek(ring, 0, SEEK_END))) < 0)
		return;
}

static uint64_t written_to(int ring)
{
	uint64_t written;

	return pread(ring, &written, sizeof(written), 0) == sizeof(written) ? written : 0;
}

static uint64_t first_kept(uint64_t written, uint64_t wanted)
{
	return written > wanted + SPOOL_BYTES_KEPT ? written - SPOOL_BYTES_KEPT : wanted;
}

uint64_t spool_read(struct spool *spool, int output, struct buffer *into)
{
	auto_buffer struct buffer read = { 0 };
	int ring = spool->rings[output];
	uint64_t wanted = spool->positions[output], end = written_to(ring);
	uint64_t start = first_kept(end, wanted), next = start;

	while (next < end) {
		size_t at = next % RING_BYTES, count = smaller(end - next, RING_BYTES - at);
		ssize_t got =
			pread(ring, buffer_reserve(&read, count), count, (off_t)(RING_START + at));

		if (got <= 0)
			break;
		buffer_commit(&read, (size_t)got);
		next += (size_t)got;
	}

	/* The writer may have come round meanwhile. */
	uint64_t sound = smaller(first_kept(written_to(ring), start), next);
	buffer_add_span(into, span_after(buffer_span(&read), sound - start));
	spool->positions[output] = next;
	return sound - wanted;
}
