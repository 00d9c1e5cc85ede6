/*
 * faults ORDER COMMAND...: runs a command of Cordon's, and strikes one of its processes at one
 * step. ORDER is a file that faults.py rewrites between commands. A keeper outlasts its command, so
 * the tracer stays behind with it. The tracer is an ancestor of all that it traces, as Yama asks.
 */
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

enum role { CLIENT, TRUST, KEEPER, EGRESS, INIT, INNER, OTHER };
enum fault { KILL = 1, NO_SPACE = 2, NO_DESCRIPTOR = 4, NO_MEMORY = 8 };
enum { FAULTS = 4, FAILED = 99, TRACEES_MAX = 64 };

/* malloc tries mmap, brk and mmap again, so this many failures make one allocation fail. */
enum { TRIES_OF_MALLOC = 3 };

static volatile struct order {
	int32_t victim;
	int32_t faults; /* whose steps are counted: one kind, or any if `step` is 0 */
	int32_t step;   /* from 1 */
	int32_t steps_seen[FAULTS];
	char call[32]; /* the one that was struck */
} * order;

/* clang-format off */
#define CALL(name, faults) { SYS_##name, #name, faults }
static const struct call {
	uint64_t number;
	const char *name;
	int faults;
} calls[] = {
	CALL(write, KILL | NO_SPACE), CALL(writev, KILL | NO_SPACE), CALL(pwrite64, KILL | NO_SPACE),
	CALL(mkdirat, KILL | NO_SPACE), CALL(renameat2, KILL | NO_SPACE), CALL(linkat, KILL | NO_SPACE),
	CALL(symlinkat, KILL | NO_SPACE), CALL(mknodat, KILL | NO_SPACE), CALL(bind, KILL | NO_SPACE),
	CALL(ftruncate, KILL | NO_SPACE), CALL(copy_file_range, KILL | NO_SPACE),
	CALL(fsetxattr, KILL | NO_SPACE), CALL(fsync, KILL | NO_SPACE), CALL(fdatasync, KILL | NO_SPACE),

	CALL(openat, NO_DESCRIPTOR), CALL(openat2, NO_DESCRIPTOR), CALL(socket, NO_DESCRIPTOR),
	CALL(socketpair, NO_DESCRIPTOR), CALL(pipe2, NO_DESCRIPTOR), CALL(dup, NO_DESCRIPTOR),
	CALL(memfd_create, NO_DESCRIPTOR), CALL(epoll_create1, NO_DESCRIPTOR),
	CALL(eventfd2, NO_DESCRIPTOR), CALL(signalfd4, NO_DESCRIPTOR), CALL(inotify_init1, NO_DESCRIPTOR),
	CALL(pidfd_open, NO_DESCRIPTOR), CALL(pidfd_getfd, NO_DESCRIPTOR), CALL(fsopen, NO_DESCRIPTOR),
	CALL(fsmount, NO_DESCRIPTOR), CALL(open_tree, NO_DESCRIPTOR), CALL(accept4, KILL | NO_DESCRIPTOR),
	CALL(landlock_create_ruleset, NO_DESCRIPTOR), CALL(fcntl, 0),

	CALL(mmap, NO_MEMORY), CALL(mremap, NO_MEMORY), CALL(brk, NO_MEMORY),
	CALL(clone, KILL | NO_MEMORY), CALL(clone3, KILL | NO_MEMORY),

	CALL(unlinkat, KILL), CALL(fchmod, KILL), CALL(fchmodat, KILL), CALL(fchown, KILL),
	CALL(fchownat, KILL), CALL(utimensat, KILL), CALL(flock, KILL), CALL(splice, KILL),
	CALL(sendmsg, KILL), CALL(sendto, KILL), CALL(recvmsg, KILL), CALL(connect, KILL),
	CALL(listen, KILL), CALL(shutdown, KILL), CALL(ioctl, KILL), CALL(execve, KILL), CALL(kill, KILL),
	CALL(pidfd_send_signal, KILL), CALL(wait4, KILL), CALL(exit_group, KILL), CALL(setsid, KILL),
	CALL(unshare, KILL), CALL(setresuid, KILL), CALL(capset, KILL), CALL(seccomp, KILL),
	CALL(mount, KILL), CALL(move_mount, KILL), CALL(mount_setattr, KILL), CALL(umount2, KILL),
	CALL(pivot_root, KILL), CALL(landlock_restrict_self, KILL),
#ifdef SYS_renameat
	CALL(renameat, KILL | NO_SPACE),
#endif
#ifdef SYS_mkdir /* newer architectures have only the calls that end in "at" */
	CALL(mkdir, KILL | NO_SPACE), CALL(rename, KILL | NO_SPACE), CALL(symlink, KILL | NO_SPACE),
	CALL(unlink, KILL), CALL(rmdir, KILL), CALL(chmod, KILL),
#endif
};
/* clang-format on */

