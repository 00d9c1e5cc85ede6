#include "runtime/lib/files/disk_budget.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/statvfs.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/text.h"

/* A filesystem that does not count blocks or inodes reports none, and need spare none. */
int disk_check_room(int folder, uint64_t coming, struct error *err)
{
	struct statvfs disk;

	if (fstatvfs(folder, &disk) < 0)
		return fail(err, errno, "cannot tell how full the disk is");

	uint64_t size = disk.f_blocks * disk.f_frsize, left = disk.f_bavail * disk.f_frsize;
	if (size > 0 && left < coming + smaller(size / SPARE_SHARE, SPARE_BYTES_MAX))
		error_set(err, ERR_LIMIT, "the disk is nearly full, with %s left",
			  size_text(left).text);
	else if (disk.f_favail < smaller(disk.f_files / SPARE_SHARE, SPARE_INODES_MAX))
		error_set(err, ERR_LIMIT, "the disk is nearly out of inodes");
	else
		return 0;
	err->code = ENOSPC;
	return fail_advising(err, "delete some images, or set CORDON_HOME to another disk");
}

int disk_fail_over_limit(uint64_t most, struct error *err)
{
	return fail(err, ERR_LIMIT,
		    "the image is larger than %s; allow more with 'cordon image add --max-size'",
		    size_text(most).text);
}

int disk_measure(int parent, const char *name, struct progress *total, struct error *err)
{
	auto_dir DIR *dir = dir_open(parent, name);
	struct stat status;

	if (!dir)
		return is_shortage(errno) ? fail(err, errno, "cannot measure the image") : 0;
	for (const struct dirent *entry; (entry = dir_next(dir));) {
		if (fstatat(dirfd(dir), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0)
			continue;
		if (!S_ISDIR(status.st_mode))
			total->files++;
		else if (disk_measure(dirfd(dir), entry->d_name, total, err) < 0)
			return -1;
		if (S_ISREG(status.st_mode) && status.st_nlink > 0)
			total->bytes +=
				smaller((size_t)status.st_size, (size_t)status.st_blocks * 512) /
				status.st_nlink;
	}
	return 0;
}
