/* policy set, allow and revoke. */
#include "cli/command.h"
#include "cli/output.h"
#include "cli/settings.h"
#include "runtime/client/amend.h"
#include "runtime/client/describe.h"

static int report_change(const struct arguments *arguments, struct session *session,
			 struct error *err)
{
	json_auto_t *details = must(json_object()), *document = NULL;
	const char *name = session->sandbox.name;

	if (describe_details(session, details, err) < 0 ||
	    sandbox_read_revision(&session->sandbox, 0, &document, err) < 0)
		return FAILED;

	bool needs_restart = json_is_true(json_object_get(details, "needs_restart"));
	if (arguments->json)
		output_json(must(json_pack("{s:s, s:O, s:b}", "name", name, "revision",
					   json_object_get(document, "revision"), "needs_restart",
					   needs_restart)));
	else if (needs_restart)
		output_message(
			"the network rules are in force; the rest of the policy needs a restart: "
			"run 'cordon stop %s'",
			name);
	return 0;
}

static int adjust(const struct arguments *arguments, struct session *session, const char *name,
		  struct error *err)
{
	cleanup_with(settings_free) struct settings settings = { 0 };
	auto_policy struct policy *more = NULL;
	int read = settings_read(arguments, &settings, err);

	if (read < 0)
		return read;
	if (settings.count == 0 || option_value(arguments, OPTION_RESET) ||
	    option_value(arguments, OPTION_PROVIDER))
		return misuse(err, "give the new policy with --policy FILE");
	if (session_load_policy(session,
				(struct policy_choice){ .settings = settings.items,
							.setting_count = settings.count },
				&more, NULL, err) < 0 ||
	    session_open(session, name, err) < 0 || amend_add(session, more, err) < 0)
		return FAILED;
	return report_change(arguments, session, err);
}

static int set(struct arguments *arguments, struct session *session, struct error *err)
{
	auto_free char *label = command_policy_label(arguments);
	auto_policy struct policy *policy = NULL;
	const char *name;

	if (command_take_name(arguments, &name, err) < 0 || command_check_end(arguments, err) < 0)
		return MISUSED;
	if (!option_value(arguments, OPTION_POLICY) && !option_value(arguments, OPTION_PROFILE))
		return adjust(arguments, session, name, err);

	int loaded = command_load_policy(arguments, session, &policy, err);
	if (loaded < 0)
		return loaded;
	if (session_open(session, name, err) < 0 ||
	    amend_replace(session, policy, label, option_value(arguments, OPTION_RESET), err) < 0)
		return FAILED;
	return report_change(arguments, session, err);
}

const struct command policy_set_command = {
	.name = "policy set",
	.usage = "NAME [--policy FILE | --profile PROFILE] [OPTIONS]",
	.summary = "Replace a sandbox's policy",
	.details = "The network rules change at once; the rest, at the sandbox's next start. A "
		   "file with an\n"
		   "error changes nothing. What --mount, --memory and their like have set stays, "
		   "unless the new\n"
		   "policy sets it too.",
	.examples = "cordon policy set api --policy api.ini\ncordon policy set api --memory 8G",
	.options = TAKES(NAME) | TAKES(PROFILE) | TAKES(POLICY) | TAKES(PROVIDER) |
		   SETTING_OPTIONS | TAKES(RESET),
	.run = set,
};

static int take_target(struct arguments *arguments, struct session *session,
		       const char **ret_target, struct error *err)
{
	const char *name;

	if (command_take_name(arguments, &name, err) < 0)
		return MISUSED;
	if (!(*ret_target = arguments_take(arguments)))
		return misuse(err, "give the host");
	return command_check_end(arguments, err) < 0 ? MISUSED : session_open(session, name, err);
}

static int allow(struct arguments *arguments, struct session *session, struct error *err)
{
	static const enum option keys[] = { OPTION_PROTOCOL, OPTION_ACCESS, OPTION_ADDRESS,
					    OPTION_BINARY, OPTION_WEBSOCKET };
	auto_strings struct strings settings = { 0 };
	const char *target;
	int result = take_target(arguments, session, &target, err);

	if (result < 0)
		return result;
	for (size_t i = 0; i < COUNT(keys); i++) {
		const struct option_row *row = &option_rows[keys[i]];
		const struct strings *given = &arguments->values[keys[i]];

		for (size_t j = 0; j < given->count; j++)
			strings_adopt(&settings, xformat("%s=%s", row->name,
							 row->value ? given->items[j] : "yes"));
	}
	return amend_allow(session, target, &settings, err) < 0 ?
		       FAILED :
		       report_change(arguments, session, err);
}

const struct command policy_allow_command = {
	.name = "policy allow",
	.usage = "NAME HOST[:PORT] [OPTIONS]",
	.summary = "Let a sandbox reach one more host, at once",
	.details = "Without a port, 80 and 443 are allowed. Every denial prints the command that "
		   "would lift it.",
	.examples = "cordon policy allow coder-sandbox pypi.org\n"
		    "cordon policy allow api app.test:8080 --access full --address 127.0.0.1\n"
		    "cordon policy allow security-sandbox 192.0.2.0/24:1-65535 --protocol tcp",
	.options = TAKES(NAME) | TAKES(ACCESS) | TAKES(ADDRESS) | TAKES(PROTOCOL) | TAKES(BINARY) |
		   TAKES(WEBSOCKET),
	.run = allow,
};

static int revoke_host(struct arguments *arguments, struct session *session, struct error *err)
{
	const char *target;
	int result = take_target(arguments, session, &target, err);

	if (result < 0)
		return result;
	return amend_revoke(session, target, err) < 0 ? FAILED :
							report_change(arguments, session, err);
}

const struct command policy_revoke_command = {
	.name = "policy revoke",
	.usage = "NAME HOST[:PORT]",
	.summary = "Take a host out of a sandbox's policy, and close its connections",
	.examples = "cordon policy revoke coder-sandbox pypi.org",
	.options = TAKES(NAME),
	.run = revoke_host,
};
