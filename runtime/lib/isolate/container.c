#include "runtime/lib/isolate/container.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"

int container_advise(enum container_setting setting, struct error *err)
{
	static const char *const remedies[] = {
		[CONTAINER_PROC] = "the kernel refuses that while parts of the host's /proc are "
				   "masked (Docker: --security-opt systempaths=unconfined; Podman: "
				   "--security-opt unmask=ALL; Kubernetes: procMount: Unmasked, "
				   "with hostUsers: false)",
		[CONTAINER_SECCOMP] = "give the container Cordon's seccomp profile, "
				      "share/cordon/seccomp.json (Docker and Podman: "
				      "--security-opt seccomp=FILE; Kubernetes: seccompProfile of "
				      "type Localhost)",
		[CONTAINER_APPARMOR] = "run the container without that profile (Docker and Podman: "
				       "--security-opt apparmor=unconfined; Kubernetes: "
				       "appArmorProfile of type Unconfined)",
	};

	return fail_advising(err, "%s", remedies[setting]);
}

bool container_has_filter(void)
{
	return prctl(PR_GET_SECCOMP) != 0;
}

/* The arguments are invalid, so the kernel does nothing, and has another error than a filter's. */
static bool is_refused(long call, long first)
{
	return syscall(call, first, -1L, -1L, -1L, -1L, -1L) < 0 &&
	       (errno == EPERM || errno == ENOSYS);
}

bool container_filters_namespaces(void)
{
	return container_has_filter() && is_refused(SYS_clone, CLONE_NEWUSER | CLONE_FS);
}

char *container_apparmor_profile(void)
{
	static const char mode[] = " (enforce)\n";
	auto_buffer struct buffer file = { 0 };

	file_read(AT_FDCWD, "/proc/self/attr/apparmor/current", 4096, &file);

	/* That one is Ubuntu's restriction of user namespaces, which has another remedy. */
	struct span label = buffer_span(&file);
	if (!span_ends(label, mode) || span_starts(label, "unprivileged_userns"))
		return NULL;
	return span_dup(span_first(label, label.length - strlen(mode)));
}

int container_check_calls(struct error *err)
{
	/* clang-format off */
#define CALL(name) { #name, SYS_##name }
	static const struct {
		const char *name;
		long number;
	} calls[] = {
		CALL(unshare), CALL(setns), CALL(sethostname), CALL(mount), CALL(umount2),
		CALL(pivot_root), CALL(fsopen), CALL(fsconfig), CALL(fsmount), CALL(move_mount),
		CALL(open_tree), CALL(mount_setattr), CALL(pidfd_getfd), CALL(process_vm_readv),
	};
	/* clang-format on */
	auto_buffer struct buffer names = { 0 };

	for (size_t i = 0; container_has_filter() && i < COUNT(calls); i++)
		if (is_refused(calls[i].number, -1))
			buffer_printf(&names, " %s", calls[i].name);
	if (buffer_length(&names) == 0)
		return 0;

	/* Some of them fail alike where AppArmor withholds the namespace's capabilities. */
	if (unshare(CLONE_NEWUTS) < 0 && errno == EPERM && !is_refused(SYS_unshare, -1))
		return fail(err, EPERM, "cannot use a user namespace's capabilities");
	error_set(err, ERR_DENIED, "a seccomp filter refuses:%s", buffer_text(&names));
	return container_advise(CONTAINER_SECCOMP, err);
}
