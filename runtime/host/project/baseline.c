#include "runtime/host/project/baseline.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"

#define HEADING "cordon project %u\n"

enum { BLOCK = 4096, MANIFEST_FORMAT = 1 };

int64_t nanoseconds_of(struct timespec time)
{
	return (int64_t)((uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec);
}

struct stamp stamp_of(const struct stat *status)
{
	return (struct stamp){ status->st_ino, nanoseconds_of(status->st_mtim),
			       nanoseconds_of(status->st_ctim) };
}

bool modes_agree(uint64_t a, uint64_t b)
{
	return ((a ^ b) & (S_ISREG(a) ? S_IFMT | S_IXUSR : S_IFMT)) == 0;
}

bool known_is_stamped(const struct known *known, const struct stat *status)
{
	struct stamp stamp = stamp_of(status);

	return known && S_ISREG(status->st_mode) &&
	       modes_agree(known->version.mode, status->st_mode) &&
	       known->version.size == (uint64_t)status->st_size &&
	       memcmp(&stamp, &known->stamp, sizeof(stamp)) == 0;
}

void knowns_add(struct knowns *list, const char *path, struct version version, struct stamp stamp)
{
	*list_append(&list->arena, list) =
		(struct known){ arena_copy_text(&list->arena, path), version, stamp };
}

/* Takes the first line off *rest. Returns the format that it names, or 0. */
static unsigned take_heading(struct span *rest, unsigned newest)
{
	for (unsigned format = 1; format <= newest; format++) {
		auto_free char *heading = xformat(HEADING, format);

		if (span_starts(*rest, heading)) {
			*rest = span_after(*rest, strlen(heading));
			return format;
		}
	}
	return 0;
}

int knowns_read(int folder, const char *name, unsigned newest, struct knowns *list,
		struct error *err)
{
	auto_buffer struct buffer file = { 0 };
	struct span version, stamp, path;

	if (file_read(folder, name, SIZE_MAX - 1, &file) < 0)
		return fail(err, errno, "cannot read the project's %s", name);

	struct span rest = buffer_span(&file);
	unsigned format = take_heading(&rest, newest);
	if (format == 0)
		return fail(err, ERR_UNAVAILABLE,
			    "the project's %s is of a newer version, or damaged; upgrade Cordon",
			    name);
	while (rest.length > 0) {
		struct known known;

		if (!span_take(&rest, sizeof(known.version), &version) ||
		    !span_take(&rest, sizeof(known.stamp), &stamp) ||
		    !span_split(rest, '\0', &path, &rest))
			return fail(
				err, 0,
				"the project's %s is damaged; get the files with 'cordon download'",
				name);
		memcpy(&known.version, version.data, version.length);
		memcpy(&known.stamp, stamp.data, stamp.length);
		knowns_add(list, path.data, known.version, known.stamp);
	}
	return (int)format;
}

int knowns_write(int folder, const char *name, unsigned format, const struct knowns *list,
		 struct error *err)
{
	auto_buffer struct buffer file = { 0 };

	buffer_printf(&file, HEADING, format);
	for (size_t i = 0; i < list->count; i++) {
		const struct known *known = &list->items[i];

		buffer_add(&file, &known->version, sizeof(known->version));
		buffer_add(&file, &known->stamp, sizeof(known->stamp));
		buffer_add(&file, known->path, strlen(known->path) + 1);
	}
	if (file_replace(folder, name, 0600, buffer_span(&file)) < 0)
		return fail(err, errno, "cannot write the project's %s", name);
	return 0;
}

void knowns_free(struct knowns *list)
{
	arena_free(&list->arena);
	*list = (struct knowns){ 0 };
}

int baseline_open(int sandbox_folder, bool is_new, struct baseline *baseline, struct error *err)
{
	if (!is_new || mkdirat(sandbox_folder, "project", 0700) == 0)
		baseline->folder =
			openat(sandbox_folder, "project", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (baseline->folder >= 0)
		baseline->pack = openat(baseline->folder, "pack",
					O_RDWR | (is_new ? O_CREAT : 0) | O_CLOEXEC, 0600);
	if (baseline->pack < 0)
		return fail(err, errno, "cannot open the project's originals");
	baseline->pack_size = (uint64_t)lseek(baseline->pack, 0, SEEK_END);
	if (!is_new && knowns_read(baseline->folder, "manifest", MANIFEST_FORMAT,
				   &baseline->manifest, err) < 0)
		return -1;
	baseline->sorted = baseline->manifest.count;
	return 0;
}

static int compare_paths(const void *a, const void *b)
{
	return strcmp(((const struct known *)a)->path, ((const struct known *)b)->path);
}

int baseline_save(struct baseline *baseline, struct error *err)
{
	struct knowns *manifest = &baseline->manifest;
	size_t kept = 0;

	for (size_t i = 0; i < manifest->count; i++)
		if (manifest->items[i].version.mode != 0)
			manifest->items[kept++] = manifest->items[i];
	baseline->sorted = manifest->count = kept;
	if (kept > 1)
		qsort(manifest->items, kept, sizeof(*manifest->items), compare_paths);
	return knowns_write(baseline->folder, "manifest", MANIFEST_FORMAT, manifest, err);
}

void baseline_close(struct baseline *baseline)
{
	close_fd(&baseline->folder);
	close_fd(&baseline->pack);
	knowns_free(&baseline->manifest);
}

struct known *baseline_find(const struct baseline *baseline, const char *path)
{
	if (baseline->sorted == 0)
		return NULL;
	return bsearch(&(struct known){ path }, baseline->manifest.items, baseline->sorted,
		       sizeof(struct known), compare_paths);
}

void baseline_set(struct baseline *baseline, const char *path, struct version version)
{
	struct known *known = baseline_find(baseline, path);

	if (known)
		*known = (struct known){ known->path, version };
	else
		knowns_add(&baseline->manifest, path, version, (struct stamp){ 0 });
}

/* A large file starts at a block, so that a filesystem with reflinks can share it. */
int baseline_pack_file(struct baseline *baseline, int file, struct version *version)
{
	uint64_t gap = version->size > EXTENT_SMALL ? -baseline->pack_size % BLOCK : 0;

	version->offset = baseline->pack_size + gap;
	baseline->pack_size += gap + version->size;
	return extent_copy((struct extent){ file, 0, version->size }, baseline->pack,
			   version->offset);
}

int baseline_pack_bytes(struct baseline *baseline, struct span bytes, struct version *version)
{
	if (lseek(baseline->pack, (off_t)baseline->pack_size, SEEK_SET) < 0)
		return -1;
	version->size = bytes.length;
	version->offset = baseline->pack_size;
	baseline->pack_size += version->size;
	return fd_write_all(baseline->pack, bytes);
}

void baseline_cut_pack(struct baseline *baseline, uint64_t size)
{
	if (baseline->pack_size > size && ftruncate(baseline->pack, (off_t)size) == 0)
		baseline->pack_size = size;
}

int baseline_pack_link(struct baseline *baseline, int parent, const char *name,
		       struct version *version)
{
	char target[PATH_MAX];
	ssize_t length = readlinkat(parent, name, target, sizeof(target));

	return length < 0 ? -1 :
			    baseline_pack_bytes(baseline, (struct span){ target, (size_t)length },
						version);
}
