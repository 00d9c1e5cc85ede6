/* The kernel's interface is spelled out here because distributions' headers lag behind it. */
#include "runtime/lib/isolate/landlock.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"

struct ruleset_attributes {
	uint64_t handled_files, handled_network, scoped;
};

struct path_rule {
	uint64_t allowed;
	int32_t folder;
} __attribute__((packed));

enum { QUERY_VERSION = 1, RULE_PATH_BENEATH = 1 };
enum { SCOPE_ABSTRACT_SOCKETS = 1 << 0, SCOPE_SIGNALS = 1 << 1, ABI_SCOPES = 6 };

enum {
	EXECUTE = 1 << 0,
	WRITE_FILE = 1 << 1,
	READ_FILE = 1 << 2,
	READ_FOLDER = 1 << 3,
	REMOVE_FOLDER = 1 << 4,
	REMOVE_FILE = 1 << 5,
	MAKE_CHARACTER_DEVICE = 1 << 6,
	MAKE_FOLDER = 1 << 7,
	MAKE_FILE = 1 << 8,
	MAKE_SOCKET = 1 << 9,
	MAKE_FIFO = 1 << 10,
	MAKE_BLOCK_DEVICE = 1 << 11,
	MAKE_LINK = 1 << 12,
	REFER = 1 << 13,        /* ABI 2 */
	TRUNCATE = 1 << 14,     /* ABI 3 */
	IOCTL_DEVICE = 1 << 15, /* ABI 5 */
	HOST_SOCKETS = 1 << 16, /* ABI 9; never granted. The sandbox's own sockets do not need it */

	FILE_RIGHTS = EXECUTE | WRITE_FILE | READ_FILE | TRUNCATE | IOCTL_DEVICE,
	READING = READ_FOLDER | READ_FILE | EXECUTE,
};

static const uint64_t rights_of[] = {
	[USE_LIST] = READ_FOLDER,
	[USE_READ] = READING,
	[USE_KERNEL] = READING | WRITE_FILE | TRUNCATE | IOCTL_DEVICE,
	[USE_WRITE] = READING | WRITE_FILE | TRUNCATE | REMOVE_FOLDER | REMOVE_FILE | MAKE_FOLDER |
		      MAKE_FILE | MAKE_SOCKET | MAKE_FIFO | MAKE_LINK | REFER,
};

static long query_abi(void)
{
	return syscall(SYS_landlock_create_ruleset, NULL, 0, QUERY_VERSION);
}

int landlock_abi(void)
{
	long abi = query_abi();

	return abi < LANDLOCK_ABI_LEAST ? 0 : (int)abi;
}

int landlock_explain_absence(struct error *err)
{
	if (query_abi() < 0 && errno == EOPNOTSUPP)
		error_set(err, ERR_UNAVAILABLE,
			  "Landlock is switched off; add it to lsm= on the kernel's command line");
	else
		error_set(err, ERR_UNAVAILABLE,
			  "this kernel has no usable Landlock; use Linux 5.19 or later");
	return fail_advising(err, "or put 'waive = landlock' under [policy] to go without it");
}

/* Ports are left to the network namespace: inside it a workload may use any. */
static struct ruleset_attributes all_that_is_known(int abi)
{
	uint64_t newest = abi >= LANDLOCK_ABI_SOCKETS ? HOST_SOCKETS :
			  abi >= 5                    ? IOCTL_DEVICE :
			  abi >= 3                    ? TRUNCATE :
							REFER;

	return (struct ruleset_attributes){
		.handled_files = 2 * newest - 1,
		.scoped = abi >= ABI_SCOPES ? SCOPE_ABSTRACT_SOCKETS | SCOPE_SIGNALS : 0,
	};
}

static int allow_place(int ruleset, uint64_t handled, const struct place *place, struct error *err)
{
	auto_fd int fd = open(place->path, O_PATH | O_CLOEXEC);
	struct path_rule rule = { rights_of[place->use] & handled, fd };
	struct stat status;

	if (fd < 0 && (errno == ENOENT || errno == EACCES))
		return 0;
	if (fd < 0 || fstat(fd, &status) < 0)
		return fail(err, errno, "cannot open '%s' for Landlock", place->path);
	if (!S_ISDIR(status.st_mode))
		rule.allowed &= FILE_RIGHTS;
	if (syscall(SYS_landlock_add_rule, ruleset, RULE_PATH_BENEATH, &rule, 0) < 0)
		return fail(err, errno, "cannot add '%s' to the Landlock rules", place->path);
	return 0;
}

int landlock_confine(const struct place *places, size_t count, struct error *err)
{
	struct ruleset_attributes handled = all_that_is_known(landlock_abi());
	auto_fd int ruleset =
		(int)syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0);

	if (ruleset < 0)
		return fail(err, errno, "cannot create a Landlock ruleset");
	for (size_t i = 0; i < count; i++)
		if (allow_place(ruleset, handled.handled_files, &places[i], err) < 0)
			return -1;
	if (syscall(SYS_landlock_restrict_self, ruleset, 0) < 0)
		return fail(err, errno, "cannot apply the Landlock rules");
	return 0;
}
