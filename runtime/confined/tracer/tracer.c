#include "runtime/confined/tracer/tracer.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/confined/tracer/calls.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/isolate/caps.h"
#include "runtime/lib/isolate/seccomp.h"
#include "runtime/lib/wire/layout.h"

/* The one capability that it keeps holds only within the sandbox. */
static int confine_self(struct tracer *tracer)
{
	int kept[] = { tracer->listener, tracer->keeper, tracer->namespaces.users,
		       tracer->namespaces.mounts };
	pid_t keeper = getppid();
	struct error ignored;

	fd_close_others(kept, COUNT(kept));
	signal(SIGTERM, SIG_DFL);
	tracer->tracees.proc = open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (tracer->tracees.proc < 0 || namespaces_enter(&tracer->namespaces) < 0 ||
	    prctl(PR_SET_KEEPCAPS, 1) < 0 ||
	    namespaces_become_user(tracer->identity, SANDBOX_ID, &ignored) < 0 ||
	    caps_keep_only("cap_sys_ptrace=ep") < 0)
		return -1;
	return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 ||
			       getppid() != keeper ?
		       -1 :
		       seccomp_confine(FILTER_TRACER, NULL, &ignored);
}

static void serve(struct tracer *tracer, const struct seccomp_notif *call)
{
	struct tracee *tracee = tracee_find(&tracer->tracees, (pid_t)call->pid);
	struct passed_call passed = { *call, tracee ? tracee->process : 0 };
	int refusal = calls_refusal(&call->data);
	struct seccomp_notif_resp answer = {
		call->id, .error = -refusal,
		.flags = refusal ? 0U : (uint32_t)SECCOMP_USER_NOTIF_FLAG_CONTINUE
	};

	if (tracee)
		calls_record(&tracer->tracees, tracee, &call->data);
	if (call->data.nr != SYS_connect)
		ioctl(tracer->listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
	else if (write(tracer->keeper, &passed, sizeof(passed)) != sizeof(passed))
		_exit(1);
}

void tracer_main(struct tracer *tracer)
{
	if (confine_self(tracer) < 0)
		_exit(1);
	for (;;) {
		struct seccomp_notif call = { 0 };

		if (ioctl(tracer->listener, SECCOMP_IOCTL_NOTIF_RECV, &call) == 0)
			serve(tracer, &call);
		else if (errno != EINTR && errno != ENOENT)
			_exit(1);
	}
}
