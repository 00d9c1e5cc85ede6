/* What the tracer may ask of the kernel: looking at paths and at processes, and answering calls. */
#include <linux/seccomp.h>
#include <sys/ioctl.h>

#include "runtime/lib/isolate/filters/filters.h"

/* clang-format off */
const struct filter_rule tracer_rules[] = {
	{ "openat2 read write close fstat newfstatat statx statfs faccessat2 readlink readlinkat "
	  "process_vm_readv pidfd_open pidfd_getfd getsockopt brk mmap munmap mremap madvise futex "
	  "clock_gettime restart_syscall exit exit_group getpid gettid getrandom rt_sigreturn", ALLOW },
	{ "openat", ALLOW, { NO_BITS(2, WRITING) } },
	{ "ioctl", ALLOW, { INT_IS(1, SECCOMP_IOCTL_NOTIF_RECV) } },
	{ "ioctl", ALLOW, { INT_IS(1, SECCOMP_IOCTL_NOTIF_SEND) } },
	{ "ioctl", ALLOW, { INT_IS(1, TCGETS) } },
	{ 0 },
};
/* clang-format on */
