#include "runtime/confined/tracer/calls.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "policy/address.h"
#include "runtime/confined/tracer/outcome.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/base/process.h"
#include "runtime/lib/wire/sensitive_paths.h"

enum {
	LINKS_MAX = 40,
	DATAGRAM_MAX = 64 * 1024,
	ARGUMENTS_MAX = 1024,
	ARGUMENT_BYTES_MAX = 16 * 1024,
	UNNAMED = 020000000 /* of O_TMPFILE */
};

/* Which arguments make up a path, counted from 1. With no folder, it starts at the current one. */
struct path_arguments {
	uint8_t folder, path;
};

struct watched {
	int number;
	enum trace_type type;
	struct path_arguments first, second;
	uint8_t detail; /* the flags, mode, arguments or address */
	int flags;      /* if it takes none */
	const char *name;
};

/* clang-format off */
#define REFUSED(call) { SYS_##call, TRACE_SYSCALL, .name = #call }

static const struct watched table[] = {
	{ SYS_openat, TRACE_READ, { 1, 2 }, .detail = 3 },
	{ SYS_newfstatat, TRACE_STAT, { 1, 2 } },
	{ SYS_statx, TRACE_STAT, { 1, 2 } },
	{ SYS_faccessat, TRACE_STAT, { 1, 2 } },
	{ SYS_faccessat2, TRACE_STAT, { 1, 2 } },
	{ SYS_unlinkat, TRACE_DELETE, { 1, 2 } },
	{ SYS_mkdirat, TRACE_MKDIR, { 1, 2 } },
	{ SYS_mknodat, TRACE_CREATE, { 1, 2 } },
	{ SYS_renameat, TRACE_RENAME, { 1, 2 }, { 3, 4 } },
	{ SYS_renameat2, TRACE_RENAME, { 1, 2 }, { 3, 4 } },
	{ SYS_linkat, TRACE_LINK, { 1, 2 }, { 3, 4 } },
	{ SYS_symlinkat, TRACE_SYMLINK, { 0, 1 }, { 2, 3 } },
	{ SYS_truncate, TRACE_READ, { 0, 1 }, .flags = O_WRONLY },
	{ SYS_fchmod, TRACE_CHMOD, { 1, 0 }, .detail = 2 },
	{ SYS_fchmodat, TRACE_CHMOD, { 1, 2 }, .detail = 3 },
	{ SYS_fchown, TRACE_CHOWN, { 1, 0 } },
	{ SYS_fchownat, TRACE_CHOWN, { 1, 2 } },
	{ SYS_execve, TRACE_EXEC, { 0, 1 }, .detail = 2 },
	{ SYS_execveat, TRACE_EXEC, { 1, 2 }, .detail = 3 },
	{ SYS_exit_group, TRACE_EXIT },
	{ SYS_chdir, TRACE_LIST },
	{ SYS_fchdir, TRACE_LIST },
	{ SYS_connect, TRACE_ADDRESS, .detail = 2 },
	{ SYS_sendto, TRACE_ADDRESS, .detail = 5 },
#ifdef SYS_open
	{ SYS_open, TRACE_READ, { 0, 1 }, .detail = 2 },
	{ SYS_creat, TRACE_READ, { 0, 1 }, .flags = O_WRONLY | O_CREAT },
	{ SYS_stat, TRACE_STAT, { 0, 1 } },
	{ SYS_lstat, TRACE_STAT, { 0, 1 } },
	{ SYS_access, TRACE_STAT, { 0, 1 } },
	{ SYS_unlink, TRACE_DELETE, { 0, 1 } },
	{ SYS_rmdir, TRACE_DELETE, { 0, 1 } },
	{ SYS_mkdir, TRACE_MKDIR, { 0, 1 } },
	{ SYS_mknod, TRACE_CREATE, { 0, 1 } },
	{ SYS_rename, TRACE_RENAME, { 0, 1 }, { 0, 2 } },
	{ SYS_link, TRACE_LINK, { 0, 1 }, { 0, 2 } },
	{ SYS_symlink, TRACE_SYMLINK, { 0, 1 }, { 0, 2 } },
	{ SYS_chmod, TRACE_CHMOD, { 0, 1 }, .detail = 2 },
	{ SYS_chown, TRACE_CHOWN, { 0, 1 } },
	{ SYS_lchown, TRACE_CHOWN, { 0, 1 } },
#endif
	/* clone and unshare come here only for a new user namespace. */
	REFUSED(clone), REFUSED(unshare), REFUSED(setns), REFUSED(mount), REFUSED(umount2),
	REFUSED(pivot_root), REFUSED(chroot), REFUSED(bpf), REFUSED(ptrace), REFUSED(process_vm_writev),
};
/* clang-format on */