static struct tracee {
	pid_t thread;
	enum role role;
	bool is_loading; /* the loader's and the sanitizers' calls are not Cordon's steps */
	bool is_failing;
	long result;    /* of the call that is failing */
	int tries_left; /* of the allocation that is failing */
} tracees[TRACEES_MAX];

static long must(long result, const char *what)
{
	if (result < 0) {
		perror(what);
		_exit(FAILED);
	}
	return result;
}

static long trace(int request, pid_t thread, uintptr_t address, uintptr_t data)
{
	return syscall(SYS_ptrace, request, thread, address, data);
}

static int count_namespaces(const char *status)
{
	int count = 0;

	for (const char *at = strstr(status, "\nNSpid:"); at && *++at != '\n';)
		count += *at == '\t';
	return count;
}

/* A child that has not executed anything yet has its parent's name, and outside plays its role. */
static enum role role_of(pid_t thread, bool has_executed)
{
	static const char *const names[] = { "Name:\tcordon\n", "Name:\tcordon-trust\n",
					     "Name:\tcordon-keeper\n", "Name:\tcordon-egress\n" };
	char path[64], status[4096] = "";

	snprintf(path, sizeof(path), "/proc/%d/status", thread);

	int file = open(path, O_RDONLY);
	ssize_t length = read(file, status, sizeof(status) - 1);
	close(file);
	if (length > 0 && count_namespaces(status) > 1)
		return has_executed ? OTHER : strstr(status, "\t1\nNSpid:") ? INIT : INNER;
	for (enum role role = CLIENT; role <= EGRESS; role++)
		if (strncmp(status, names[role], strlen(names[role])) == 0)
			return role;
	return OTHER;
}

static bool leads_to_victim(enum role role)
{
	enum role victim = (enum role)order->victim;

	return role == victim || role == CLIENT || (role == KEEPER && victim != CLIENT) ||
	       (role == INIT && victim == INNER);
}

static struct tracee *find(pid_t thread)
{
	for (size_t i = 0; i < TRACEES_MAX; i++)
		if (tracees[i].thread == thread)
			return &tracees[i];
	return NULL;
}

/* A process inside does not show its descriptors, and there only the standard ones are pipes. */
static bool is_file(pid_t thread, int fd)
{
	char path[64];
	struct stat status;

	snprintf(path, sizeof(path), "/proc/%d/fd/%d", thread, fd);
	return stat(path, &status) == 0 ? S_ISREG(status.st_mode) : fd > STDERR_FILENO;
}

static int faults_of(pid_t thread, const struct call *call, const uint64_t *arguments)
{
	switch (call->number) {
	case SYS_openat:
		return call->faults |
		       (arguments[2] & O_CREAT || (arguments[2] & O_TMPFILE) == O_TMPFILE ?
				KILL | NO_SPACE :
				0);
	case SYS_write:
	case SYS_writev:
		return is_file(thread, (int)arguments[0]) ? call->faults : KILL;
	case SYS_fcntl:
		return arguments[1] == F_DUPFD_CLOEXEC                             ? NO_DESCRIPTOR :
		       arguments[1] == F_OFD_SETLK || arguments[1] == F_OFD_SETLKW ? KILL :
										     0;
	case SYS_landlock_create_ruleset: /* else it asks for the version */
	case SYS_brk:                     /* else it asks where the heap ends */
		return arguments[0] ? call->faults : 0;
	default:
		return call->faults;
	}
}

/* At a call's entry, makes it one that does nothing and that every filter allows. */
static void cancel_call(pid_t thread)
{
#if defined(__x86_64__)
	trace(PTRACE_POKEUSER, thread, __builtin_offsetof(struct user, regs.orig_rax), SYS_getpid);
#elif defined(__aarch64__)
	trace(PTRACE_SETREGSET, thread, NT_ARM_SYSTEM_CALL,
	      (uintptr_t) & (struct iovec){ &(int){ SYS_getpid }, sizeof(int) });
#else
#error "Cordon runs on x86-64 and aarch64"
#endif
}

static void set_result(pid_t thread, long result)
{
	struct user_regs_struct registers;
	struct iovec all = { &registers, sizeof(registers) };

	trace(PTRACE_GETREGSET, thread, NT_PRSTATUS, (uintptr_t)&all);
#if defined(__x86_64__)
	registers.rax = (unsigned long)result;
#else
	registers.regs[0] = (unsigned long)result;
#endif
	trace(PTRACE_SETREGSET, thread, NT_PRSTATUS, (uintptr_t)&all);
}

static void strike(struct tracee *tracee, const struct call *call, int fault)
{
	snprintf((char *)order->call, sizeof(order->call), "%s", call->name);
	if (fault == KILL) {
		kill(tracee->thread, SIGKILL);
		return;
	}
	cancel_call(tracee->thread);
	tracee->is_failing = true;
	tracee->result = call->number == SYS_brk ? 0 :
			 fault == NO_MEMORY      ? -ENOMEM :
			 fault == NO_SPACE       ? -ENOSPC :
						   -EMFILE;
}

