#include "runtime/api/internal/hold.h"

#include "runtime/api/internal/handle.h"
#include "runtime/api/internal/link.h"
#include "runtime/api/internal/restoring.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/wire/protocol.h"

static void tell_holding(const struct session *session, bool holds)
{
	if (session->listener.holding)
		session->listener.holding(holds);
}

/* Being connected keeps the sandbox's lifetime from ending meanwhile, and renews it afterwards. */
int session_hold(struct session *session, bool still, int *ret_lock, struct error *err)
{
	const struct sandbox *sandbox = &session->sandbox;
	auto_message struct message reply = { 0 };
	int locked = sandbox_lock(sandbox, LOCK_CHANGE, ret_lock, err);

	if (!sandbox_exists(&session->store, sandbox))
		return fail(err, ERR_NOT_FOUND, "the sandbox '%s' was deleted just now",
			    sandbox->name);
	if (locked < 0 || restoring_finish(session, err) < 0 ||
	    link_connect_settled(session, err) < 0)
		return -1;
	if (session->keeper >= 0) /* one that has ended has no lifetime left to renew */
		message_send(session->keeper, &(struct message){ .type = MSG_REVIEW });
	if (!still)
		return 0;
	tell_holding(session, true);
	return link_ask(session, false, &(struct message){ .type = MSG_HOLD }, &reply, err) < 0 ?
		       -1 :
		       0;
}

void session_release(struct session *session, int *lock)
{
	close_fd(&session->keeper);
	close_fd(lock);
	tell_holding(session, false);
}