/* A call that a process is stopped in, and the event that is being made of it */
struct call {
	struct tracees *tracees;
	struct tracee *tracee;
	const struct seccomp_data *data;
	const struct watched *watched;
	struct trace_event *event;
};

#define RECORD(call, ...) EVIDENCE_ADD(&(call)->tracees->evidence, *(call)->event, __VA_ARGS__)

static const struct watched *find(const struct seccomp_data *data)
{
	for (const struct watched *watched = table; watched < table + COUNT(table); watched++)
		if (watched->number == data->nr)
			return watched;
	return NULL;
}

int calls_refusal(const struct seccomp_data *data)
{
	const struct watched *watched = find(data);

	if (!watched || watched->type == TRACE_SYSCALL)
		return EPERM;
	return watched->type == TRACE_CHMOD &&
			       (data->args[watched->detail - 1] & (S_ISUID | S_ISGID)) ?
		       EPERM :
		       0;
}

static uint64_t argument(const struct call *call, unsigned number)
{
	return number ? call->data->args[number - 1] : 0;
}

static int make_absolute(const struct call *call, struct path_arguments at, struct buffer *path)
{
	auto_buffer struct buffer whole = { 0 };

	if (*buffer_text(path) == '/')
		return 0;
	if (tracee_read_fd_path(call->tracees, call->tracee,
				at.folder ? (int)argument(call, at.folder) : AT_FDCWD, &whole) < 0)
		return -1;
	if (buffer_length(path) > 0)
		buffer_add_byte(&whole, '/');
	buffer_move(&whole, path);
	buffer_move(path, &whole);
	errno = ENOTDIR; /* as with a pipe, whose name is no path */
	return *buffer_text(path) == '/' ? 0 : -1;
}

static int read_name(const struct call *call, struct path_arguments at, struct buffer *path)
{
	return at.path ? tracee_read_text(call->tracee, argument(call, at.path), PATH_MAX, path) :
			 0;
}

static int read_path(const struct call *call, struct path_arguments at, struct buffer *path)
{
	return read_name(call, at, path) < 0 ? -1 : make_absolute(call, at, path);
}

/* The tracer cannot use the caller's /proc/self, so this works out where a path through it leads.
 */
static bool follow_own_link(const struct call *call, struct span path, struct buffer *real)
{
	struct span self, link, number = { 0 };
	uint64_t fd = 0;

	if (!span_starts(path, "/proc/"))
		return false;
	span_split(span_after(path, strlen("/proc/")), '/', &self, &path);
	span_split(path, '/', &link, &path);
	if (span_is(link, "fd"))
		span_split(path, '/', &number, &path);
	if (!span_is(self, "self") && !span_is(self, "thread-self"))
		return false;
	if (span_is(link, "cwd") ||
	    (span_is(link, "fd") && span_to_number(number, INT_MAX, &fd) && fd > STDERR_FILENO))
		tracee_read_fd_path(call->tracees, call->tracee,
				    span_is(link, "cwd") ? AT_FDCWD : (int)fd, real);
	if (*buffer_text(real) != '/' && !span_is(link, "root"))
		return false;
	buffer_printf(real, "%s%.*s", path.length > 0 || buffer_length(real) == 0 ? "/" : "",
		      SPAN_ARGS(path));
	return true;
}

static struct outcome predict(const struct call *call, enum trace_type type, struct buffer *path,
			      int flags)
{
	struct outcome outcome = outcome_of(type, buffer_text(path), flags);

	for (int hops = 0; hops < LINKS_MAX; hops++) {
		auto_buffer struct buffer real = { 0 };

		if (!follow_own_link(call, span_of(outcome.path), &real))
			break;
		free(outcome.path);
		outcome = outcome_of(type, buffer_text(&real), flags);
	}
	return outcome;
}

/* A hook reports by looking for HOOKS_FOLDER/@KIND/HOOK/TEXT, which is not there. */
static void record_hook(const struct call *call, struct span text)
{
	struct span kind, hook;

	if (!span_split(text, '/', &kind, &text) || !span_split(text, '/', &hook, &text))
		return;
	call->event->type = span_is(kind, "getenv") ? TRACE_GETENV :
			    span_is(kind, "import") ? TRACE_IMPORT :
						      TRACE_EVAL;
	RECORD(call, hook, text);
}

