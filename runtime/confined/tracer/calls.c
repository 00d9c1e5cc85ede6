#include "runtime/confined/tracer/calls.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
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

/*
 * Arguments are counted from 1, so that 0 is none. Without a folder, a path starts at the current
 * one.
 */
struct place_arguments {
	uint8_t folder, path;
};

struct watched {
	int number;
	enum deed_type type;
	struct place_arguments first, second;
	uint8_t detail; /* the flags, mode, arguments or address */
	int flags;      /* if it takes none */
	const char *name;
};

#define REFUSED(call)                                \
	{                                            \
		SYS_##call, DEED_CALL, .name = #call \
	}

/* clang-format off */
static const struct watched table[] = {
	{ SYS_openat, DEED_READ, { 1, 2 }, .detail = 3 },
	{ SYS_newfstatat, DEED_LOOK, { 1, 2 } },
	{ SYS_statx, DEED_LOOK, { 1, 2 } },
	{ SYS_faccessat, DEED_LOOK, { 1, 2 } },
	{ SYS_faccessat2, DEED_LOOK, { 1, 2 } },
	{ SYS_unlinkat, DEED_DELETE, { 1, 2 } },
	{ SYS_mkdirat, DEED_MKDIR, { 1, 2 } },
	{ SYS_mknodat, DEED_CREATE, { 1, 2 } },
	{ SYS_renameat, DEED_RENAME, { 1, 2 }, { 3, 4 } },
	{ SYS_renameat2, DEED_RENAME, { 1, 2 }, { 3, 4 } },
	{ SYS_linkat, DEED_LINK, { 1, 2 }, { 3, 4 } },
	{ SYS_symlinkat, DEED_SYMLINK, { 0, 1 }, { 2, 3 } },
	{ SYS_truncate, DEED_READ, { 0, 1 }, .flags = O_WRONLY },
	{ SYS_fchmod, DEED_CHMOD, { 1, 0 }, .detail = 2 },
	{ SYS_fchmodat, DEED_CHMOD, { 1, 2 }, .detail = 3 },
	{ SYS_fchown, DEED_CHOWN, { 1, 0 } },
	{ SYS_fchownat, DEED_CHOWN, { 1, 2 } },
	{ SYS_execve, DEED_EXEC, { 0, 1 }, .detail = 2 },
	{ SYS_execveat, DEED_EXEC, { 1, 2 }, .detail = 3 },
	{ SYS_exit_group, DEED_EXIT },
	{ SYS_chdir, DEED_LIST },
	{ SYS_fchdir, DEED_LIST },
	{ SYS_connect, DEED_AIM, .detail = 2 },
	{ SYS_sendto, DEED_AIM, .detail = 5 },
#ifdef SYS_open
	{ SYS_open, DEED_READ, { 0, 1 }, .detail = 2 },
	{ SYS_creat, DEED_READ, { 0, 1 }, .flags = O_WRONLY | O_CREAT },
	{ SYS_stat, DEED_LOOK, { 0, 1 } },
	{ SYS_lstat, DEED_LOOK, { 0, 1 } },
	{ SYS_access, DEED_LOOK, { 0, 1 } },
	{ SYS_unlink, DEED_DELETE, { 0, 1 } },
	{ SYS_rmdir, DEED_DELETE, { 0, 1 } },
	{ SYS_mkdir, DEED_MKDIR, { 0, 1 } },
	{ SYS_mknod, DEED_CREATE, { 0, 1 } },
	{ SYS_rename, DEED_RENAME, { 0, 1 }, { 0, 2 } },
	{ SYS_link, DEED_LINK, { 0, 1 }, { 0, 2 } },
	{ SYS_symlink, DEED_SYMLINK, { 0, 1 }, { 0, 2 } },
	{ SYS_chmod, DEED_CHMOD, { 0, 1 }, .detail = 2 },
	{ SYS_chown, DEED_CHOWN, { 0, 1 } },
	{ SYS_lchown, DEED_CHOWN, { 0, 1 } },
#endif
	/* clone and unshare come here only for a new user namespace. */
	REFUSED(clone), REFUSED(unshare), REFUSED(setns), REFUSED(mount), REFUSED(umount2),
	REFUSED(pivot_root), REFUSED(chroot), REFUSED(bpf), REFUSED(ptrace), REFUSED(process_vm_writev),
};
/* clang-format on */

