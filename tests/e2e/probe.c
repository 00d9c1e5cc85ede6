/*
 * The workload of test_matrix.py: it makes the system calls that the test asks for, and judges
 * nothing. It is linked statically, so it also runs in an image that has no programs.
 *
 * Not every front end passes standard input on, so the probe makes two pipes, which probe.py opens
 * from the host through /proc. A request is a verb and two arguments, each ended by a NUL. A reply
 * is a line "RESULT LENGTH" and then LENGTH bytes, where a negative RESULT is an errno.
 */
#include <arpa/inet.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

enum { REQUESTS = 100, REPLIES = 101 }; /* as in probe.py */
enum { CALL_ARGUMENTS = 6, LANDLOCK_DOMAINS_MAX = 16 };

static char data[1 << 18];
static size_t data_length;

static long close_after(int fd, long result)
{
	int error = errno;

	close(fd);
	errno = error;
	return result;
}

static long do_stat(const char *path, const char *unused)
{
	return lstat(path, &(struct stat){ 0 });
}

static long do_chmod(const char *path, const char *mode)
{
	return chmod(path, (mode_t)strtol(mode, NULL, 8));
}

static long do_touch(const char *path, const char *unused)
{
	return utimensat(AT_FDCWD, path, NULL, 0);
}

static long do_setxattr(const char *path, const char *unused)
{
	return setxattr(path, "user.probe", "x", 1, 0);
}

static long do_listxattr(const char *path, const char *unused)
{
	return listxattr(path, NULL, 0);
}

static long do_readlink(const char *path, const char *unused)
{
	ssize_t length = readlink(path, data, sizeof(data));

	data_length = length < 0 ? 0 : (size_t)length;
	return length;
}

static long do_read(const char *path, const char *unused)
{
	int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
	ssize_t length;

	if (fd < 0)
		return -1;
	while ((length = read(fd, data + data_length, sizeof(data) - data_length)) > 0)
		data_length += (size_t)length;
	return close_after(fd, length);
}

static long do_write(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_NONBLOCK | O_NOCTTY, 0644);

	return fd < 0 ? -1 : close_after(fd, write(fd, text, strlen(text)));
}

/* Each name is followed by a newline, and a folder's by a slash before that. */
static long do_list(const char *path, const char *unused)
{
	DIR *folder = opendir(path);

	if (!folder)
		return -1;
	for (const struct dirent *entry; (entry = readdir(folder));) {
		size_t room = sizeof(data) - data_length;

		if (room > sizeof(*entry))
			data_length +=
				(size_t)snprintf(data + data_length, room, "%s%s\n", entry->d_name,
						 entry->d_type == DT_DIR ? "/" : "");
	}
	return closedir(folder);
}

static long do_mkdir(const char *path, const char *unused)
{
	return mkdir(path, 0755);
}

static long do_mkfifo(const char *path, const char *unused)
{
	return mkfifo(path, 0644);
}

static long do_symlink(const char *path, const char *target)
{
	return symlink(target, path);
}

static long do_rename(const char *from, const char *to)
{
	return rename(from, to);
}

union address {
	struct sockaddr any;
	struct sockaddr_un local;
	struct sockaddr_in internet;
};

/* With a port, `name` is an IPv4 address. Without, it is a path, or after '@' an abstract name. */
static socklen_t parse_address(const char *name, const char *port, union address *address)
{
	if (*port) {
		address->internet.sin_family = AF_INET;
		address->internet.sin_port = htons((uint16_t)strtol(port, NULL, 10));
		address->internet.sin_addr.s_addr = inet_addr(name);
		return sizeof(address->internet);
	}
	address->local.sun_family = AF_UNIX;
	snprintf(address->local.sun_path, sizeof(address->local.sun_path), "%s", name);
	if (*name == '@')
		address->local.sun_path[0] = '\0';
	return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + strlen(name));
}

/* These three return the socket, which stays open for the test to borrow. */
static long connect_as(int type, const char *name, const char *port)
{
	union address address = { .local = { 0 } };
	socklen_t length = parse_address(name, port, &address);
	int fd = socket(address.any.sa_family, type, 0);

	return fd >= 0 && connect(fd, &address.any, length) < 0 ? close_after(fd, -1) : fd;
}

static long do_connect(const char *name, const char *port)
{
	return connect_as(SOCK_STREAM, name, port);
}

static long do_connect_udp(const char *name, const char *port)
{
	return connect_as(SOCK_DGRAM, name, port);
}

