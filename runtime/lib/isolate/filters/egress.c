/*
 * What egress may ask of the kernel: to move bytes, dial, and resolve names in threads. It cannot
 * start a program, signal one, write a file, or open a Unix socket, which could be the keeper's or
 * the user's session bus.
 */
#include <errno.h>
#include <linux/netlink.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "runtime/lib/isolate/filters/filters.h"

/* clang-format off */
const struct filter_rule egress_rules[] = {
	{ "read write readv writev pread64 lseek close dup fcntl pipe2 splice fstat stat newfstatat "
	  "statx access faccessat readlink readlinkat getdents64 poll ppoll epoll_ctl epoll_wait "
	  "epoll_pwait epoll_pwait2 futex clock_gettime clock_nanosleep gettimeofday time "
	  "restart_syscall brk mmap munmap mremap mprotect madvise exit exit_group getpid gettid "
	  "getuid geteuid getgid getegid getrandom uname sysinfo sched_yield sched_getaffinity "
	  "set_robust_list rseq rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack connect bind "
	  "getsockname getpeername getsockopt setsockopt sendto sendmsg sendmmsg recvfrom recvmsg "
	  "shutdown", ALLOW },
	{ "open", ALLOW, { NO_BITS(1, WRITING) } },
	{ "openat", ALLOW, { NO_BITS(2, WRITING) } },
	{ "ioctl", ALLOW, { INT_IS(1, FIONREAD) } },
	{ "ioctl", ALLOW, { INT_IS(1, SIOCATMARK) } },
	{ "clone", ALLOW, { HAS_BIT(0, CLONE_THREAD) } },
	{ "socket", ALLOW, { INT_IS(0, AF_INET) } },
	{ "socket", ALLOW, { INT_IS(0, AF_INET6) } },
	{ "socket", ALLOW, { INT_IS(0, AF_NETLINK), INT_IS(2, NETLINK_ROUTE) } },
	{ "socket", REFUSE(EACCES), { INT_IS(0, AF_UNIX) } },
	{ 0 },
};
/* clang-format on */