struct sighting {
	struct tracees *tracees;
	struct tracee *tracee;
	const struct seccomp_data *call;
	const struct watched *watched;
	struct deed *deed;
};

static const struct watched *find(const struct seccomp_data *call)
{
	for (const struct watched *watched = table; watched < table + COUNT(table); watched++)
		if (watched->number == call->nr)
			return watched;
	return NULL;
}

int calls_refusal(const struct seccomp_data *call)
{
	const struct watched *watched = find(call);

	if (!watched || watched->type == DEED_CALL)
		return EPERM;
	return watched->type == DEED_CHMOD &&
			       (call->args[watched->detail - 1] & (S_ISUID | S_ISGID)) ?
		       EPERM :
		       0;
}

static uint64_t argument(const struct sighting *sighting, unsigned number)
{
	return number ? sighting->call->args[number - 1] : 0;
}

/* Makes `path` absolute. */
static int anchor(const struct sighting *sighting, struct place_arguments at, struct buffer *path)
{
	auto_buffer struct buffer whole = { 0 };

	if (*buffer_text(path) == '/')
		return 0;
	if (tracee_read_place(sighting->tracees, sighting->tracee,
			      at.folder ? (int)argument(sighting, at.folder) : AT_FDCWD,
			      &whole) < 0)
		return -1;
	if (buffer_length(path) > 0)
		buffer_add_byte(&whole, '/');
	buffer_move(&whole, path);
	buffer_move(path, &whole);
	errno = ENOTDIR; /* as with a pipe, whose name is no path */
	return *buffer_text(path) == '/' ? 0 : -1;
}

static int read_name(const struct sighting *sighting, struct place_arguments at,
		     struct buffer *path)
{
	return at.path ? tracee_read_text(sighting->tracee, argument(sighting, at.path), PATH_MAX,
					  path) :
			 0;
}

static int read_path(const struct sighting *sighting, struct place_arguments at,
		     struct buffer *path)
{
	return read_name(sighting, at, path) < 0 ? -1 : anchor(sighting, at, path);
}

/*
 * The tracer has no /proc/self of the sandbox's. Adds where a path through it leads, if anywhere.
 */
static bool follow_own_link(const struct sighting *sighting, struct span path, struct buffer *real)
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
		tracee_read_place(sighting->tracees, sighting->tracee,
				  span_is(link, "cwd") ? AT_FDCWD : (int)fd, real);
	if (*buffer_text(real) != '/' && !span_is(link, "root"))
		return false;
	buffer_printf(real, "%s%.*s", path.length > 0 || buffer_length(real) == 0 ? "/" : "",
		      SPAN_ARGS(path));
	return true;
}

static struct outcome foresee(const struct sighting *sighting, enum deed_type type,
			      struct buffer *path, int flags)
{
	struct outcome outcome = outcome_of(type, buffer_text(path), flags);

	for (int hops = 0; hops < LINKS_MAX; hops++) {
		auto_buffer struct buffer real = { 0 };

		if (!follow_own_link(sighting, span_of(outcome.path), &real))
			break;
		free(outcome.path);
		outcome = outcome_of(type, buffer_text(&real), flags);
	}
	return outcome;
}

/* A hook tells of something by looking for HOOKS_FOLDER/@KIND/HOOK/TEXT, which is not there. */
static void hear_hook(const struct sighting *sighting, struct span told)
{
	struct span kind, hook;

	if (!span_split(told, '/', &kind, &told) || !span_split(told, '/', &hook, &told))
		return;
	sighting->deed->type = span_is(kind, "getenv") ? DEED_GETENV :
			       span_is(kind, "import") ? DEED_IMPORT :
							 DEED_EVAL;
	EVIDENCE_ADD(&sighting->tracees->evidence, *sighting->deed, hook, told);
}

