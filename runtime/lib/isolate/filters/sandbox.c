/*
 * What a workload may ask of the kernel. Anything else fails with EPERM, as it does for any user
 * who lacks a privilege, unless a row gives the error of a kernel that was built without it. That
 * makes libraries fall back. A call through another ABI kills the process.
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
#include "runtime/lib/wire/layout.h"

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
	{ call, ALLOW, { NO_BITS((flags) + 1, SET_ID) } }

/* Protocol 0 is the type's default, which for the rare types is SCTP or DCCP. */
#define INTERNET(family, icmp) \
	{ "socket", ALLOW, { INT_IS(0, family), INT_IS(2, 0), NO_BITS(1, RARE_TYPES) } }, \
	{ "socket", ALLOW, { INT_IS(0, family), INT_IS(2, IPPROTO_TCP) } }, \
	{ "socket", ALLOW, { INT_IS(0, family), INT_IS(2, IPPROTO_UDP) } }, \
	{ "socket", ALLOW, { INT_IS(0, family), INT_IS(2, icmp) } }, \
	{ "socket", REFUSE(EPROTONOSUPPORT), { INT_IS(0, family), INT_IS(2, IPPROTO_SCTP) } }, \
	{ "socket", REFUSE(EPROTONOSUPPORT), { INT_IS(0, family), INT_IS(2, IPPROTO_UDPLITE) } }, \
	{ "socket", REFUSE(EPROTONOSUPPORT), { INT_IS(0, family), INT_IS(2, IPPROTO_MPTCP) } }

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
	  "symlink symlinkat readlink readlinkat unlink unlinkat umask name_to_handle_at "
	  "utime utimes utimensat futimesat getxattr lgetxattr fgetxattr listxattr llistxattr "
	  "flistxattr setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr", ALLOW },

	/* Waiting, and time */
	{ "poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait "
	  "epoll_pwait2 eventfd eventfd2 signalfd signalfd4 timerfd_create timerfd_gettime "
	  "timerfd_settime inotify_init inotify_init1 inotify_add_watch inotify_rm_watch futex "
	  "futex_waitv pause nanosleep clock_nanosleep clock_gettime clock_getres gettimeofday time "
	  "times alarm getitimer setitimer timer_create timer_delete timer_gettime timer_settime "
	  "timer_getoverrun restart_syscall adjtimex clock_adjtime", ALLOW },

	/* Memory */
	{ "brk mmap munmap mremap mprotect madvise msync mincore mlock mlock2 munlock mlockall "
	  "munlockall membarrier pkey_alloc pkey_free pkey_mprotect get_mempolicy set_mempolicy "
	  "mbind set_mempolicy_home_node remap_file_pages", ALLOW },

	/* Processes, their ids and their signals */
	{ "fork vfork execve execveat exit exit_group wait4 waitid getpid getppid gettid getpgid "
	  "getpgrp setpgid getsid setsid set_tid_address set_robust_list get_robust_list rseq "
	  "arch_prctl prctl getrlimit setrlimit prlimit64 getrusage getpriority setpriority "
	  "ioprio_get ioprio_set sched_yield sched_getaffinity sched_setaffinity sched_getparam "
	  "sched_setparam sched_getscheduler sched_setscheduler sched_getattr sched_setattr "
	  "sched_get_priority_max sched_get_priority_min sched_rr_get_interval getcpu uname sysinfo "
	  "getrandom getuid geteuid getresuid getgid getegid getresgid getgroups setfsuid "
	  "setfsgid setgroups capget capset kill tkill "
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
	INTERNET(AF_INET, IPPROTO_ICMP),
	INTERNET(AF_INET6, IPPROTO_ICMPV6),
	{ "socket", ALLOW, { INT_IS(0, AF_NETLINK), INT_IS(2, NETLINK_ROUTE) } },
	{ "socket", REFUSE(EPROTONOSUPPORT), { INT_IS(0, AF_NETLINK), { 2, SCMP_CMP_NE, NETLINK_ROUTE } } },
	{ "socket", REFUSE(EAFNOSUPPORT), { { 0, SCMP_CMP_GT, AF_PACKET } } },
	{ "bind listen accept accept4 getsockname getpeername getsockopt setsockopt sendto sendmsg "
	  "sendmmsg recvfrom recvmsg recvmmsg shutdown", ALLOW },

	/* These would fail so anyway. They are listed so that someone can hear of them. */
	{ "mount umount2 pivot_root chroot setns bpf", REFUSE(EPERM) },

	/* A filter cannot read clone3's arguments. The rest are optional parts of the kernel. */
	{ "clone3 io_uring_setup io_uring_enter io_uring_register memfd_secret modify_ldt "
	  "process_madvise process_mrelease move_pages migrate_pages uselib ustat sysfs", REFUSE(ENOSYS) },
	{ 0 },
};

