/* What cordon-verdict may ask of the kernel: memory, and writing to the descriptors that it has. */
#include <fcntl.h>

#include "runtime/lib/isolate/filters/filters.h"

/* clang-format off */
const struct filter_rule verdict_rules[] = {
	{ "write lseek close fstat sendmsg brk mmap munmap mremap mprotect madvise futex clock_gettime "
	  "restart_syscall exit exit_group getpid gettid getrandom sysinfo rt_sigprocmask "
	  "rt_sigreturn sigaltstack", ALLOW },
	{ "fcntl", ALLOW, { INT_IS(1, F_GETFL) } },
	{ 0 },
};
/* clang-format on */
