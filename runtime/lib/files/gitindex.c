/* gitformat-index(5), versions 2 to 4, whole or split. */
#include "runtime/lib/files/gitindex.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/files/walk.h"

enum { INDEX_MAX = 256 << 20, STAT_BYTES = 40, EXTENDED = 0x4000, LENGTH_MASK = 0xfff };
enum { SHA1_BYTES = 20, SHA256_BYTES = 32, WORD_BITS = 64 };

struct index {
	struct buffer file;
	struct strings paths; /* in the file's order; "" replaces an entry of the shared index */

	/* Of a split index: the hash of the shared one, and a bitmap of its deleted entries. */
	struct span shared, deleted;
};

static bool take_number(struct span *rest, size_t size, uint64_t *number)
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
	uint64_t byte;

	while (take_number(rest, 1, &byte) && (dropped += byte & 0x7f) < PATH_MAX && (byte & 0x80))
		dropped = (dropped + 1) << 7;
	if (dropped > buffer_length(path))
		return false;
	buffer_truncate(path, buffer_length(path) - dropped);
	return true;
}

static bool take_entries(struct span *rest, uint64_t version, size_t hash_bytes,
			 struct strings *paths)
{
	auto_buffer struct buffer path = { 0 };
	struct span skipped, name;
	uint64_t count, flags, more;

	if (!take_number(rest, 4, &count))
		return false;
	for (size_t total = 0; count-- > 0; total += buffer_length(&path)) {
		size_t before = rest->length;

		if (version < 4)
			buffer_truncate(&path, 0);
		if (total > INDEX_MAX || !span_take(rest, STAT_BYTES + hash_bytes, &skipped) ||
		    !take_number(rest, 2, &flags) ||
		    ((flags & EXTENDED) && !take_number(rest, 2, &more)) ||
		    (version == 4 && !take_kept(rest, &path)) ||
		    !span_split(*rest, '\0', &name, rest))
			return false;
		buffer_add_span(&path, name);
		if (smaller(buffer_length(&path), LENGTH_MASK) != (flags & LENGTH_MASK))
			return false;
		*rest = span_after(*rest, version < 4 ? (rest->length - before) % 8 : 0);
		strings_add(paths, buffer_text(&path));
	}
	return true;
}

/* An extension is optional if its name starts with a capital. Any other must be understood. */
static bool read_extensions(struct span rest, size_t hash_bytes, struct index *index)
{
	struct span name, body;
	uint64_t size;

	while (rest.length > hash_bytes) {
		if (!span_take(&rest, 4, &name) || !take_number(&rest, 4, &size) ||
		    !span_take(&rest, size, &body))
			return false;
		if (span_is(name, "link") && span_take(&body, hash_bytes, &index->shared))
			index->deleted = body;
		else if (!span_is(name, "sdir") && (name.data[0] < 'A' || name.data[0] > 'Z'))
			return false;
	}
	return rest.length == hash_bytes;
}

/* The file does not say whether its hashes are SHA-1 or SHA-256, but only one of them fits. */
static bool parse(struct index *index)
{
	static const size_t hash_sizes[] = { SHA1_BYTES, SHA256_BYTES };

	for (size_t i = 0; i < COUNT(hash_sizes); i++) {
		struct span rest = buffer_span(&index->file), signature;
		uint64_t version;

		if (span_take(&rest, 4, &signature) && span_is(signature, "DIRC") &&
		    take_number(&rest, 4, &version) && version >= 2 && version <= 4 &&
		    take_entries(&rest, version, hash_sizes[i], &index->paths) &&
		    read_extensions(rest, hash_sizes[i], index))
			return true;
		strings_free(&index->paths);
		index->shared = index->deleted = (struct span){ 0 };
	}
	return false;
}

static int load(int repository, const char *name, struct index *index, struct error *err)
{
	auto_fd int fd = open_beneath(repository, name, OPEN_UNTRUSTED);

	if (fd < 0 || fd_read_all(fd, INDEX_MAX, &index->file) < 0)
		return fail(err, errno, "cannot read git's '%s'", name);
	return parse(index) ?
		       0 :
		       fail(err, ERR_INVALID, "git's '%s' is damaged, or of a newer format", name);
}

static void index_free(struct index *index)
{
	buffer_free(&index->file);
	strings_free(&index->paths);
}

/* Empties the paths whose bits are set in `word`, from *next on. */
static void drop_marked(struct strings *paths, size_t *next, uint64_t word)
{
	for (int bit = 0; bit < WORD_BITS && *next < paths->count; bit++, ++*next)
		if (word >> bit & 1)
			paths->items[*next][0] = '\0';
}

/*
 * The bitmap is in EWAH form. A marker word holds, from its lowest bit: a bit to repeat, for how
 * many words (32 bits), and how many literal words follow (31 bits).
 */
static bool drop_deleted(struct strings *paths, struct span bitmap)
{
	uint64_t bits, count, marker, word;
	struct span words;

	if (bitmap.length == 0)
		return true;
	if (!take_number(&bitmap, 4, &bits) || !take_number(&bitmap, 4, &count) ||
	    !span_take(&bitmap, count * sizeof(word), &words))
		return false;
	for (size_t next = 0; take_number(&words, sizeof(word), &marker);) {
		for (uint32_t run = (uint32_t)(marker >> 1); run > 0 && next < paths->count; run--)
			drop_marked(paths, &next, marker & 1 ? UINT64_MAX : 0);
		for (uint64_t literals = marker >> 33; literals > 0; literals--) {
			if (!take_number(&words, sizeof(word), &word))
				return false;
			drop_marked(paths, &next, word);
		}
	}
	return true;
}

static int load_shared(int repository, const struct index *split, struct index *shared,
		       struct error *err)
{
	auto_buffer struct buffer name = { 0 };
	bool is_named = false;

	buffer_add_text(&name, "sharedindex.");
	for (size_t i = 0; i < split->shared.length; i++) {
		buffer_printf(&name, "%02x", (unsigned char)split->shared.data[i]);
		is_named |= split->shared.data[i] != 0;
	}
	if (!is_named)
		return 0;
	if (load(repository, buffer_text(&name), shared, err) < 0)
		return -1;
	return drop_deleted(&shared->paths, split->deleted) ?
		       0 :
		       fail(err, ERR_INVALID, "git's 'index' is damaged");
}

static void move_paths(struct strings *to, struct strings *from)
{
	for (size_t i = 0; i < from->count; i++)
		if (*from->items[i])
			strings_adopt(to, take_pointer(&from->items[i]));
}

int gitindex_read(int repository, struct strings *paths, struct error *err)
{
	cleanup_with(index_free) struct index index = { 0 }, shared = { 0 };

	if (load(repository, "index", &index, err) < 0)
		return err->code == ENOENT ? 0 : -1;
	if (load_shared(repository, &index, &shared, err) < 0)
		return -1;
	move_paths(paths, &index.paths);
	move_paths(paths, &shared.paths);
	strings_sort(paths);
	return 0;
}