/*
 * The kernel says EINVAL to an id that the namespace lacks, where programs expect EPERM. So only
 * the user's own id passes, and -1, which leaves one as it is.
 */
#define OWN(index) INT_IS(index, SANDBOX_ID)
#define SAME(index) INT_IS(index, 0xffffffff)
#define TWO_IDS(calls, at, ...) \
	{ calls, ALLOW, { OWN(at), OWN((at) + 1), __VA_ARGS__ } }, \
	{ calls, ALLOW, { OWN(at), SAME((at) + 1), __VA_ARGS__ } }, \
	{ calls, ALLOW, { SAME(at), OWN((at) + 1), __VA_ARGS__ } }, \
	{ calls, ALLOW, { SAME(at), SAME((at) + 1), __VA_ARGS__ } }

const struct filter_rule own_id_rules[] = {
	{ "setuid setgid", ALLOW, { OWN(0) } },
	TWO_IDS("setreuid setregid", 0),
	TWO_IDS("setresuid setresgid", 0, OWN(2)),
	TWO_IDS("setresuid setresgid", 0, SAME(2)),
	TWO_IDS("chown fchown lchown", 1),
	TWO_IDS("fchownat", 2),
	{ 0 },
};

#define ID_CALLS "chown fchown lchown fchownat setuid setreuid setresuid setgid setregid setresgid"
const struct filter_rule any_id_rules[] = { { ID_CALLS, ALLOW }, { 0 } };

/*
 * A filter cannot read openat2's mode. Writing to a file clears its set-user-id bit, but not a
 * set-group-id bit without execute permission, which an ACL could add afterwards.
 */
const struct filter_rule no_set_id_rules[] = {
	{ "openat2", REFUSE(ENOSYS) },
	OPENING("open", 1),
	OPENING("openat", 2),
	WITHOUT_SET_ID("chmod fchmod creat mknod", 1),
	WITHOUT_SET_ID("fchmodat mknodat", 2),
	{ 0 },
};
const struct filter_rule set_id_rules[] = {
	{ "open openat openat2 chmod fchmod creat mknod fchmodat mknodat", ALLOW },
	{ 0 },
};

/* An address of one of these lengths, of which `count` is a power of two that divides `first` */
#define LENGTHS(first, count) { BITS(2, 0xffffffff & ~((count) - 1U), first) }

/*
 * The broker hears of the sizes that programs give for IPv4, IPv6 and "any address", which few Unix
 * sockets have. A connection that it misses reaches nothing.
 */
const struct filter_rule broker_rules[] = {
	{ "connect", SCMP_ACT_NOTIFY, LENGTHS(sizeof(struct sockaddr_in), 1) },
	{ "connect", SCMP_ACT_NOTIFY, LENGTHS(24, 8) }, /* IPv6, with and without a scope */
	{ "connect", SCMP_ACT_NOTIFY, LENGTHS(112, 16) }, /* a union with sockaddr_un */
	{ "connect", SCMP_ACT_NOTIFY, LENGTHS(sizeof(struct sockaddr_storage), 1) },
	{ "connect", ALLOW, LENGTHS(0, 16) },
	{ "connect", ALLOW, LENGTHS(17, 1) },
	{ "connect", ALLOW, LENGTHS(18, 2) },
	{ "connect", ALLOW, LENGTHS(20, 4) },
	{ "connect", ALLOW, LENGTHS(32, 32) },
	{ "connect", ALLOW, LENGTHS(64, 32) },
	{ "connect", ALLOW, LENGTHS(96, 16) },
	{ 0 },
};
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
const struct filter_rule root_rules[] = { { ID_CALLS " setgroups", REFUSE(0) }, { 0 } };

const struct filter_rule pinned_rules[] = { { "sched_setaffinity", REFUSE(EPERM) }, { 0 } };
/* clang-format on */
