#include "runtime/confined/egress/confine.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/isolate/caps.h"
#include "runtime/lib/isolate/landlock.h"
#include "runtime/lib/isolate/seccomp.h"

/*
 * What the resolver and certificate verification read. Hosts rewrite these files, so it is their
 * folders.
 */
static int limit_files(struct error *err)
{
	auto_free char *resolver = realpath("/etc/resolv.conf", NULL);
	auto_free char *resolver_folder = path_parent(resolver ? resolver : "/etc/resolv.conf");
	const struct place places[] = {
		{ "/etc", USE_READ },
		{ "/usr", USE_READ },
		{ "/lib", USE_READ },
		{ "/lib64", USE_READ },
		{ "/nix", USE_READ },
		{ "/var/lib/ca-certificates", USE_READ },
		{ resolver_folder, USE_READ },
		{ "/run/systemd/resolve", USE_READ },
		{ "/run/resolvconf", USE_READ },
	};

	/* Without Landlock the keeper starts nothing, unless the policy waives it. */
	return landlock_abi() > 0 ? landlock_confine(places, COUNT(places), err) : 0;
}

int confine_egress(uid_t uid, gid_t gid, struct error *err)
{
	if (uid != geteuid() && (setgroups(0, NULL) < 0 || setresgid(gid, gid, gid) < 0 ||
				 setresuid(uid, uid, uid) < 0))
		return fail(err, errno, "egress cannot give up root");
	if (chdir("/") < 0 || prctl(PR_SET_DUMPABLE, 0) < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0)
		return fail(err, errno, "egress cannot shield itself");
	if (caps_drop(err) < 0 || limit_files(err) < 0)
		return -1;
	return seccomp_confine(FILTER_EGRESS, NULL, err);
}

/* access() knows nothing of Landlock, and so tells its refusal from the file's own. */
int confine_check_resolver(struct error *err)
{
	auto_fd int file = open("/etc/resolv.conf", O_RDONLY | O_CLOEXEC);

	if (file < 0 && errno == EACCES && access("/etc/resolv.conf", R_OK) == 0)
		return fail(err, ERR_UNAVAILABLE,
			    "to follow the host's /etc/resolv.conf, which has moved");
	return 0;
}
