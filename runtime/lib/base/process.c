#include "runtime/lib/base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <malloc.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/path.h"

int process_explain(struct error *err)
{
	if (err->code != EAGAIN)
		return -1;
	return fail_advising(err,
			     "the host's limits are 'ulimit -u', your cgroup's pids.max "
			     "(TasksMax), and the sysctls kernel.pid_max and kernel.threads-max");
}

int helper_folder(char **ret_folder, struct error *err)
{
	char self[PATH_MAX];
	ssize_t length = readlink("/proc/self/exe", self, sizeof(self) - 1);

	if (length < 0)
		return fail(err, errno, "cannot find Cordon's helpers without /proc/self/exe");
	self[length] = '\0';

	bool is_helper =
		span_find(span_of(self), span_of("/libexec/cordon/cordon-")) < (size_t)length;
	*ret_folder = path_clean(self, is_helper ? ".." : "../../libexec/cordon");
	return 0;
}

static int spawn(const char *path, int socket, pid_t *ret_pid)
{
	static char *const no_environment[] = { NULL };
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t all, none;
	int code = ENOMEM;

	sigfillset(&all);
	sigemptyset(&none);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigdefault(&attributes, &all);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF |
						      POSIX_SPAWN_SETSIGMASK);
	posix_spawn_file_actions_init(&actions);
	if (posix_spawn_file_actions_adddup2(&actions, socket, HELPER_SOCKET) == 0 &&
	    posix_spawn_file_actions_addclosefrom_np(&actions, HELPER_SOCKET + 1) == 0 &&
	    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDWR, 0) == 0 &&
	    posix_spawn_file_actions_adddup2(&actions, STDIN_FILENO, STDOUT_FILENO) == 0 &&
	    posix_spawn_file_actions_adddup2(&actions, STDIN_FILENO, STDERR_FILENO) == 0)
		code = posix_spawn(ret_pid, path, &actions, &attributes,
				   (char *[]){ (char *)path, NULL }, no_environment);
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return code;
}

int helper_spawn(const char *name, int *ret_socket, pid_t *ret_pid, struct error *err)
{
	auto_fd int ours = -1, theirs = -1;
	auto_free char *folder = NULL;

	if (helper_folder(&folder, err) < 0 || message_socket_pair(&ours, &theirs, err) < 0)
		return -1;

	auto_free char *path = path_clean(folder, name);
	int code = spawn(path, theirs, ret_pid);
	if (code != 0) {
		error_set(err, code, "cannot start %s", path);
		return code == ENOENT ?
			       fail_advising(err, "install Cordon whole, with 'make install'") :
			       process_explain(err);
	}
	*ret_socket = take_fd(&ours);
	return 0;
}

int helper_ask(const char *name, const struct message *request, struct message *reply,
	       struct error *err)
{
	int socket;
	pid_t pid;

	if (helper_spawn(name, &socket, &pid, err) < 0)
		return -1;

	int unsent = message_send(socket, request) < 0 ? errno : 0;
	if (unsent == 0)
		message_receive(socket, reply);
	close(socket);
	TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
	return unsent == 0 || unsent == EPIPE ? 0 : fail(err, unsent, "cannot send to %s", name);
}

void helper_check_started(void)
{
	if (fcntl(HELPER_SOCKET, F_GETFD) < 0) {
		fputs("This program is started by cordon; run 'cordon --help'.\n", stderr);
		exit(2);
	}
}

static int unmap_code(struct dl_phdr_info *object, size_t size, void *unused)
{
	uintptr_t page = (uintptr_t)getpagesize();

	for (size_t i = 0; i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
		uintptr_t start = (object->dlpi_addr + segment->p_vaddr + page - 1) & -page;
		uintptr_t end = (object->dlpi_addr + segment->p_vaddr + segment->p_memsz) & -page;

		if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W) && start < end)
			syscall(SYS_madvise, start, end - start, MADV_DONTNEED);
	}
	return 0;
}

void process_trim(void)
{
	malloc_trim(0);
	dl_iterate_phdr(unmap_code, NULL);
}

int process_open(pid_t pid, unsigned flags)
{
	return (int)syscall(SYS_pidfd_open, pid, flags);
}

int process_signal(int pidfd, int signal)
{
	return (int)syscall(SYS_pidfd_send_signal, pidfd, signal, NULL, 0);
}

int process_copy_fd(int pidfd, int fd)
{
	return (int)syscall(SYS_pidfd_getfd, pidfd, fd, 0);
}

bool process_read_memory(pid_t thread, uintptr_t pointer, void *into, size_t length)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): it is an address in another process */
	struct iovec local = { into, length }, remote = { (void *)pointer, length };

	return process_vm_readv(thread, &local, 1, &remote, 1, 0) == (ssize_t)length;
}

int process_exit_code(int status)
{
	return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

pid_t process_next(DIR *proc)
{
	uint64_t pid;

	for (const struct dirent *entry; (entry = dir_next(proc));)
		if (span_to_number(span_of(entry->d_name), INT32_MAX, &pid))
			return (pid_t)pid;
	return 0;
}

int process_read(int proc, pid_t pid, const char *file, struct buffer *into)
{
	char path[64];

	snprintf(path, sizeof(path), "%d/%s", pid, file);
	buffer_truncate(into, 0);
	return file_read(proc, path, 64 * 1024, into);
}

struct span process_status_word(struct span status, const char *name)
{
	for (struct span line, key, value; span_next(&status, "\n", &line);)
		if (span_split(line, ':', &key, &value) && span_is(key, name) &&
		    span_next(&value, " \t", &key))
			return key;
	return span_of("");
}

uint64_t process_status_number(struct span status, const char *name)
{
	uint64_t number = 0;

	span_to_number(process_status_word(status, name), UINT64_MAX, &number);
	return number;
}
