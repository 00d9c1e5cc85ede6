#include "runtime/frontends/serve/watched_file.h"

#include <errno.h>
#include <fcntl.h>

#include "runtime/lib/base/fd.h"

enum { FILE_BYTES_MAX = 1 << 20 };

bool watched_file_has_changed(struct watched_file *file)
{
	struct stat now = { 0 };

	stat(file->path, &now);
	if (file->was_read && S_ISFIFO(now.st_mode)) /* opening it again would wait */
		return false;
	if (file->was_read && now.st_ino == file->seen.st_ino &&
	    now.st_size == file->seen.st_size && now.st_ctim.tv_sec == file->seen.st_ctim.tv_sec &&
	    now.st_ctim.tv_nsec == file->seen.st_ctim.tv_nsec)
		return false;
	file->seen = now;
	file->was_read = true;
	return true;
}

int watched_file_read(struct watched_file *file, struct buffer *text, struct error *err)
{
	if (!watched_file_has_changed(file))
		return 0;

	int cause = file_read(AT_FDCWD, file->path, FILE_BYTES_MAX, text) < 0 && errno != ENOENT ?
			    errno :
			    0;
	file->was_read = !is_shortage(cause);
	return cause ? fail(err, cause, "cannot read '%s'", file->path) : 1;
}