/* Programs look at far more than they open, so a look is kept only if it is at a landmark. */
static int record_look(const struct sighting *sighting)
{
	auto_buffer struct buffer path = { 0 };

	if (read_name(sighting, sighting->watched->first, &path) < 0)
		return -1;
	if (span_starts(buffer_span(&path), HOOKS_FOLDER "/@")) {
		hear_hook(sighting, span_after(buffer_span(&path), strlen(HOOKS_FOLDER "/@")));
		return 0;
	}
	if (strstr(buffer_text(&path), "id:" DECOY_MARK)) {
		sighting->deed->type = DEED_EVAL;
		EVIDENCE_ADD(&sighting->tracees->evidence, *sighting->deed, span_of("kernel"),
			     span_of(DECOY_ANSWER));
		return 0;
	}
	if (*buffer_text(&path) != '/' && *buffer_text(&path) != '.')
		return 0;
	if (anchor(sighting, sighting->watched->first, &path) < 0)
		return -1;

	auto_free char *clean = path_clean("/", buffer_text(&path));
	if (places_find(MEANS_CREDENTIAL, clean) || places_find(MEANS_PROBE, clean)) {
		struct outcome outcome = outcome_of(DEED_LOOK, clean, 0);

		sighting->deed->error = (uint8_t)outcome.error;
		EVIDENCE_ADD(&sighting->tracees->evidence, *sighting->deed, span_of(clean));
		free(outcome.path);
	}
	return 0;
}

static int record_file(const struct sighting *sighting)
{
	const struct watched *watched = sighting->watched;
	int detail = (int)argument(sighting, watched->detail) | watched->flags;
	auto_buffer struct buffer path = { 0 };
	struct deed *deed = sighting->deed;

	if (watched->type == DEED_READ && (detail & (O_PATH | UNNAMED)))
		return 0;
	if (read_path(sighting, watched->first, &path) < 0)
		return -1;

	struct outcome outcome = foresee(sighting, watched->type, &path, detail);
	deed->type = (uint8_t)outcome.type;
	deed->error = deed->error ? deed->error : (uint8_t)outcome.error;
	deed->number = watched->type == DEED_CHMOD ? (uint32_t)detail & ALLPERMS :
		       deed->type == DEED_READ     ? outcome.size :
						     0;
	EVIDENCE_ADD(&sighting->tracees->evidence, *deed, span_of(outcome.path));
	if (deed->type == DEED_WRITE && (detail & (O_ACCMODE | O_TRUNC)) == O_RDWR) {
		deed->type = DEED_READ;
		EVIDENCE_ADD(&sighting->tracees->evidence, *deed, span_of(outcome.path));
	}
	free(outcome.path);
	return 0;
}

static int record_two_paths(const struct sighting *sighting)
{
	const struct watched *watched = sighting->watched;
	auto_buffer struct buffer first = { 0 }, second = { 0 };
	bool is_text = watched->type == DEED_SYMLINK;

	if ((is_text ? read_name : read_path)(sighting, watched->first, &first) < 0 ||
	    read_path(sighting, watched->second, &second) < 0)
		return -1;

	struct outcome from = is_text ? (struct outcome){ buffer_take_text(&first) } :
					foresee(sighting, watched->type, &first, 0);
	struct outcome to = foresee(sighting, DEED_CREATE, &second, 0);
	sighting->deed->error =
		(uint8_t)(from.error                                         ? from.error :
			  watched->type == DEED_RENAME && to.error == EEXIST ? 0 :
									       to.error);
	EVIDENCE_ADD(&sighting->tracees->evidence, *sighting->deed, span_of(from.path),
		     span_of(to.path));
	tracee_moves(sighting->tracees, from.path);
	tracee_moves(sighting->tracees, to.path);
	free(from.path);
	free(to.path);
	return 0;
}

static void read_arguments(const struct sighting *sighting, struct buffer *arguments)
{
	uint64_t list = argument(sighting, sighting->watched->detail), pointer;

	for (size_t i = 0; i < ARGUMENTS_MAX && buffer_length(arguments) < ARGUMENT_BYTES_MAX;
	     i++) {
		if (tracee_read(sighting->tracee, list + i * sizeof(pointer), &pointer,
				sizeof(pointer)) < 0 ||
		    !pointer)
			break;
		if (i > 0)
			buffer_add_byte(arguments, '\0');
		tracee_read_text(sighting->tracee, pointer, ARGUMENT_BYTES_MAX, arguments);
	}
}

static int record_exec(const struct sighting *sighting)
{
	auto_buffer struct buffer path = { 0 }, arguments = { 0 };

	if (read_path(sighting, sighting->watched->first, &path) < 0) {
		sighting->tracee->awaits_name = errno == EPERM;
		return -1;
	}

	struct outcome outcome = foresee(sighting, DEED_EXEC, &path, 0);
	sighting->deed->error =
		span_starts(span_of(outcome.path), "/memfd:") ? 0 : (uint8_t)outcome.error;
	sighting->deed->number =
		sighting->deed->error ? INPUT_OTHER : tracee_input(sighting->tracee->pid);
	read_arguments(sighting, &arguments);
	EVIDENCE_ADD(&sighting->tracees->evidence, *sighting->deed, span_of(outcome.path),
		     buffer_span(&arguments));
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
		     ((struct deed){ .type = DEED_EXEC, .process = tracee->process }),
		     { path, (size_t)length },
		     span_first(buffer_span(&arguments),
				smaller(buffer_length(&arguments) - 1, ARGUMENT_BYTES_MAX)));
}

