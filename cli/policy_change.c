/* policy set and allow. */
#include "cli/command.h"
#include "cli/output.h"
#include "runtime/client/amend.h"

static void report_change(const struct arguments *arguments, const char *name, bool needs_restart)
{
	if (arguments->json)
		output_json(must(
			json_pack("{s:s, s:b}", "name", name, "needs_restart", needs_restart)));
	else if (needs_restart)
		output_message(
			"the network rules are in force; the rest of the policy needs a restart: "
			"run 'cordon stop %s'",
			name);
}

static int set(struct arguments *arguments, struct session *session, struct error *err)
{
	const char *source = option_value(arguments, OPTION_POLICY), *name;
	auto_policy struct policy *policy = NULL;
	bool needs_restart;

	if (command_take_name(arguments, &name, err) < 0 || command_check_end(arguments, err) < 0)
		return MISUSED;
	if (!source && !(source = option_value(arguments, OPTION_PROFILE)))
		return misuse(err, "give the new policy with --policy FILE");

	int loaded = command_load_policy(arguments, session, &policy, err);
	if (loaded < 0)
		return loaded;
	if (session_open(session, name, err) < 0 ||
	    amend_replace(session, policy, source, &needs_restart, err) < 0)
		return FAILED;
	report_change(arguments, name, needs_restart);
	return 0;
}

const struct command policy_set_command = {
	.name = "policy set",
	.usage = "NAME (--policy FILE | --profile PROFILE)",
	.summary = "Replace a sandbox's policy",
	.details = "The network rules change at once; the rest, at the sandbox's next start. A "
		   "file with an\n"
		   "error changes nothing.",
	.examples = "cordon policy set api --policy api.ini",
	.options = TAKES(NAME) | TAKES(PROFILE) | TAKES(POLICY),
	.run = set,
};

static int allow(struct arguments *arguments, struct session *session, struct error *err)
{
	static const enum option keys[] = { OPTION_ACCESS, OPTION_ADDRESS };
	auto_strings struct strings settings = { 0 };
	const char *name, *target;

	if (command_take_name(arguments, &name, err) < 0)
		return MISUSED;
	if (!(target = arguments_take(arguments)))
		return misuse(err, "give the host to allow");
	if (command_check_end(arguments, err) < 0)
		return MISUSED;
	for (size_t i = 0; i < COUNT(keys); i++)
		if (option_value(arguments, keys[i]))
			strings_adopt(&settings, xformat("%s=%s", option_rows[keys[i]].name,
							 option_value(arguments, keys[i])));
	if (session_open(session, name, err) < 0 ||
	    amend_allow(session, target, &settings, err) < 0)
		return FAILED;
	report_change(arguments, name, false);
	return 0;
}

const struct command policy_allow_command = {
	.name = "policy allow",
	.usage = "NAME HOST[:PORT] [OPTIONS]",
	.summary = "Let a sandbox reach one more host, at once",
	.details = "Without a port, 80 and 443 are allowed. Every denial prints the command that "
		   "would lift it.",
	.examples = "cordon policy allow coder-sandbox pypi.org\n"
		    "cordon policy allow api app.test:8080 --access full --address 127.0.0.1",
	.options = TAKES(NAME) | TAKES(ACCESS) | TAKES(ADDRESS),
	.run = allow,
};