static long do_listen(const char *name, const char *port)
{
	union address address = { .local = { 0 } };
	socklen_t length = parse_address(name, port, &address);
	int fd = socket(address.any.sa_family, SOCK_STREAM, 0);

	if (fd >= 0 && (bind(fd, &address.any, length) < 0 || listen(fd, 8) < 0))
		return close_after(fd, -1);
	return fd;
}

static const struct {
	const char *name;
	long number;
} calls[] = {
	{ "bpf", SYS_bpf },
	{ "clone3", SYS_clone3 },
	{ "fsopen", SYS_fsopen },
	{ "getpid", SYS_getpid },
	{ "io_uring_setup", SYS_io_uring_setup },
	{ "keyctl", SYS_keyctl },
	{ "mount", SYS_mount },
	{ "openat2", SYS_openat2 },
	{ "process_vm_readv", SYS_process_vm_readv },
	{ "setns", SYS_setns },
	{ "setpriority", SYS_setpriority },
	{ "socket", SYS_socket },
	{ "unshare", SYS_unshare },
	{ "x32_getpid", 0x40000000 | SYS_getpid },
};

/* A child's exit status, or 128 and the signal that ended it. */
static long status_of(pid_t child)
{
	int status;

	if (child < 0 || waitpid(child, &status, 0) < 0)
		return -1;
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

/* Returns the call's errno, or 0. A child makes it, because it may change or kill the caller. */
static long do_call(const char *name, const char *numbers)
{
	long words[CALL_ARGUMENTS];
	char *rest = (char *)numbers;

	for (int i = 0; i < CALL_ARGUMENTS; i++)
		words[i] = strtol(rest, &rest, 10);
	for (size_t i = 0; i < sizeof(calls) / sizeof(*calls); i++) {
		if (strcmp(calls[i].name, name) != 0)
			continue;

		pid_t child = fork();
		if (child != 0)
			return status_of(child);

		long result = syscall(calls[i].number, words[0], words[1], words[2], words[3],
				      words[4], words[5]);
		_exit(result < 0 ? errno : 0);
	}
	abort();
}

/* How many more Landlock domains a process can enter, which shows whether it is in one. */
static long do_stack_landlock(const char *unused, const char *also_unused)
{
	pid_t child = fork();
	int added = 0;

	if (child != 0)
		return status_of(child);

	long ruleset = syscall(SYS_landlock_create_ruleset, &(uint64_t){ 1 }, sizeof(uint64_t), 0);
	while (added < LANDLOCK_DOMAINS_MAX && syscall(SYS_landlock_restrict_self, ruleset, 0) == 0)
		added++;
	_exit(added);
}

static const struct {
	const char *name;
	long (*run)(const char *, const char *);
} verbs[] = {
	{ "call", do_call },           { "chmod", do_chmod },
	{ "connect", do_connect },     { "connect_udp", do_connect_udp },
	{ "list", do_list },           { "listen", do_listen },
	{ "listxattr", do_listxattr }, { "mkdir", do_mkdir },
	{ "mkfifo", do_mkfifo },       { "read", do_read },
	{ "readlink", do_readlink },   { "rename", do_rename },
	{ "setxattr", do_setxattr },   { "stack_landlock", do_stack_landlock },
	{ "stat", do_stat },           { "symlink", do_symlink },
	{ "touch", do_touch },         { "write", do_write },
};

static long perform(char *const words[3])
{
	data_length = 0;
	for (size_t i = 0; i < sizeof(verbs) / sizeof(*verbs); i++)
		if (strcmp(verbs[i].name, words[0]) == 0) {
			long result = verbs[i].run(words[1], words[2]);

			return result < 0 ? -errno : result;
		}
	abort();
}

/* One end goes to `fd`, and the other to `fd` + 2, where it keeps the pipe open. */
static FILE *make_pipe(int fd, int end, const char *mode)
{
	int ends[2];

	if (pipe(ends) < 0 || dup2(ends[!end], fd + 2) < 0 || dup2(ends[end], fd) < 0)
		abort();
	close(ends[0]);
	close(ends[1]);
	return fdopen(fd, mode);
}

int main(void)
{
	FILE *requests = make_pipe(REQUESTS, 0, "r"), *replies = make_pipe(REPLIES, 1, "w");
	char *words[3] = { 0 };
	size_t sizes[3] = { 0 };

	for (;;) {
		for (int i = 0; i < 3; i++)
			if (getdelim(&words[i], &sizes[i], '\0', requests) < 0)
				return 1;

		long result = perform(words);
		fprintf(replies, "%ld %zu\n", result, data_length);
		fwrite(data, 1, data_length, replies);
		fflush(replies);
	}
}
