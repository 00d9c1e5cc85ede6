#include "runtime/host/keeper/net/approvals.h"

#include <string.h>

#include "runtime/host/keeper/net/egress_link.h"
#include "runtime/lib/wire/protocol.h"

struct question {
	struct keeper *keeper;
	uint32_t asker; /* egress's name for it */
	json_t *record;
	struct event *timeout;
	LIST_ENTRY(question) link;
};

static void forget(struct question *question)
{
	LIST_REMOVE(question, link);
	event_drop(&question->timeout);
	json_decref(question->record);
	free(question);
}

static void tell_egress(struct keeper *keeper, uint32_t asker, bool approved, const char *detail)
{
	auto_message struct message answer = { .type = MSG_ANSWER, .id = asker };

	message_put_number(&answer, approved);
	message_put_text(&answer, detail);
	egress_link_tell(keeper, &answer);
}

static void settle(struct question *question, bool approved, const char *why)
{
	auto_free char *detail = xformat("%s, and %s", json_text(question->record, "detail"), why);

	tell_egress(question->keeper, question->asker, approved, detail);
	forget(question);
}

static void on_timeout(int fd, short what, void *question)
{
	settle(question, false, "nobody approved it in time");
}

static void add_question(struct keeper *keeper, struct message *message)
{
	auto_free char *prefix = xformat("%s.", keeper->sandbox.name),
		       *id = store_random_name(prefix);
	struct question *question = xcalloc(1, sizeof(*question));
	struct note note;

	note_get(message, &note);
	*question = (struct question){ keeper, message->id, note_record(&note) };
	json_object_del(question->record, "decision");
	json_put_text(question->record, "id", id);
	json_put_text(question->record, "sandbox", keeper->sandbox.name);
	LIST_INSERT_HEAD(&keeper->questions, question, link);
	event_after(keeper->loop, &question->timeout, keeper->rules->ask_timeout_ms, on_timeout,
		    question);
}

void approvals_hear_egress(struct keeper *keeper, struct message *message)
{
	struct question *question;
	size_t count = 0;

	LIST_FOREACH(question, &keeper->questions, link) {
		if (question->asker == message->id) {
			forget(question);
			return;
		}
		count++;
	}
	if (message->type == MSG_ASK && count < APPROVALS_MAX)
		add_question(keeper, message);
	else if (message->type == MSG_ASK)
		tell_egress(keeper, message->id, false,
			    "too many requests are waiting for approval");
}

void approvals_forget_all(struct keeper *keeper)
{
	for (struct question *question = LIST_FIRST(&keeper->questions), *next; question;
	     question = next) {
		next = LIST_NEXT(question, link);
		forget(question);
	}
}

json_t *approvals_describe(const struct keeper *keeper)
{
	json_t *records = must(json_array());
	const struct question *question;

	LIST_FOREACH(question, &keeper->questions, link)
		json_array_insert(records, 0, question->record);
	return records;
}

int approvals_decide(struct client *client, struct message *request, struct error *err)
{
	struct keeper *keeper = client->keeper;
	const char *id = message_get_text(request);
	bool approved = message_get_number(request, 1);
	struct question *question;

	LIST_FOREACH(question, &keeper->questions, link)
		if (strcmp(json_text(question->record, "id"), id) == 0)
			break;
	if (!question)
		return fail(err, 0, "'%s' is no longer waiting; see 'cordon approvals'", id);

	json_t *record = journal_record("policy", approved ? "approved" : "rejected");
	json_object_update_missing(record, question->record);
	journal_append(&keeper->journals[JOURNAL_ACTIONS], record);
	settle(question, approved, "the user rejected it");
	client_send_done(client);
	return 0;
}
