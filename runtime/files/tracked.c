/* gitformat-index(5), versions 2 to 4. */
#include "runtime/files/tracked.h"

#include <limits.h>
#include <string.h>

#include "runtime/base/fd.h"
#include "runtime/files/walk.h"
#include "runtime/files/worktree.h"

enum { INDEX_MAX = 256 << 20, STAT_BYTES = 40, EXTENDED = 0x4000, LENGTH_MASK = 0xfff };

static bool take_number(struct span *rest, size_t size, uint32_t *number)
{
	struct span bytes;

	*number = 0;
	if (!span_take(rest, size, &bytes))
		return false;
	for (size_t i = 0; i < size; i++)
		*number = *number << 8 | (unsigned char)bytes.data[i];
	return true;
}

/* Version 4 says how much to drop from the end of the path before. */
static bool take_kept(struct span *rest, struct buffer *path)
{
	size_t dropped = 0;
	uint32_t byte;

	while (take_number(rest, 1, &byte) && (dropped += byte & 0x7f) < PATH_MAX && (byte & 0x80))
		dropped = (dropped + 1) << 7;
	if (dropped > buffer_length(path))
		return false;
	buffer_truncate(path, buffer_length(path) - dropped);
	return true;
}

static bool read_entries(struct span rest, uint32_t version, uint32_t count, size_t hash_bytes,
			 struct strings *paths)
{
	auto_buffer struct buffer path = { 0 };
	struct span skipped, name;
	uint32_t flags, more;

	for (size_t total = 0; count-- > 0; total += buffer_length(&path)) {
		size_t before = rest.length;

		if (version < 4)
			buffer_truncate(&path, 0);
		if (total > INDEX_MAX || !span_take(&rest, STAT_BYTES + hash_bytes, &skipped) ||
		    !take_number(&rest, 2, &flags) ||
		    ((flags & EXTENDED) && !take_number(&rest, 2, &more)) ||
		    (version == 4 && !take_kept(&rest, &path)) ||
		    !span_split(rest, '\0', &name, &rest))
			return false;
		buffer_add_span(&path, name);
		if (smaller(buffer_length(&path), LENGTH_MASK) != (flags & LENGTH_MASK))
			return false;
		rest = span_after(rest, version < 4 ? (rest.length - before) % 8 : 0);
		strings_add(paths, buffer_text(&path));
	}
	return true;
}

/* The file does not say whether its hashes are SHA-1 or SHA-256, but only one of them fits. */
void tracked_read(struct strings *tracked, int folder, const char *file)
{
	auto_fd int fd = unless_starved(open_beneath(folder, file, OPEN_UNTRUSTED));
	auto_buffer struct buffer index = { 0 };
	uint32_t version, count;

	if (fd_read_all(fd, INDEX_MAX, &index) < 0 || !span_starts(buffer_span(&index), "DIRC"))
		return;

	struct span rest = span_after(buffer_span(&index), 4);
	if (!take_number(&rest, 4, &version) || !take_number(&rest, 4, &count))
		return;
	for (size_t hash_bytes = 20; hash_bytes <= 32; hash_bytes += 12) {
		auto_strings struct strings paths = { 0 };

		if (!read_entries(rest, version, count, hash_bytes, &paths))
			continue;
		for (size_t i = 0; i < paths.count; i++)
			strings_adopt(tracked, take_pointer(&paths.items[i]));
		break;
	}
	strings_sort(tracked);
}

void tracked_read_checkout(struct strings *tracked, int folder, const char *path)
{
	auto_worktree struct worktree worktree = { 0 };
	auto_fd int own =
		worktree_read(path, &worktree) ?
			unless_starved(open(worktree.own, O_PATH | O_DIRECTORY | O_CLOEXEC)) :
			-1;

	tracked_read(tracked, own < 0 ? folder : own, own < 0 ? ".git/index" : "index");
}

static const char *first_from(const struct strings *sorted, const char *text)
{
	size_t low = 0, high = sorted->count;

	while (low < high)
		if (strcmp(sorted->items[(low + high) / 2], text) < 0)
			low = (low + high) / 2 + 1;
		else
			high = (low + high) / 2;
	return low < sorted->count ? sorted->items[low] : "";
}

bool tracked_has(const struct strings *tracked, const char *path)
{
	auto_free char *within = xformat("%s/", path);

	return strcmp(first_from(tracked, path), path) == 0 ||
	       span_starts(span_of(first_from(tracked, within)), within);
}
