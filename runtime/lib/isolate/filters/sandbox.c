/*
 * What a workload may ask of the kernel. Anything else fails with ENOSYS, which makes libraries
 * fall back: that covers io_uring, and clone3 and openat2, whose arguments a filter cannot read.
 * A call through another ABI kills the process.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/personality.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "runtime/lib/isolate/filters/filters.h"

enum {
	NAMESPACE_FLAGS = CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC |
			  CLONE_NEWUTS | CLONE_NEWCGROUP,
	UNNAMED = 020000000, /* the bit of O_TMPFILE that is the same on every architecture */
	RARE_TYPES = 0xc, /* of sockets: all but stream, datagram and raw have one of these bits */
	INIT = 1,
	IOPRIO_USER = 3,
};

/* clang-format off */
/* nosuid stops a set-id file from working inside, not from being left for the host to run. */
#define WITHOUT_SET_ID(calls, mode) \
	{ calls, ALLOW, { NO_BITS(mode, SET_ID) } }, \
	{ calls, REFUSE(EPERM), { HAS_BIT(mode, S_ISUID) } }, \
	{ calls, REFUSE(EPERM), { HAS_BIT(mode, S_ISGID) } }

/* Unless a file is being created, the mode may be any rubbish. */
#define OPENING(call, flags) \
	{ call, ALLOW, { NO_BITS(flags, O_CREAT | UNNAMED) } }, \
	{ call, ALLOW, { NO_BITS((flags) + 1, SET_ID) } }, \
	{ call, REFUSE(EPERM), { HAS_BIT(flags, O_CREAT), HAS_BIT((flags) + 1, S_ISUID) } }, \
	{ call, REFUSE(EPERM), { HAS_BIT(flags, O_CREAT), HAS_BIT((flags) + 1, S_ISGID) } }

/* Protocol 0 is the type's default, which for the rare types is SCTP or DCCP. */
#define INTERNET(family) \
	{ "socket", ALLOW, { INT_IS(0, family), INT_IS(2, 0), NO_BITS(1, RARE_TYPES) } }, \
	{ "socket", ALLOW, { INT_IS(0, family), INT_IS(2, IPPROTO_TCP) } }, \
	{ "socket", ALLOW, { INT_IS(0, family), INT_IS(2, IPPROTO_UDP) } }

const struct filter_rule sandbox_rules[] = {
	/* Descriptors and their contents */
	{ "read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2 lseek close "
	  "close_range dup dup2 dup3 fcntl flock ioctl pipe pipe2 sendfile splice tee vmsplice "
	  "copy_file_range fsync fdatasync sync syncfs sync_file_range fallocate fadvise64 "
	  "readahead ftruncate truncate memfd_create io_setup io_destroy io_submit io_cancel "
	  "io_getevents io_pgetevents", ALLOW },

	/* Names and attributes */
	{ "stat fstat lstat newfstatat statx statfs fstatfs access faccessat faccessat2 getdents "
	  "getdents64 getcwd chdir fchdir mkdir mkdirat rmdir rename renameat renameat2 link linkat "
	  "symlink symlinkat readlink readlinkat unlink unlinkat umask chown fchown lchown fchownat "
	  "utime utimes utimensat futimesat getxattr lgetxattr fgetxattr listxattr llistxattr "
	  "flistxattr setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr", ALLOW },

	/* Waiting, and time */
	{ "poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait "
	  "epoll_pwait2 eventfd eventfd2 signalfd signalfd4 timerfd_create timerfd_gettime "
	  "timerfd_settime inotify_init inotify_init1 inotify_add_watch inotify_rm_watch futex "
	  "futex_waitv pause nanosleep clock_nanosleep clock_gettime clock_getres gettimeofday time "
	  "times alarm getitimer setitimer timer_create timer_delete timer_gettime timer_settime "
	  "timer_getoverrun restart_syscall", ALLOW },

	/* Memory */
	{ "brk mmap munmap mremap mprotect madvise msync mincore mlock mlock2 munlock mlockall "
	  "munlockall membarrier pkey_alloc pkey_free pkey_mprotect get_mempolicy set_mempolicy "
	  "mbind", ALLOW },

	/* Processes, their ids and their signals */
	{ "fork vfork execve execveat exit exit_group wait4 waitid getpid getppid gettid getpgid "
	  "getpgrp setpgid getsid setsid set_tid_address set_robust_list get_robust_list rseq "
	  "arch_prctl prctl getrlimit setrlimit prlimit64 getrusage getpriority setpriority "
	  "ioprio_get ioprio_set sched_yield sched_getaffinity sched_setaffinity sched_getparam "
	  "sched_setparam sched_getscheduler sched_setscheduler sched_getattr sched_setattr "
	  "sched_get_priority_max sched_get_priority_min sched_rr_get_interval getcpu uname sysinfo "
	  "getrandom getuid geteuid getresuid getgid getegid getresgid getgroups setuid setreuid "
	  "setresuid setfsuid setgid setregid setresgid setfsgid setgroups capget capset kill tkill "
	  "tgkill pidfd_open pidfd_send_signal rt_sigaction rt_sigprocmask rt_sigreturn "
	  "rt_sigpending rt_sigsuspend rt_sigtimedwait rt_sigqueueinfo rt_tgsigqueueinfo "
	  "sigaltstack", ALLOW },
	{ "clone", ALLOW, { NO_BITS(0, NAMESPACE_FLAGS) } },
	{ "clone", REFUSE(EPERM), { HAS_BIT(0, CLONE_NEWUSER) } },
	{ "unshare", ALLOW, { NO_BITS(0, ~(uint64_t)(CLONE_FILES | CLONE_FS | CLONE_SYSVSEM)) } },
	{ "unshare", REFUSE(EPERM), { HAS_BIT(0, CLONE_NEWUSER) } },
	{ "personality", ALLOW, { NO_BITS(0, 0xffffffff & ~(unsigned)(ADDR_NO_RANDOMIZE | PER_LINUX32)) } },
	{ "personality", ALLOW, { INT_IS(0, 0xffffffff) } },

	/* A program may confine itself further. */
	{ "seccomp landlock_create_ruleset landlock_add_rule landlock_restrict_self", ALLOW },

	/* System V and POSIX IPC, which the IPC namespace keeps apart */
	{ "shmget shmat shmdt shmctl semget semop semtimedop semctl msgget msgsnd msgrcv msgctl "
	  "mq_open mq_unlink mq_timedsend mq_timedreceive mq_notify mq_getsetattr", ALLOW },

	/* Sockets. Other families, AF_VSOCK for one, pay no heed to the network namespace. */
	{ "socket socketpair", ALLOW, { INT_IS(0, AF_UNIX) } },
	INTERNET(AF_INET),
	INTERNET(AF_INET6),
	{ "socket", ALLOW, { INT_IS(0, AF_NETLINK), INT_IS(2, NETLINK_ROUTE) } },
	{ "socket", REFUSE(EPROTONOSUPPORT), { INT_IS(0, AF_NETLINK), INT_IS(2, NETLINK_AUDIT) } },
	{ "socket", REFUSE(EAFNOSUPPORT), { { 0, SCMP_CMP_GT, AF_NETLINK } } },
	{ "bind listen accept accept4 getsockname getpeername getsockopt setsockopt sendto sendmsg "
	  "sendmmsg recvfrom recvmsg recvmmsg shutdown", ALLOW },

	/* Where "not permitted" tells a person more than "not implemented" */
	{ "mount umount2 pivot_root chroot setns sethostname keyctl add_key request_key bpf "
	  "perf_event_open userfaultfd", REFUSE(EPERM) },
	{ 0 },
};

