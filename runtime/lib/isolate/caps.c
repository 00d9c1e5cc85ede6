#include "runtime/lib/isolate/caps.h"

#include <errno.h>
#include <linux/securebits.h>
#include <sys/capability.h>
#include <sys/prctl.h>

#include "runtime/lib/base/memory.h"

/* libcap's CAP_MODE_NOPRIV would lock SECBIT_KEEP_CAPS too, which ping has to be able to set. */
static int lock_out(void)
{
	for (cap_value_t capability = 0; capability < cap_max_bits(); capability++)
		if (cap_drop_bound(capability) < 0)
			return -1;
	return cap_set_secbits(SECBIT_NOROOT | SECBIT_NOROOT_LOCKED | SECBIT_NO_SETUID_FIXUP |
			       SECBIT_NO_SETUID_FIXUP_LOCKED | SECBIT_NO_CAP_AMBIENT_RAISE |
			       SECBIT_NO_CAP_AMBIENT_RAISE_LOCKED);
}

int caps_drop(struct error *err)
{
	cap_t held = cap_get_proc();
	cap_flag_value_t may_lock = CAP_CLEAR;
	int result = held ? cap_get_flag(held, CAP_SETPCAP, CAP_PERMITTED, &may_lock) : -1;

	if (result == 0 && may_lock == CAP_SET)
		result = caps_keep_only("cap_setpcap=ep") < 0 ? -1 : lock_out();
	if (result == 0)
		result = cap_clear(held) < 0 ? -1 : cap_set_proc(held);
	if (result == 0)
		result = prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	if (result < 0)
		error_set(err, errno, "cannot drop capabilities");
	cap_free(held);
	return result;
}

int caps_keep_only(const char *capability)
{
	cap_t wanted = must(cap_from_text(capability));
	int result = cap_set_proc(wanted);

	cap_free(wanted);
	return result;
}
