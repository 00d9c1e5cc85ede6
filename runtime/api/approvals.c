#include "runtime/api/approvals.h"

#include <unistd.h>

#include "policy/decide.h"
#include "policy/learn.h"
#include "runtime/api/internal/running.h"
#include "runtime/api/policy_changes.h"
#include "runtime/api/sandboxes.h"
#include "runtime/lib/base/environment.h"

int approvals_list(struct session *session, const char *name, struct journal_records *waiting,
		   struct error *err)
{
	json_auto_t *items = must(json_array());
	int result = running_gather(session, name, "approvals", items, err);

	journal_records_read(waiting, items);
	approvals_add_rules(waiting);
	return result;
}

/* Whether the query decides if a request is for the section's endpoint of calls. */
static bool finds_calls_by_query(const struct egress_section *section)
{
	for (size_t i = 0; section->protocol.value > PROTOCOL_TCP && i < section->allow.count; i++)
		if (section->allow.items[i].constraints.count > 0)
			return true;
	return false;
}

/*
 * Judges the request again, to find the settings of the rule that it lacked. Its record has neither
 * body nor query, nor the program's ancestors, so where those could matter the rule is narrower, or
 * there is none and the result is false.
 */
static bool choose_rule(const struct policy *policy, const struct journal_record *record,
			struct strings *settings)
{
	struct destination to = { .port = record->port,
				  .programs = { (char *[]){ (char *)record->binary, NULL }, 1 } };
	struct request request = { &to, record->method,
				   .is_websocket = strcmp(record->protocol, "websocket") == 0 };
	bool is_tcp = strcmp(record->protocol, "tcp") == 0;
	auto_arena struct arena arena = { 0 };
	struct error ignored;

	/* A star in the program's name, which the workload chose, would be a wildcard. */
	if (strchr(record->binary, '*') || !host_parse(span_of(record->host), &to.host))
		return false;
	if (!is_tcp && (!learn_can_spell(record->method, record->path) ||
			target_parse(&arena, span_of(record->path), &request.target, &ignored) < 0))
		return false;

	struct ruling ruling =
		is_tcp ? policy_decide_tcp(policy, &to) : policy_decide(policy, &request);
	if (ruling.decision == DECISION_DENY || ruling.calls ||
	    finds_calls_by_query(ruling.section))
		return false;
	strings_adopt(settings, is_tcp ? xstrdup("protocol=tcp") :
					 xformat("allow=%s %s", record->method, record->path));
	if (request.is_websocket)
		strings_add(settings, "websocket=yes");
	if (ruling.section->binaries.count > 0 ||
	    (ruling.decision == DECISION_ASK && strcmp(ruling.origin, record->rule) != 0))
		strings_adopt(settings, xformat("binary=%s", record->binary));
	return true;
}

static char *target_of(const struct journal_record *request)
{
	return xformat(strchr(request->host, ':') ? "[%s]:%u" : "%s:%u", request->host,
		       request->port);
}

/* Returns the rule in words, or NULL if there is none. */
static char *find_rule(const struct journal_record *request, struct strings *settings)
{
	auto_session struct session *session = session_new(NULL);
	auto_policy struct policy *policy = NULL;
	auto_free char *target = target_of(request);
	struct buffer words = { 0 };
	struct error ignored;

	if (session_find(session, request->sandbox, &ignored) < 0 ||
	    session_read_policy(session, &policy, &ignored) < 0 || session_is_throwaway(session) ||
	    !choose_rule(policy, request, settings))
		return NULL;
	buffer_add_text(&words, target);
	for (size_t i = 0; i < settings->count; i++)
		buffer_printf(&words, " %s", settings->items[i]);
	return buffer_take_text(&words);
}

void approvals_add_rules(const struct journal_records *waiting)
{
	for (size_t i = 0; i < waiting->count; i++) {
		auto_strings struct strings settings = { 0 };
		auto_free char *rule = find_rule(&waiting->items[i], &settings);

		json_put_text(waiting->items[i].object, "always", rule);
	}
}

static int decide(struct session *session, const char *id, bool approved, const char *rule,
		  struct error *err)
{
	const char *user = environment_get("USER");
	auto_free char *who = xformat("%s (uid %u)", user ? user : "a user", (unsigned)getuid());
	auto_message struct message order = { .type = MSG_DECIDE };

	message_put_text(&order, id);
	message_put_number(&order, approved);
	message_put_text(&order, who);
	message_put_text(&order, rule);
	return running_order(session, &order, err);
}

int approvals_answer(struct session *session, const char *id, bool approved, bool always,
		     struct error *err)
{
	auto_free char *name = span_dup(span_first(span_of(id), strcspn(id, ".")));
	auto_journal_records struct journal_records waiting = { 0 };
	auto_strings struct strings settings = { 0 };
	auto_free char *rule = NULL, *target = NULL;
	struct policy_change change;

	if (!strchr(id, '.'))
		return fail(err, ERR_INVALID,
			    "'%s' is not a request's id; 'cordon approvals' lists them", id);
	if (approvals_list(session, name, &waiting, err) < 0)
		return -1;
	for (size_t i = 0; approved && always && !target && i < waiting.count; i++) {
		if (strcmp(waiting.items[i].id, id) == 0) {
			rule = find_rule(&waiting.items[i], &settings);
			target = target_of(&waiting.items[i]);
		}
	}
	if (rule)
		session_notify(session, "adding the rule: %s", rule);
	if (decide(session, id, approved, rule, err) < 0)
		return -1;
	if (target && !rule)
		return fail(err, ERR_INVALID,
			    "it was approved this once, since no simple rule covers it; use "
			    "'cordon policy set'");
	return rule ? policy_changes_allow(session, target, &settings, &change, err) : 0;
}
