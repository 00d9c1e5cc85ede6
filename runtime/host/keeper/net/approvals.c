#include "runtime/host/keeper/net/approvals.h"

#include <string.h>

#include "runtime/host/keeper/net/egress_link.h"
#include "runtime/host/keeper/net/private.h"

struct approval {
	struct net *net;
	uint32_t egress_id;
	json_t *record;
	json_t *preview; /* its query and the start of its body, which are never journalled; or NULL
			  */
	struct event *timeout;
	LIST_ENTRY(approval) link;
};

static void forget(struct approval *approval)
{
	LIST_REMOVE(approval, link);
	event_drop(&approval->timeout);
	json_decref(approval->record);
	json_decref(approval->preview);
	free(approval);
}

static void tell_egress(struct net *net, uint32_t egress_id, bool approved, const char *detail)
{
	auto_message struct message answer = { .type = MSG_ANSWER, .id = egress_id };

	message_put_number(&answer, approved);
	message_put_text(&answer, detail);
	egress_link_send(net, &answer);
}

static void conclude(struct approval *approval, bool approved, const char *why)
{
	auto_free char *detail = xformat("%s, and %s", json_text(approval->record, "detail"), why);

	tell_egress(approval->net, approval->egress_id, approved, detail);
	forget(approval);
}

static void on_timeout(int fd, short what, void *approval)
{
	conclude(approval, false, "nobody approved it in time");
}

static void add_approval(struct net *net, struct message *message)
{
	auto_free char *prefix = xformat("%s.", net->keeper->sandbox.name),
		       *id = store_random_name(prefix);
	struct approval *approval = xcalloc(1, sizeof(*approval));
	struct note note;

	note_get(message, &note);
	*approval = (struct approval){ net, message->id, note_record(&note) };
	json_object_del(approval->record, "decision");
	approval->preview = note_parts(&note);
	json_put_text(approval->record, "id", id);
	json_put_text(approval->record, "sandbox", net->keeper->sandbox.name);
	LIST_INSERT_HEAD(&net->approvals, approval, link);
	event_after(net->keeper->loop, &approval->timeout, net->keeper->rules->ask_timeout_ms,
		    on_timeout, approval);
}

void approvals_hear_egress(struct net *net, struct message *message)
{
	struct approval *approval;
	size_t count = 0;

	LIST_FOREACH(approval, &net->approvals, link) {
		if (approval->egress_id == message->id) {
			forget(approval);
			return;
		}
		count++;
	}
	if (message->type == MSG_ASK && count < APPROVALS_MAX)
		add_approval(net, message);
	else if (message->type == MSG_ASK)
		tell_egress(net, message->id, false, "too many requests are waiting for approval");
}

void approvals_forget_all(struct net *net)
{
	for (struct approval *approval = LIST_FIRST(&net->approvals), *next; approval;
	     approval = next) {
		next = LIST_NEXT(approval, link);
		forget(approval);
	}
}

json_t *approvals_describe(const struct net *net)
{
	json_t *records = must(json_array());
	const struct approval *approval;

	LIST_FOREACH(approval, &net->approvals, link) {
		json_t *shown = must(json_copy(approval->record));

		json_object_update(shown, approval->preview);
		json_array_insert_new(records, 0, shown);
	}
	return records;
}

int approvals_decide(struct net *net, struct message *request, struct error *err)
{
	const char *id = message_get_text(request);
	bool approved = message_get_number(request, 1);
	const char *by = message_get_text(request);
	const char *rule = message_get_text(request);
	struct approval *approval;

	LIST_FOREACH(approval, &net->approvals, link)
		if (strcmp(json_text(approval->record, "id"), id) == 0)
			break;
	if (!approval)
		return fail(err, ERR_NOT_FOUND, "'%s' is no longer waiting; see 'cordon approvals'",
			    id);

	json_t *record = journal_record("policy", approved ? "approved" : "rejected");
	json_object_update_missing(record, approval->record);
	json_object_del(record, "sandbox");
	json_put_text(record, "by", by);
	json_put_text(record, "always", *rule ? rule : NULL);
	journal_append(&net->keeper->journal, JOURNAL_ACTIONS, record);
	conclude(approval, approved, "the user rejected it");
	return 0;
}
