#include "runtime/host/store/rescued.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "runtime/host/store/measure.h"
#include "runtime/lib/base/clock.h"
#include "runtime/lib/base/fd.h"

#define FOLDER "../rescued" /* from sandboxes/ */

bool rescued_may_hold_work(int folder)
{
	return (faccessat(folder, "project", F_OK, 0) == 0 || errno != ENOENT) &&
	       faccessat(folder, "discard", F_OK, 0) < 0;
}

int rescued_open(const struct store *store, bool makes)
{
	if (makes && mkdirat(store->sandboxes, FOLDER, 0700) < 0 && errno != EEXIST)
		return -1;
	return openat(store->sandboxes, FOLDER, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

/* Without colons, which git and scp would take for the end of a host's name. */
char *rescued_new_name(const char *sandbox)
{
	struct buffer name = { 0 };
	struct short_text now = clock_stamp(0);

	buffer_printf(&name, "%s.", sandbox);
	for (struct span rest = span_of(now.text), part; span_next(&rest, "-:", &part);)
		buffer_add_span(&name, part);
	return buffer_take_text(&name);
}

char *rescued_set_aside(const struct store *store, int parent, const char *name)
{
	auto_free char *stamped = rescued_new_name(name),
		       *pending = xformat("%s" RESCUED_PENDING, stamped);
	auto_fd int rescued = rescued_open(store, true);

	if (rescued < 0 || renameat(parent, name, rescued, pending) < 0)
		return NULL;
	return take_pointer(&pending);
}

struct saved {
	const char *name;
	struct timespec time;
};

static int compare_newest_first(const void *left, const void *right)
{
	const struct timespec *a = &((const struct saved *)left)->time,
			      *b = &((const struct saved *)right)->time;

	if (a->tv_sec != b->tv_sec)
		return a->tv_sec < b->tv_sec ? 1 : -1;
	return (a->tv_nsec < b->tv_nsec) - (a->tv_nsec > b->tv_nsec);
}

/* A folder is measured once. Writing down the result must not make it look younger. */
static uint64_t size_of(int rescued, const struct saved *saved)
{
	auto_free char *path = xformat("%s/size", saved->name);
	auto_buffer struct buffer text = { 0 };
	struct error ignored; /* what could be counted stands */
	uint64_t bytes;

	if (file_read(rescued, path, 32, &text) == 0 &&
	    span_to_number(buffer_span(&text), INT64_MAX, &bytes))
		return bytes;
	measure_as_owner(rescued, (const char *[]){ saved->name, NULL }, &bytes, &ignored);

	auto_free char *number = xformat("%" PRIu64, bytes);
	file_create(rescued, path, 0600, span_of(number));
	utimensat(rescued, saved->name, (struct timespec[]){ saved->time, saved->time },
		  AT_SYMLINK_NOFOLLOW);
	return bytes;
}

void rescued_trim(const struct store *store)
{
	auto_dir DIR *dir = dir_open(store->sandboxes, FOLDER);
	auto_arena struct arena arena = { 0 };
	LIST(struct saved) all = { 0 };
	struct error ignored; /* the next trim tries again */
	uint64_t room = RESCUED_BYTES_MAX;
	struct stat status;

	for (const struct dirent *entry; dir && (entry = dir_next(dir));)
		if (!span_ends(span_of(entry->d_name), RESCUED_PENDING) &&
		    fstatat(dirfd(dir), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
		    S_ISDIR(status.st_mode))
			*list_append(&arena, &all) =
				(struct saved){ arena_copy_text(&arena, entry->d_name),
						status.st_mtim };
	if (all.count > 1)
		qsort(all.items, all.count, sizeof(*all.items), compare_newest_first);
	for (size_t i = 0; i < all.count; i++) {
		time_t age = time(NULL) - all.items[i].time.tv_sec;
		uint64_t size = size_of(dirfd(dir), &all.items[i]);
		bool fits = size <= room, is_spared = i == 0 || age <= RESCUED_SPARED_SECONDS;

		if (age > RESCUED_DAYS * 24L * 60 * 60 || !(fits || is_spared))
			store_discard(store, dirfd(dir), all.items[i].name, &ignored);
		else if (fits)
			room -= size;
	}
}
