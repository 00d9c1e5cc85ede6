#include "runtime/lib/isolate/caps.h"

#include <errno.h>
#include <sys/capability.h>
#include <sys/prctl.h>

#include "runtime/lib/base/memory.h"

int caps_drop(struct error *err)
{
	cap_t held = cap_get_proc();
	cap_flag_value_t may_lock = CAP_CLEAR;
	int result = held ? cap_get_flag(held, CAP_SETPCAP, CAP_PERMITTED, &may_lock) : -1;

	if (result == 0 && may_lock == CAP_SET)
		result = cap_set_mode(CAP_MODE_NOPRIV);
	else if (result == 0)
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