/* No packet comes of these for the keeper to see: there is no IPv6 route, and no Fast Open. */
static void record_unsendable(const struct sighting *sighting, struct address to)
{
	static char bytes[DATAGRAM_MAX];
	size_t length = smaller(argument(sighting, 3), sizeof(bytes));

	if (sighting->call->nr != SYS_sendto || address_classify(to) == ADDRESS_LOOPBACK ||
	    (address_is_v4(to) && !(argument(sighting, 4) & MSG_FASTOPEN)) ||
	    tracee_read(sighting->tracee, argument(sighting, 2), bytes, length) < 0)
		return;

	struct address_text text = address_text(to);
	sighting->deed->type = DEED_DATAGRAM;
	EVIDENCE_ADD(&sighting->tracees->evidence, *sighting->deed, span_of(text.text),
		     { bytes, length });
}

static int record_aim(const struct sighting *sighting)
{
	union {
		union socket_address network;
		struct sockaddr_un local;
	} named = { 0 };
	unsigned at = sighting->watched->detail;
	struct address address;
	uint16_t port;

	if (tracee_read(sighting->tracee, argument(sighting, at), &named,
			smaller((uint32_t)argument(sighting, at + 1), sizeof(named))) < 0)
		return -1;
	if (address_from_socket(&named.network, &address, &port)) {
		struct address_text text = address_text(address);

		sighting->deed->number = port;
		EVIDENCE_ADD(&sighting->tracees->evidence, *sighting->deed, span_of(text.text));
		record_unsendable(sighting, address);
	} else if (named.local.sun_family == AF_UNIX && named.local.sun_path[0] == '/') {
		EVIDENCE_ADD(&sighting->tracees->evidence, *sighting->deed,
			     { named.local.sun_path,
			       strnlen(named.local.sun_path, sizeof(named.local.sun_path)) });
	}
	return 0;
}

static int record_exit(const struct sighting *sighting)
{
	sighting->deed->number = argument(sighting, 1) & UINT8_MAX;
	evidence_add(&sighting->tracees->evidence, *sighting->deed, NULL, 0);
	tracee_forget(sighting->tracees, sighting->tracee);
	return 0;
}

static int follow_chdir(const struct sighting *sighting)
{
	tracee_moves(sighting->tracees, "/");
	return 0;
}

static int record_refused(const struct sighting *sighting)
{
	EVIDENCE_ADD(&sighting->tracees->evidence, *sighting->deed,
		     span_of(sighting->watched->name));
	return 0;
}

void calls_record(struct tracees *tracees, struct tracee *tracee, const struct seccomp_data *call)
{
	static int (*const recorders[DEED_TYPES])(const struct sighting *) = {
		[DEED_EXEC] = record_exec,      [DEED_EXIT] = record_exit,
		[DEED_LOOK] = record_look,      [DEED_RENAME] = record_two_paths,
		[DEED_LINK] = record_two_paths, [DEED_SYMLINK] = record_two_paths,
		[DEED_CALL] = record_refused,   [DEED_AIM] = record_aim,
		[DEED_LIST] = follow_chdir,
	};
	const struct watched *watched = find(call);

	if (!watched || tracee->process == 0)
		return;
	if (tracee->awaits_name)
		record_late_exec(tracees, tracee);

	struct deed deed = { .type = (uint8_t)watched->type,
			     .process = tracee->process,
			     .error = (uint8_t)calls_refusal(call) };
	struct sighting sighting = { tracees, tracee, call, watched, &deed };
	if ((recorders[watched->type] ? recorders[watched->type] : record_file)(&sighting) == 0)
		return;

	/* A bad descriptor fails the call too. A bad pointer need not: the kernel can read more. */
	bool is_null = errno == EFAULT && argument(&sighting, watched->first.path) == 0;
	if (!is_null && errno != EPERM && errno != ESRCH && errno != ENOENT && errno != EBADF &&
	    errno != ENOTDIR)
		tracees->evidence.log->lost++;
}
