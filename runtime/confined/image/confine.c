#include "runtime/confined/image/confine.h"

#include <errno.h>
#include <grp.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/isolate/caps.h"
#include "runtime/lib/isolate/landlock.h"
#include "runtime/lib/isolate/namespaces.h"
#include "runtime/lib/isolate/owner.h"
#include "runtime/lib/isolate/seccomp.h"
#include "runtime/lib/wire/helper.h"

/* An archive is open already. Without Landlock, location.c alone keeps entries in their tree. */
static int limit_files(int source, bool is_folder, int base, int work, struct error *err)
{
	struct fd_path read = fd_path(source), beneath = fd_path(base), written = fd_path(work);
	const struct place places[] = { { written.text, USE_WRITE },
					{ read.text, USE_READ },
					{ beneath.text, USE_READ } };
	size_t count = base >= 0 ? 3 : is_folder ? 2 : 1;

	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
		return fail(err, errno, "cannot set no_new_privs");
	return landlock_abi() > 0 ? landlock_confine(places, count, err) : 0;
}

/* Root can import a folder that only root can read. Containers have only the wider capability. */
static int become_owner(struct identity owner, bool is_folder, struct error *err)
{
	if (owner.borrowed && (prctl(PR_SET_KEEPCAPS, 1) < 0 || setgroups(0, NULL) < 0 ||
			       setresgid(owner.gid, owner.gid, owner.gid) < 0 ||
			       setresuid(owner.uid, owner.uid, owner.uid) < 0))
		return fail(err, errno, "cordon-image cannot give up root");
	if (is_folder && (caps_keep_only("cap_dac_read_search=ep") == 0 ||
			  caps_keep_only("cap_dac_override=ep") == 0))
		return 0;
	return caps_drop(err);
}

int confine_unpacker(int source, int base, int work, struct error *err)
{
	struct identity owner = identity_choose(); /* while /proc can still be read */
	struct stat status;

	if (fstat(source, &status) < 0)
		return fail(err, errno, "cannot read it");
	/* A workload may have closed files of its layer to their owner. */
	if ((base >= 0 && owner_override_modes(err) < 0) ||
	    limit_files(source, S_ISDIR(status.st_mode), base, work, err) < 0 ||
	    become_owner(owner, S_ISDIR(status.st_mode), err) < 0)
		return -1;

	/* A change of user clears the signal, so it is asked for now, when it may be too late. */
	if (prctl(PR_SET_DUMPABLE, 0) < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0)
		return fail(err, errno, "cordon-image cannot shield itself");
	if (poll(&(struct pollfd){ .fd = HELPER_SOCKET }, 1, 0) != 0)
		return fail(err, ERR_UNAVAILABLE, "cordon has gone");
	return seccomp_confine(FILTER_IMAGE, NULL, err);
}
