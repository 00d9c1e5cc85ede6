/* approvals, approve and reject. */
#include "runtime/api/approvals.h"
#include "cli/command.h"
#include "cli/output.h"

static void print_more(const struct journal_record *request)
{
	const char *rule = json_text(request->object, "always");

	output_line("%s", "");
	output_line("%s", request->id);
	if (*request->query)
		output_line("  query:    %s", request->query);
	if (*request->body)
		output_line("  body:     %s", request->body);
	output_line("  --always: %s", *rule ? rule : "no simple rule covers it");
}

static int list(struct arguments *arguments, struct session *session, struct error *err)
{
	auto_journal_records struct journal_records waiting = { 0 };
	const char *name = NULL;

	if (command_take_optional_name(arguments, &name, err) < 0)
		return MISUSED;
	if (approvals_list(session, name, &waiting, err) < 0)
		return FAILED;

	json_auto_t *rows = journal_records_json(&waiting);
	output_rows("approvals", rows, "id binary host port method path detail", arguments->json);
	for (size_t i = 0; i < waiting.count && !arguments->json; i++)
		print_more(&waiting.items[i]);
	return 0;
}

const struct subcommand approvals_command = {
	.name = "approvals",
	.usage = "[NAME]",
	.summary = "List the requests that wait for approval",
	.details = "A request waits where the policy has 'default = ask' under [network].",
	.examples = "cordon approvals",
	.options = TAKES(NAME),
	.run = list,
};

static int decide(struct arguments *arguments, struct session *session, bool approved,
		  struct error *err)
{
	const char *id = arguments_take(arguments);

	if (!id)
		return misuse(err, "give an id from 'cordon approvals'");
	if (command_check_end(arguments, err) < 0)
		return MISUSED;
	if (approvals_answer(session, id, approved, option_value(arguments, OPTION_ALWAYS), err) <
	    0)
		return FAILED;
	if (arguments->json)
		output_json(must(json_pack("{s:s, s:b}", "id", id, "approved", approved)));
	return 0;
}

static int approve(struct arguments *arguments, struct session *session, struct error *err)
{
	return decide(arguments, session, true, err);
}

const struct subcommand approve_command = {
	.name = "approve",
	.usage = "ID [--always]",
	.summary = "Let a waiting request pass",
	.examples = "cordon approve api.3fa2c19b --always",
	.options = TAKES(ALWAYS),
	.run = approve,
};

static int reject(struct arguments *arguments, struct session *session, struct error *err)
{
	return decide(arguments, session, false, err);
}

const struct subcommand reject_command = {
	.name = "reject",
	.usage = "ID",
	.summary = "Deny a waiting request",
	.examples = "cordon reject api.3fa2c19b",
	.run = reject,
};
