#include "runtime/lib/files/extent.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "runtime/lib/base/memory.h"

int extent_read(struct extent from, uint64_t at, void *into, size_t count)
{
	for (size_t done = 0; done < count;) {
		ssize_t got = pread(from.fd, (char *)into + done, count - done,
				    (off_t)(from.offset + at + done));

		if (got == 0)
			errno = ESTALE;
		if (got <= 0)
			return -1;
		done += (size_t)got;
	}
	return 0;
}

/* Returns how much it has copied, from `at`. */
static ssize_t copy_some(struct extent from, uint64_t at, size_t most, int to, uint64_t offset)
{
	static char piece[EXTENT_SMALL];
	off_t source = (off_t)(from.offset + at), target = (off_t)(offset + at);
	ssize_t copied = from.size > EXTENT_SMALL ?
				 copy_file_range(from.fd, &source, to, &target, most, 0) :
				 0;

	if (copied > 0)
		return copied;
	most = smaller(most, sizeof(piece));
	return extent_read(from, at, piece, most) < 0 ? -1 : pwrite(to, piece, most, target);
}

int extent_copy(struct extent from, int to, uint64_t offset)
{
	for (uint64_t at = 0, end = from.size; at < from.size; at = end) {
		if (from.size > EXTENT_SMALL) {
			off_t data = lseek(from.fd, (off_t)(from.offset + at), SEEK_DATA);
			bool none_left = data < 0 && errno == ENXIO;
			off_t hole = lseek(from.fd, data, SEEK_HOLE),
			      last = (off_t)(from.offset + from.size);

			if (data >= last || (none_left && lseek(from.fd, 0, SEEK_END) >= last))
				return ftruncate(to, (off_t)(offset + from.size));
			at = data < 0 ? at : (uint64_t)data - from.offset;
			end = hole <= data || data < 0 ?
				      from.size :
				      smaller((uint64_t)hole - from.offset, from.size);
		}
		for (ssize_t copied; at < end; at += (size_t)copied)
			if ((copied = copy_some(from, at, end - at, to, offset)) < 0)
				return -1;
	}
	return 0;
}

/* Where its next data is, from `at` on. */
static uint64_t next_data(struct extent in, uint64_t at)
{
	off_t data = lseek(in.fd, (off_t)(in.offset + at), SEEK_DATA);

	return data >= 0 ? (uint64_t)data - in.offset : errno == ENXIO ? in.size : at;
}

bool extent_equal(struct extent a, struct extent b)
{
	static char pieces[2][EXTENT_SMALL];

	for (uint64_t at = 0; a.size == b.size && at < a.size;) {
		size_t count = smaller(a.size - at, EXTENT_SMALL);

		if (extent_read(a, at, pieces[0], count) < 0 ||
		    extent_read(b, at, pieces[1], count) < 0 ||
		    memcmp(pieces[0], pieces[1], count) != 0)
			return false;
		at += count;
		at = at < a.size ? smaller(next_data(a, at), next_data(b, at)) : at;
	}
	return a.size == b.size;
}
