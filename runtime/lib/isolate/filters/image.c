/*
 * What cordon-image may ask of the kernel: to read and make files, where Landlock lets it, and to
 * answer on the socket that it has. It cannot make a socket, start a program or signal one, nor
 * change an owner, an extended attribute or, by name, a mode, none of which Landlock would stop.
 */
#include <sys/stat.h>

#include "runtime/lib/isolate/filters/filters.h"

/* clang-format off */
const struct filter_rule image_rules[] = {
	{ "read write pread64 pwrite64 lseek close fcntl fstat newfstatat statx fstatfs faccessat "
	  "faccessat2 readlinkat getdents64 openat openat2 mkdirat symlinkat linkat unlinkat "
	  "renameat renameat2 utimensat ftruncate sendmsg memfd_create brk mmap munmap mremap "
	  "mprotect madvise futex clock_gettime gettimeofday restart_syscall exit exit_group "
	  "fgetxattr getpid gettid getrandom sysinfo rt_sigprocmask rt_sigreturn sigaltstack", ALLOW },
	{ "fchmod", ALLOW, { NO_BITS(1, SET_ID) } },
	{ "mknodat", ALLOW, { BITS(2, S_IFMT | SET_ID, S_IFIFO) } },
	{ 0 },
};
/* clang-format on */
