#include "runtime/confined/egress/approval.h"

#include "runtime/lib/wire/protocol.h"

void approval_try_address(struct egress *egress, struct approval *approval,
			  const struct destination *to, const struct egress_section *section,
			  void (*wake)(void *owner), void *owner)
{
	approval->trial = (struct dial){ egress, to, section, wake, owner, .is_trial = true };
	dial_start(&approval->trial);
}

void approval_ask(struct egress *egress, struct approval *approval, const struct note *note)
{
	egress->last_approval = egress->last_approval % UINT32_MAX + 1;
	approval->id = egress->last_approval;
	LIST_INSERT_HEAD(&egress->approvals, approval, link);

	auto_message struct message question = { .type = MSG_ASK, .id = approval->id };
	note_put(&question, note);
	egress_report(egress, &question);
}

static void forget(struct approval *approval)
{
	approval->id = 0;
	LIST_REMOVE(approval, link);
}

void approval_withdraw(struct egress *egress, struct approval *approval)
{
	dial_close(&approval->trial);
	if (approval->id == 0)
		return;
	egress_report(egress, &(struct message){ .type = MSG_WITHDRAW, .id = approval->id });
	forget(approval);
}

void approval_take_answer(struct egress *egress, struct message *answer)
{
	bool approved = message_get_number(answer, 1);
	struct approval *approval;

	LIST_FOREACH(approval, &egress->approvals, link) {
		if (approval->id == answer->id) {
			forget(approval);
			approval->answered(approval->owner, approved, message_get_text(answer));
			return;
		}
	}
}