const struct filter_rule no_set_id_rules[] = {
	OPENING("open", 1),
	OPENING("openat", 2),
	WITHOUT_SET_ID("chmod fchmod creat mknod", 1),
	WITHOUT_SET_ID("fchmodat mknodat", 2),
	{ 0 },
};
const struct filter_rule set_id_rules[] = {
	{ "open openat chmod fchmod creat mknod fchmodat mknodat", ALLOW },
	{ 0 },
};

const struct filter_rule broker_rules[] = { { "connect", SCMP_ACT_NOTIFY }, { 0 } };
const struct filter_rule no_broker_rules[] = { { "connect", ALLOW }, { 0 } };

#define TRACING_CALLS "ptrace process_vm_readv process_vm_writev kcmp pidfd_getfd"
const struct filter_rule tracing_rules[] = { { TRACING_CALLS, ALLOW }, { 0 } };
const struct filter_rule no_tracing_rules[] = { { TRACING_CALLS, REFUSE(EPERM) }, { 0 } };

/*
 * Added for each command, and allows whatever it does not name. init shares the workload's uid, so
 * these calls could starve it without any capability. RLIMIT_LOCKS is the tag (see init/sweep.h).
 */
const struct filter_rule command_rules[] = {
	{ "prlimit64 sched_setaffinity sched_setparam sched_setscheduler sched_setattr",
	  REFUSE(EPERM), { INT_IS(0, INIT) } },
	{ "setpriority ioprio_set", REFUSE(EPERM), { INT_IS(1, INIT) } },
	{ "setpriority", REFUSE(EPERM), { INT_IS(0, PRIO_USER) } },
	{ "ioprio_set", REFUSE(EPERM), { INT_IS(0, IOPRIO_USER) } },
	{ "setrlimit", REFUSE(EPERM), { INT_IS(0, RLIMIT_LOCKS) } },
	{ "prlimit64", REFUSE(EPERM), { INT_IS(1, RLIMIT_LOCKS), { 2, SCMP_CMP_NE, 0 } } },
	{ 0 },
};

/* Failing with 0 is succeeding without doing anything. */
const struct filter_rule root_rules[] = {
	{ "chown fchown lchown fchownat setuid setreuid setresuid setgid setregid setresgid "
	  "setgroups", REFUSE(0) },
	{ 0 },
};

const struct filter_rule pinned_rules[] = { { "sched_setaffinity", REFUSE(EPERM) }, { 0 } };
/* clang-format on */
