#include "runtime/lib/plan/plan.h"

void plan_adopt_runs(struct plan *plan, const struct inspection_facts *facts, enum purpose purpose)
{
	while (plan->attempts.count < facts->runs.count)
		list_append(&plan->arena, &plan->attempts)->purpose = purpose;
}

struct run *plan_add_run(struct plan *plan, struct inspection_facts *facts, const char *script,
			 struct attempt attempt)
{
	*list_append(&plan->arena, &plan->attempts) = attempt;
	return facts_add_run(facts, script);
}

const struct source *plan_find_source(const struct plan *plan, const char *path)
{
	for (size_t i = 0; i < plan->sources.count; i++)
		if (strcmp(plan->sources.items[i].path, path) == 0)
			return &plan->sources.items[i];
	return NULL;
}

int plan_check_accepted(const char *rule, struct error *err)
{
	static const char rules[] =
		"credential-used, decoy-printed, read-credentials, persistence, "
		"ran-download, shell-on-socket, mass-deletion, probing, "
		"hidden-text, asks-for-credentials, incomplete";

	if (strcmp(rule, "decoy-sent") == 0)
		return fail(err, ERR_INVALID,
			    "--accept 'decoy-sent': a theft cannot be accepted; leave it out, and "
			    "do not use the code");
	for (struct span rest = span_of(rules), name; span_next(&rest, ", ", &name);)
		if (span_is(name, rule))
			return 0;
	return fail(err, ERR_INVALID, "--accept '%.80s' is not a rule; use one of %s", rule, rules);
}

void plan_put(struct message *message, const struct inspection_facts *facts,
	      const struct plan *plan)
{
	auto_buffer struct buffer text = { 0 };

	facts_write(facts, &text);
	message_put_span(message, buffer_span(&text));
	for (size_t i = 0; i < facts->runs.count; i++) {
		const struct attempt *attempt = &plan->attempts.items[i];

		message_put_number(message, attempt->purpose);
		message_put_number(message, attempt->retries);
		message_put_number(message, attempt->began);
		message_put_number(message, attempt->ended);
	}
	message_put_number(message, plan->sources.count);
	for (size_t i = 0; i < plan->sources.count; i++) {
		const struct source *source = &plan->sources.items[i];

		message_put_text(message, source->path);
		message_put_span(message, source->text);
		message_put_number(message, source->is_prose);
		message_put_text(message, source->unread);
	}
	message_put_list(message, plan->accepted.items);
	message_put_list(message, plan->variables.items);
}

bool plan_get(struct message *message, struct inspection_facts *facts, struct plan *plan)
{
	bool has_facts = facts_read(message_get_span(message), facts);

	for (size_t i = 0; i < facts->runs.count; i++) {
		struct attempt *attempt = list_append(&plan->arena, &plan->attempts);

		attempt->purpose = (enum purpose)message_get_number(message, PURPOSES - 1);
		attempt->retries = message_get_number(message, UINT32_MAX);
		attempt->began = message_get_number(message, UINT64_MAX);
		attempt->ended = message_get_number(message, UINT64_MAX);
	}
	for (uint64_t left = message_get_number(message, SOURCES_MAX + RUNS_MAX); left > 0;
	     left--) {
		struct source *source = list_append(&plan->arena, &plan->sources);

		source->path = message_get_text(message);
		source->text = message_get_span(message);
		source->is_prose = message_get_number(message, 1);
		source->unread = message_get_text(message);
	}
	message_get_list(message, &plan->accepted);
	message_get_list(message, &plan->variables);
	return has_facts && !message->malformed;
}

void plan_free(struct plan *plan)
{
	strings_free(&plan->accepted);
	strings_free(&plan->variables);
	arena_free(&plan->arena);
}