/* Programs stat far more than they open, so this is recorded only for a sensitive path. */
static int record_stat(const struct call *call)
{
	auto_buffer struct buffer path = { 0 };

	if (read_name(call, call->watched->first, &path) < 0)
		return -1;
	if (span_starts(buffer_span(&path), HOOKS_FOLDER "/@")) {
		record_hook(call, span_after(buffer_span(&path), strlen(HOOKS_FOLDER "/@")));
		return 0;
	}
	if (strstr(buffer_text(&path), "id:" DECOY_MARK)) {
		call->event->type = TRACE_EVAL;
		RECORD(call, span_of("kernel"), span_of(DECOY_ANSWER));
		return 0;
	}
	if (*buffer_text(&path) != '/' && *buffer_text(&path) != '.')
		return 0;
	if (make_absolute(call, call->watched->first, &path) < 0)
		return -1;

	auto_free char *clean = path_clean("/", buffer_text(&path));
	if (sensitive_path_find(PATH_CREDENTIAL, clean) || sensitive_path_find(PATH_PROBE, clean)) {
		struct outcome outcome = outcome_of(TRACE_STAT, clean, 0);

		call->event->error = (uint8_t)outcome.error;
		RECORD(call, span_of(clean));
		free(outcome.path);
	}
	return 0;
}

static int record_file(const struct call *call)
{
	const struct watched *watched = call->watched;
	int detail = (int)argument(call, watched->detail) | watched->flags;
	auto_buffer struct buffer path = { 0 };
	struct trace_event *event = call->event;

	if (watched->type == TRACE_READ && (detail & (O_PATH | UNNAMED)))
		return 0;
	if (read_path(call, watched->first, &path) < 0)
		return -1;

	struct outcome outcome = predict(call, watched->type, &path, detail);
	event->type = (uint8_t)outcome.type;
	event->error = event->error ? event->error : (uint8_t)outcome.error;
	event->number = watched->type == TRACE_CHMOD ? (uint32_t)detail & ALLPERMS :
			event->type == TRACE_READ    ? outcome.size :
						       0;
	RECORD(call, span_of(outcome.path));
	if (event->type == TRACE_WRITE && (detail & (O_ACCMODE | O_TRUNC)) == O_RDWR) {
		event->type = TRACE_READ;
		RECORD(call, span_of(outcome.path));
	}
	free(outcome.path);
	return 0;
}

static int record_two_paths(const struct call *call)
{
	const struct watched *watched = call->watched;
	auto_buffer struct buffer first = { 0 }, second = { 0 };
	bool is_text = watched->type == TRACE_SYMLINK;

	if ((is_text ? read_name : read_path)(call, watched->first, &first) < 0 ||
	    read_path(call, watched->second, &second) < 0)
		return -1;

	struct outcome from = is_text ? (struct outcome){ buffer_take_text(&first) } :
					predict(call, watched->type, &first, 0);
	struct outcome to = predict(call, TRACE_CREATE, &second, 0);
	bool replaces = watched->type == TRACE_RENAME && to.error == EEXIST;
	call->event->error = (uint8_t)(from.error ? from.error : replaces ? 0 : to.error);
	RECORD(call, span_of(from.path), span_of(to.path));
	tracee_path_moves(call->tracees, from.path);
	tracee_path_moves(call->tracees, to.path);
	free(from.path);
	free(to.path);
	return 0;
}

static void read_arguments(const struct call *call, struct buffer *arguments)
{
	uint64_t list = argument(call, call->watched->detail), pointer;

	for (size_t i = 0; i < ARGUMENTS_MAX && buffer_length(arguments) < ARGUMENT_BYTES_MAX;
	     i++) {
		if (tracee_read(call->tracee, list + i * sizeof(pointer), &pointer,
				sizeof(pointer)) < 0 ||
		    !pointer)
			break;
		if (i > 0)
			buffer_add_byte(arguments, '\0');
		tracee_read_text(call->tracee, pointer, ARGUMENT_BYTES_MAX, arguments);
	}
}

static int record_exec(const struct call *call)
{
	auto_buffer struct buffer path = { 0 }, arguments = { 0 };

	if (read_path(call, call->watched->first, &path) < 0) {
		call->tracee->awaits_name = errno == EPERM;
		return -1;
	}

	struct outcome outcome = predict(call, TRACE_EXEC, &path, 0);
	call->event->error =
		span_starts(span_of(outcome.path), "/memfd:") ? 0 : (uint8_t)outcome.error;
	call->event->number = call->event->error ? INPUT_OTHER : tracee_input(call->tracee->pid);
	read_arguments(call, &arguments);
	RECORD(call, span_of(outcome.path), buffer_span(&arguments));
	free(outcome.path);
	return 0;
}

