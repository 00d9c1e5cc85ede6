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
static const char *choose_name(struct atomic_file *draft)
{
	if (draft->fixed) {
		snprintf(draft->name, sizeof(draft->name), "%s", draft->fixed);
		unlinkat(draft->folder, draft->name, 0);
	} else {
		snprintf(draft->name, sizeof(draft->name), ".cordon-%016" PRIx64, random_number());
	}
	return draft->name;
}

/* An unnamed file vanishes by itself even after SIGKILL, but not every filesystem has them. */
int atomic_file_open(struct atomic_file *draft, int folder)
{
	draft->folder = folder;
	draft->fd = openat(folder, ".", O_WRONLY | O_TMPFILE | O_CLOEXEC, 0600);
	if (draft->fd < 0 && (errno == EOPNOTSUPP || errno == EISDIR))
		draft->fd = openat(folder, choose_name(draft),
				   O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	return draft->fd < 0 ? -1 : 0;
}

int atomic_file_link(struct atomic_file *draft, int folder, const char *target)
{
	draft->folder = folder;
	return symlinkat(target, folder, choose_name(draft));
}

static int link_as(const struct atomic_file *draft, const char *name)
{
	return linkat(AT_FDCWD, fd_path(draft->fd).text, draft->folder, name, AT_SYMLINK_FOLLOW);
}

int atomic_file_publish(struct atomic_file *draft, const char *name)
{
	if (draft->name[0] == '\0') {
		if (link_as(draft, name) == 0)
			return 0;
		if (errno != EEXIST || link_as(draft, choose_name(draft)) < 0)
			return -1;
	}
	if (renameat(draft->folder, draft->name, draft->folder, name) < 0)
		return -1;
	draft->name[0] = '\0';
	return 0;
}

void atomic_file_discard(struct atomic_file *draft)
{
	int saved = errno;

	if (draft->name[0] != '\0')
		unlinkat(draft->folder, draft->name, 0);
	draft->name[0] = '\0';
	close_fd(&draft->fd);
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
