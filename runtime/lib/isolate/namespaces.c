#include "runtime/lib/isolate/namespaces.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/process.h"
#include "runtime/lib/isolate/container.h"

enum {
	UNUSED_ID = 0x7000c0d0, /* above the ranges that distributions and systemd hand out */
	NOBODY_ID = 65534,      /* for containers, which map only 65536 ids */
};

static bool is_mapped(const char *map, uint64_t id)
{
	auto_buffer struct buffer file = { 0 };
	uint64_t first, count;

	if (file_read(AT_FDCWD, map, 65536, &file) < 0)
		return false;
	for (struct span rest = buffer_span(&file), inner, outer, length;
	     span_next(&rest, " \n", &inner) && span_next(&rest, " \n", &outer) &&
	     span_next(&rest, " \n", &length);)
		if (span_to_number(inner, UINT32_MAX, &first) &&
		    span_to_number(length, UINT32_MAX, &count) && id >= first && id - first < count)
			return true;
	return false;
}

struct identity identity_choose(void)
{
	static const unsigned candidates[] = { UNUSED_ID, NOBODY_ID };

	for (size_t i = 0; geteuid() == 0 && i < COUNT(candidates); i++)
		if (is_mapped("/proc/self/uid_map", candidates[i]) &&
		    is_mapped("/proc/self/gid_map", candidates[i]))
			return (struct identity){ candidates[i], candidates[i], true };
	return (struct identity){ geteuid(), getegid(), false };
}

static bool setting_is(const char *name, const char *value)
{
	auto_free char *path = xformat("/proc/sys/%s", name);
	auto_buffer struct buffer file = { 0 };

	return file_read(AT_FDCWD, path, 64, &file) == 0 && span_is(buffer_span(&file), value);
}

/* The kernel does not say which kind it has no more of, so each is tried. */
static const char *find_exhausted(void)
{
	static const struct {
		int kind;
		const char *name;
	} kinds[] = {
		{ CLONE_NEWUSER, "user" },     { CLONE_NEWNS, "mnt" },  { CLONE_NEWPID, "pid" },
		{ CLONE_NEWNET, "net" },       { CLONE_NEWIPC, "ipc" }, { CLONE_NEWUTS, "uts" },
		{ CLONE_NEWCGROUP, "cgroup" },
	};

	for (size_t i = 0; i < COUNT(kinds); i++) {
		long pid = syscall(SYS_clone, (long)(CLONE_NEWUSER | kinds[i].kind | SIGCHLD), NULL,
				   NULL, NULL, NULL);

		if (pid == 0)
			_exit(0);
		if (pid < 0)
			return kinds[i].name;
		TEMP_FAILURE_RETRY(waitpid((pid_t)pid, NULL, 0));
	}
	return "*"; /* another sandbox has ended meanwhile */
}

int namespaces_explain_limit(const char *kind, struct error *err)
{
	return fail_advising(err,
			     "raise the sysctl user.max_%s_namespaces, or stop some sandboxes; for "
			     "a container, raise it on the host",
			     kind);
}

int namespaces_explain(struct error *err)
{
	auto_free char *profile = container_apparmor_profile();

	if ((err->code == EPERM || err->code == ENOSYS) && container_filters_namespaces()) {
		error_advise(err, "a seccomp filter forbids user namespaces");
		return container_advise(CONTAINER_SECCOMP, err);
	}
	if (err->code != EPERM && err->code != EACCES)
		return -1;
	if (setting_is("kernel/unprivileged_userns_clone", "0\n"))
		return fail_advising(err, "run 'sudo sysctl kernel.unprivileged_userns_clone=1'");
	if (profile) {
		error_advise(err, "Cordon is under the AppArmor profile '%s'", profile);
		return container_advise(CONTAINER_APPARMOR, err);
	}
	if (setting_is("kernel/apparmor_restrict_unprivileged_userns", "1\n"))
		return fail_advising(err,
				     "AppArmor restricts user namespaces here; install Cordon and "
				     "load its profile, share/cordon/cordon.apparmor, with 'sudo "
				     "apparmor_parser -r'");
	if (container_has_filter())
		return container_advise(CONTAINER_SECCOMP, err);
	return fail_advising(err, "a chroot, or a security module such as SELinux, may forbid it; "
				  "'cordon doctor' tells more");
}

pid_t namespaces_fork(int kinds, int *ret_pidfd, struct error *err)
{
	/* The first three arguments are in this order on both architectures. */
	long pid = syscall(SYS_clone, (long)(kinds | CLONE_PIDFD | SIGCHLD), NULL, ret_pidfd, NULL,
			   NULL);
	if (pid >= 0)
		return (pid_t)pid;
	error_set(err, errno, "cannot create the sandbox's namespaces");
	if (err->code == ENOSPC)
		return namespaces_explain_limit(find_exhausted(), err);
	return err->code == EAGAIN ? process_explain(err) : namespaces_explain(err);
}

pid_t namespaces_fork_into(int cgroup, int kinds, int *ret_pidfd)
{
	struct clone_args arguments = { .flags = (unsigned)kinds | CLONE_PIDFD | CLONE_INTO_CGROUP,
					.pidfd = (uintptr_t)ret_pidfd,
					.exit_signal = SIGCHLD,
					.cgroup = (unsigned)cgroup };

	return (pid_t)syscall(SYS_clone3, &arguments, sizeof(arguments));
}

int namespaces_map(pid_t child, uid_t uid, gid_t gid, struct identity identity, struct error *err)
{
	auto_free char *path = child ? xformat("/proc/%d", child) : xstrdup("/proc/self");
	auto_free char *users = xformat("%u %u 1", uid, identity.uid);
	auto_free char *groups = xformat("%u %u 1", gid, identity.gid);
	auto_fd int proc = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (proc >= 0 && (identity.borrowed || file_put(proc, "setgroups", "deny") == 0) &&
	    file_put(proc, "uid_map", users) == 0 && file_put(proc, "gid_map", groups) == 0)
		return 0;
	error_set(err, errno, "cannot map the sandbox's user to uid %u", identity.uid);
	return namespaces_explain(err);
}

int namespaces_become_user(struct identity identity, unsigned id, struct error *err)
{
	if (identity.borrowed &&
	    (setgroups(0, NULL) < 0 || setresgid(id, id, id) < 0 || setresuid(id, id, id) < 0))
		return fail(err, errno, "cannot give up root's ids");

	/* The host's uid 0 needs no capability to change the kernel's settings, under any name. */
	if (!identity.borrowed && access("/proc/sys/kernel/panic", W_OK) == 0)
		return fail(err, ERR_UNAVAILABLE,
			    "uid %u is the host's root, and this user namespace has no other id "
			    "for the sandbox; map 65536 ids into it, or run Cordon as an ordinary "
			    "user",
			    identity.uid);
	return 0;
}

int namespaces_open(pid_t init, struct namespaces *namespaces)
{
	auto_free char *users = xformat("/proc/%d/ns/user", init),
		       *mounts = xformat("/proc/%d/ns/mnt", init);

	*namespaces = (struct namespaces){ open(users, O_RDONLY | O_CLOEXEC),
					   open(mounts, O_RDONLY | O_CLOEXEC) };
	return namespaces->users < 0 || namespaces->mounts < 0 ? -1 : 0;
}

int namespaces_enter(const struct namespaces *namespaces)
{
	return setns(namespaces->users, CLONE_NEWUSER) < 0 ? -1 :
							     setns(namespaces->mounts, CLONE_NEWNS);
}
