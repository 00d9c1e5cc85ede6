#include "runtime/lib/files/atomic_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/random.h"

/* Random, because in a shared folder a workload could otherwise lie in wait at the name. */
static const char *choose_name(struct atomic_file *file)
{
	if (file->fixed) {
		snprintf(file->name, sizeof(file->name), "%s", file->fixed);
		unlinkat(file->folder, file->name, 0);
	} else {
		snprintf(file->name, sizeof(file->name), ".cordon-%016" PRIx64, random_number());
	}
	return file->name;
}

/* An unnamed file vanishes by itself even after SIGKILL, but not every filesystem has them. */
int atomic_file_open(struct atomic_file *file, int folder)
{
	file->folder = folder;
	file->fd = openat(folder, ".", O_WRONLY | O_TMPFILE | O_CLOEXEC, 0600);
	if (file->fd < 0 && (errno == EOPNOTSUPP || errno == EISDIR))
		file->fd = openat(folder, choose_name(file),
				  O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	return file->fd < 0 ? -1 : 0;
}

int atomic_file_link(struct atomic_file *file, int folder, const char *target)
{
	file->folder = folder;
	return symlinkat(target, folder, choose_name(file));
}

static int link_as(const struct atomic_file *file, const char *name)
{
	return linkat(AT_FDCWD, fd_path(file->fd).text, file->folder, name, AT_SYMLINK_FOLLOW);
}

int atomic_file_publish(struct atomic_file *file, const char *name)
{
	if (file->name[0] == '\0') {
		if (link_as(file, name) == 0)
			return 0;
		if (errno != EEXIST || link_as(file, choose_name(file)) < 0)
			return -1;
	}
	if (renameat(file->folder, file->name, file->folder, name) < 0)
		return -1;
	file->name[0] = '\0';
	return 0;
}

void atomic_file_discard(struct atomic_file *file)
{
	int saved = errno;

	if (file->name[0] != '\0')
		unlinkat(file->folder, file->name, 0);
	file->name[0] = '\0';
	close_fd(&file->fd);
	errno = saved;
}

int allowed_permissions(void)
{
	auto_buffer struct buffer status = { 0 };

	if (file_read(AT_FDCWD, "/proc/self/status", SIZE_MAX - 1, &status) < 0)
		return -1;

	const char *line = strstr(buffer_text(&status), "\nUmask:");
	errno = ENOSYS;
	return line ? (int)(~strtoul(line + strlen("\nUmask:"), NULL, 8) & ACCESSPERMS) : -1;
}
