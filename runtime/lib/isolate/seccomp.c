#include "runtime/lib/isolate/seccomp.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "generated/filters.h" /* defines compiled_filters[FILTER_COUNT] */

#ifndef SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
#define SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV (1UL << 5)
#endif

enum { ENOTSUPP = 524 }; /* the kernel's own, when it has no room to compile a filter */

static int load(enum filter filter, unsigned long flags)
{
	return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &compiled_filters[filter]);
}

int seccomp_confine(enum filter filter, int *ret_listener, struct error *err)
{
	unsigned long listening = SECCOMP_FILTER_FLAG_NEW_LISTENER;
	int result =
		load(filter, ret_listener ? listening | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV : 0);

	if (result < 0 && errno == EINVAL && ret_listener) /* before Linux 5.19 */
		result = load(filter, listening);
	if (result < 0 && errno == EBUSY)
		return fail(
			err, ERR_UNAVAILABLE,
			"cannot broker connections: something above Cordon already has a seccomp "
			"listener; put 'waive = broker' under [policy] to use proxy variables");
	if (result < 0) {
		error_set(err, errno, "cannot load a seccomp filter");
		if (err->code == ENOTSUPP)
			return fail_advising(err, "raise the sysctl net.core.bpf_jit_limit");
		return err->code == ENOMEM ?
			       -1 :
			       fail_advising(err, "the kernel needs CONFIG_SECCOMP_FILTER");
	}
	if (ret_listener)
		*ret_listener = result;
	return 0;
}