static void enter_call(struct tracee *tracee, uint64_t number, const uint64_t *arguments)
{
	const struct call *call = calls, *end = calls + sizeof(calls) / sizeof(*calls);

	/* Each of Cordon's programs begins by looking at a descriptor. */
	tracee->is_loading &= number != SYS_fcntl;
	while (call < end && call->number != number)
		call++;
	if (call == end || tracee->is_loading || (int)tracee->role != order->victim)
		return;

	int faults = faults_of(tracee->thread, call, arguments) & order->faults;
	bool is_due = faults == NO_MEMORY && order->step > 0 && tracee->tries_left > 0;

	tracee->tries_left -= is_due;
	for (int i = 0; i < FAULTS; i++) {
		if ((faults & 1 << i) &&
		    __atomic_add_fetch(&order->steps_seen[i], 1, __ATOMIC_SEQ_CST) == order->step) {
			tracee->tries_left = faults == NO_MEMORY && call->faults == NO_MEMORY ?
						     TRIES_OF_MALLOC - 1 :
						     0;
			is_due = true;
		}
	}
	if (is_due)
		strike(tracee, call, faults);
}

/* Returns whether to go on tracing: the leak checker has to trace its process itself. */
static bool stop_at_call(struct tracee *tracee)
{
	struct __ptrace_syscall_info call = { 0 };

	trace(PTRACE_GET_SYSCALL_INFO, tracee->thread, sizeof(call), (uintptr_t)&call);
	if (tracee->is_failing)
		set_result(tracee->thread, tracee->result);
	tracee->is_failing = false;
	if (call.op != PTRACE_SYSCALL_INFO_ENTRY)
		return true;
	if (call.entry.nr == SYS_clone && (call.entry.args[0] & CLONE_UNTRACED))
		return false;
	enter_call(tracee, call.entry.nr, (const uint64_t *)call.entry.args);
	return true;
}

static void handle_stop(pid_t thread, int status)
{
	struct tracee *tracee = find(thread);
	int signal = WSTOPSIG(status), event = status >> 16;
	bool is_call = signal == (SIGTRAP | 0x80), has_executed = event == PTRACE_EVENT_EXEC;

	if (!tracee || has_executed) {
		tracee = tracee ? tracee : find(0);
		must(tracee ? 0 : -1, "too many processes");
		*tracee = (struct tracee){ thread, role_of(thread, has_executed), has_executed };
	}
	if (!leads_to_victim(tracee->role) || (is_call && !stop_at_call(tracee))) {
		tracee->thread = 0;
		trace(PTRACE_DETACH, thread, 0, 0);
	} else if (event == PTRACE_EVENT_STOP && signal != SIGTRAP) {
		trace(PTRACE_LISTEN, thread, 0, 0);
	} else {
		trace(PTRACE_SYSCALL, thread, 0, is_call || event ? 0 : (uintptr_t)signal);
	}
}

static pid_t start_traced(char **argv)
{
	int gate[2];

	must(pipe2(gate, O_CLOEXEC), "pipe");

	pid_t child = (pid_t)must(fork(), "fork");
	if (child == 0) {
		close(gate[1]);
		must(read(gate[0], &(char){ 0 }, 1) - 1, "the tracer has gone");
		must(execvp(argv[0], argv), argv[0]);
	}
	must(trace(PTRACE_SEIZE, child, 0,
		   PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
			   PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC),
	     "ptrace");
	must(write(gate[1], "", 1), "write");
	return child;
}

/*
 * Until nothing is left to trace. The command's exit code goes to `report` as soon as it has one.
 */
static void follow(char **argv, int report)
{
	pid_t command = start_traced(argv);
	int status;

	close_range(STDIN_FILENO, STDERR_FILENO, 0);
	for (pid_t thread; (thread = waitpid(-1, &status, __WALL)) > 0;) {
		struct tracee *tracee = find(thread);

		if (WIFSTOPPED(status))
			handle_stop(thread, status);
		else if (tracee)
			tracee->thread = 0;
		if (thread == command && !WIFSTOPPED(status))
			must(write(report, &status, sizeof(status)), "write");
	}
}

int main(int argc, char **argv)
{
	int file = (int)must(argc > 2 ? open(argv[1], O_RDWR | O_CLOEXEC) : -1, "ORDER COMMAND...");
	int report[2], status;

	order = mmap(NULL, sizeof(*order), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
	must(order == MAP_FAILED ? -1 : pipe2(report, O_CLOEXEC), argv[1]);
	if (must(fork(), "fork") == 0) {
		follow(argv + 2, report[1]);
		_exit(0);
	}
	close(report[1]);
	must(read(report[0], &status, sizeof(status)) - 1, "the tracer has gone");
	if (WIFSIGNALED(status))
		raise(WTERMSIG(status));
	return WEXITSTATUS(status);
}
