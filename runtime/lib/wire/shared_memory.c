#include "runtime/lib/wire/shared_memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"

int shared_create(size_t size)
{
	auto_fd int fd = memfd_create("cordon", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (fd < 0 || ftruncate(fd, (off_t)size) < 0 ||
	    fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) < 0)
		return -1;
	return take_fd(&fd);
}

void *shared_map(int fd, size_t size)
{
	struct stat status;

	if (fstat(fd, &status) < 0 || (size_t)status.st_size != size)
		return NULL;

	void *shared = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	return shared == MAP_FAILED ? NULL : shared;
}
