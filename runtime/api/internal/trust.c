#include "runtime/api/internal/trust.h"

#include <fcntl.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/wire/ca_stamp.h"
#include "runtime/lib/wire/helper.h"
#include "runtime/lib/wire/protocol.h"
#include "runtime/lib/wire/trust_paths.h"

static int run_helper(const struct sandbox *sandbox, const struct policy *policy,
		      const char *bundle, struct error *err)
{
	auto_message struct message request = { .type = MSG_TRUST }, reply = { 0 };
	auto_buffer struct buffer extra = { 0 };
	int state = sandbox_state(sandbox, err);

	if (state < 0)
		return -1;

	/* For TLS that passes through unread */
	for (size_t i = 0; i < policy->authorities.count; i++)
		buffer_add_text(&extra, policy->authorities.items[i].resolved);
	message_put_text(&request, trust_folder(sandbox, policy));
	message_put_text(&request, bundle);
	message_put_text(&request, buffer_text(&extra));
	message_put_number(&request, state != SANDBOX_STOPPED);
	message_put_fd(&request, FD_SANDBOX, openat(sandbox->folder, ".", O_PATH | O_CLOEXEC));
	if (helper_ask("cordon-trust", &request, &reply, err) < 0)
		return -1;
	if (reply.type == MSG_DONE)
		return 0;
	if (reply.type == MSG_ERROR)
		message_get_error(&reply, err);
	else
		error_set(err, ERR_INTERNAL,
			  "cordon-trust ended without a word; run 'cordon doctor'");
	return fail_within(err, "cannot make the CA of '%s'", sandbox->name);
}

/*
 * Making a CA takes several times as long as starting a sandbox. Throwaways whose policy allows
 * nothing need one only to be told so, and they share it.
 */
const char *trust_folder(const struct sandbox *sandbox, const struct policy *policy)
{
	bool closed = policy->egress.count + policy->authorities.count == 0 &&
		      policy->otherwise.value == OTHERWISE_DENY;

	return sandbox_authority(sandbox->throwaway && closed);
}

int trust_prepare(const struct sandbox *sandbox, const struct policy *policy, bool anew,
		  struct error *err)
{
	auto_fd int folder =
		openat(sandbox->folder, trust_folder(sandbox, policy), O_PATH | O_CLOEXEC);
	auto_free char *found = trust_host_bundle();
	const char *bundle = found ? found : "/dev/null";

	if (!anew && folder >= 0 && stamp_is_current(folder, bundle))
		return 0;
	return run_helper(sandbox, policy, bundle, err);
}