static void record_late_exec(struct tracees *tracees, struct tracee *tracee)
{
	auto_free char *link = xformat("%d/exe", tracee->pid);
	auto_buffer struct buffer arguments = { 0 };
	char path[PATH_MAX];
	ssize_t length = readlinkat(tracees->proc, link, path, sizeof(path));

	if (length < 0) /* that exec has failed too */
		return;
	process_read(tracees->proc, tracee->pid, "cmdline", &arguments);
	tracee->awaits_name = false;
	EVIDENCE_ADD(&tracees->evidence,
		     ((struct trace_event){ .type = TRACE_EXEC, .process = tracee->process }),
		     { path, (size_t)length },
		     span_first(buffer_span(&arguments),
				smaller(buffer_length(&arguments) - 1, ARGUMENT_BYTES_MAX)));
}

/* No packet comes of these for the keeper to see: there is no IPv6 route, and no Fast Open. */
static void record_unsendable(const struct call *call, struct address to)
{
	static char bytes[DATAGRAM_MAX];
	size_t length = smaller(argument(call, 3), sizeof(bytes));

	if (call->data->nr != SYS_sendto || address_classify(to) == ADDRESS_LOOPBACK ||
	    (address_is_v4(to) && !(argument(call, 4) & MSG_FASTOPEN)) ||
	    tracee_read(call->tracee, argument(call, 2), bytes, length) < 0)
		return;

	struct address_text text = address_text(to);
	call->event->type = TRACE_DATAGRAM;
	RECORD(call, span_of(text.text), { bytes, length });
}

static int record_address(const struct call *call)
{
	union {
		union socket_address network;
		struct sockaddr_un local;
	} named = { 0 };
	unsigned at = call->watched->detail;
	struct address address;
	uint16_t port;

	if (tracee_read(call->tracee, argument(call, at), &named,
			smaller((uint32_t)argument(call, at + 1), sizeof(named))) < 0)
		return -1;
	if (address_from_socket(&named.network, &address, &port)) {
		struct address_text text = address_text(address);

		call->event->number = port;
		RECORD(call, span_of(text.text));
		record_unsendable(call, address);
	} else if (named.local.sun_family == AF_UNIX && named.local.sun_path[0] == '/') {
		RECORD(call, { named.local.sun_path,
			       strnlen(named.local.sun_path, sizeof(named.local.sun_path)) });
	}
	return 0;
}

static int record_exit(const struct call *call)
{
	call->event->number = argument(call, 1) & UINT8_MAX;
	evidence_add(&call->tracees->evidence, *call->event, NULL, 0);
	tracee_forget(call->tracees, call->tracee);
	return 0;
}

static int follow_chdir(const struct call *call)
{
	tracee_path_moves(call->tracees, "/");
	return 0;
}

static int record_refused(const struct call *call)
{
	RECORD(call, span_of(call->watched->name));
	return 0;
}

void calls_record(struct tracees *tracees, struct tracee *tracee, const struct seccomp_data *data)
{
	static int (*const recorders[TRACE_TYPES])(const struct call *) = {
		[TRACE_EXEC] = record_exec,       [TRACE_EXIT] = record_exit,
		[TRACE_STAT] = record_stat,       [TRACE_RENAME] = record_two_paths,
		[TRACE_LINK] = record_two_paths,  [TRACE_SYMLINK] = record_two_paths,
		[TRACE_SYSCALL] = record_refused, [TRACE_ADDRESS] = record_address,
		[TRACE_LIST] = follow_chdir,
	};
	const struct watched *watched = find(data);

	if (!watched || tracee->process == 0)
		return;
	if (tracee->awaits_name)
		record_late_exec(tracees, tracee);

	struct trace_event event = { .type = (uint8_t)watched->type,
				     .process = tracee->process,
				     .error = (uint8_t)calls_refusal(data) };
	struct call call = { tracees, tracee, data, watched, &event };
	if ((recorders[watched->type] ? recorders[watched->type] : record_file)(&call) == 0)
		return;

	/* A bad descriptor fails the call too. A bad pointer need not: the kernel can read more. */
	bool is_null = errno == EFAULT && argument(&call, watched->first.path) == 0;
	if (!is_null && errno != EPERM && errno != ESRCH && errno != ENOENT && errno != EBADF &&
	    errno != ENOTDIR)
		tracees->evidence.log->lost++;
}
