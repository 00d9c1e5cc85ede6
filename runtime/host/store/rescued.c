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

void rescued_list(const struct store *store, bool pending, struct strings *names)
{
	auto_dir DIR *dir = dir_open(store->sandboxes, FOLDER);

	for (const struct dirent *entry; dir && (entry = dir_next(dir));)
		if (span_ends(span_of(entry->d_name), RESCUED_PENDING) == pending)
			strings_add(names, entry->d_name);
	strings_sort(names);
}

char *rescued_path(const struct store *store, const char *name)
{
	auto_free char *state = NULL;
	struct error ignored; /* then the path is as the user gave it */

	store_real_path(store, &state, &ignored);
	return xformat("%s/rescued/%s", state ? state : store->path, name);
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

struct save {
	const char *name;
	struct timespec time;
};

static int compare_newest_first(const void *left, const void *right)
{
	const struct timespec *a = &((const struct save *)left)->time,
			      *b = &((const struct save *)right)->time;

	if (a->tv_sec != b->tv_sec)
		return a->tv_sec < b->tv_sec ? 1 : -1;
	return (a->tv_nsec < b->tv_nsec) - (a->tv_nsec > b->tv_nsec);
}

/* A folder is measured once. Writing down the result must not make it look younger. */
static uint64_t size_of(int rescued, const struct save *save)
{
	auto_free char *path = xformat("%s/size", save->name);
	auto_buffer struct buffer text = { 0 };
	struct error trouble; /* what could be counted stands */
	uint64_t bytes;

	if (file_read(rescued, path, 32, &text) == 0 &&
	    span_to_number(buffer_span(&text), INT64_MAX, &bytes))
		return bytes;
	if (measure_as_owner(rescued, (const char *[]){ save->name, NULL }, &bytes, &trouble) < 0 &&
	    is_shortage(trouble.code))
		return 0; /* until it can be measured */

	auto_free char *number = xformat("%" PRIu64, bytes);
	file_create(rescued, path, 0600, span_of(number));
	utimensat(rescued, save->name, (struct timespec[]){ save->time, save->time },
		  AT_SYMLINK_NOFOLLOW);
	return bytes;
}

void rescued_trim(const struct store *store)
{
	auto_fd int rescued = rescued_open(store, false);
	auto_strings struct strings names = { 0 };
	struct error ignored; /* the next trim tries again */
	uint64_t room = RESCUED_BYTES_MAX;
	struct stat status;
	size_t count = 0;

	rescued_list(store, false, &names);

	auto_free struct save *all = xcalloc(names.count + 1, sizeof(*all));
	for (size_t i = 0; i < names.count; i++)
		if (fstatat(rescued, names.items[i], &status, AT_SYMLINK_NOFOLLOW) == 0 &&
		    S_ISDIR(status.st_mode))
			all[count++] = (struct save){ names.items[i], status.st_mtim };
	qsort(all, count, sizeof(*all), compare_newest_first);
	for (size_t i = 0; i < count; i++) {
		time_t age = time(NULL) - all[i].time.tv_sec;
		uint64_t size = size_of(rescued, &all[i]);
		bool fits = size <= room, is_spared = i == 0 || age <= RESCUED_SPARED_SECONDS;

		if (age > RESCUED_DAYS * 24L * 60 * 60 || !(fits || is_spared))
			store_discard(store, rescued, all[i].name, &ignored);
		else if (fits)
			room -= size;
	}
}
