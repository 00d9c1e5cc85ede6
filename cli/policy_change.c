/* policy set, update, allow and revoke. */
#include "cli/command.h"
#include "cli/output.h"
#include "cli/report.h"
#include "cli/settings.h"
#include "runtime/api/policy_changes.h"

static int report_change(const struct arguments *arguments, const struct session *session,
			 struct policy_change change)
{
	if (arguments->json)
		output_json(must(json_pack("{s:s, s:I, s:b}", "name", session_name(session),
					   "revision", (json_int_t)change.revision, "needs_restart",
					   change.needs_restart)));
	else if (change.needs_restart)
		output_message("the network rules and the lifetime are in force; the rest of the "
			       "policy needs a restart: run 'cordon stop %s'",
			       session_name(session));
	return 0;
}

static int adjust(const struct arguments *arguments, struct session *session, const char *name,
		  struct error *err)
{
	cleanup_with(settings_free) struct settings settings = { 0 };
	auto_policy struct policy *more = NULL;
	struct policy_change change;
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
	    session_open(session, name, err) < 0 ||
	    policy_changes_add(session, more, &change, err) < 0)
		return FAILED;
	return report_change(arguments, session, change);
}

#define WAIT_OPTIONS (TAKES(WAIT) | TAKES(WAIT_TIMEOUT))

static int take_changed(struct arguments *arguments, struct session *session, const char **ret_name,
			struct error *err)
{
	const char *timeout = option_value(arguments, OPTION_WAIT_TIMEOUT);
	uint64_t unused;

	if (timeout && !option_value(arguments, OPTION_WAIT))
		return misuse(
			err,
			"--timeout goes with --wait here; for the sandbox's own, write --lifetime");
	if (command_read_duration(arguments, OPTION_WAIT_TIMEOUT, &unused, err) < 0)
		return MISUSED;
	return command_take_only_name(arguments, session, ret_name, err);
}

static int set(struct arguments *arguments, struct session *session, struct error *err)
{
	auto_free char *label = command_policy_label(arguments);
	auto_policy struct policy *policy = NULL;
	struct policy_change change = { 0 };
	const char *name;
	int named = take_changed(arguments, session, &name, err);

	if (named < 0)
		return named;
	if (!option_value(arguments, OPTION_POLICY) && !option_value(arguments, OPTION_PROFILE))
		return adjust(arguments, session, name, err);

	int loaded = command_load_policy(arguments, session, &policy, err);
	if (loaded < 0)
		return loaded;
	if (session_open(session, name, err) < 0 ||
	    policy_changes_replace(session, policy, label, option_value(arguments, OPTION_RESET),
				   &change, err) < 0)
		return FAILED;
	return report_change(arguments, session, change);
}

const struct subcommand policy_set_command = {
	.name = "policy set",
	.usage = "[NAME] [--policy FILE | --profile PROFILE] [OPTIONS]",
	.summary = "Replace a sandbox's policy",
	.details = "The network rules and the lifetime change at once; the rest, at the sandbox's "
		   "next start. A\n"
		   "file with an error changes nothing. What --mount, --memory, --provider and "
		   "their like have set\n"
		   "stays, unless the new policy sets it too.",
	.examples = "cordon policy set api --policy api.ini\ncordon policy set api --memory 8G",
	.options = TAKES(NAME) | TAKES(PROFILE) | TAKES(POLICY) | TAKES(PROVIDER) |
		   SETTING_OPTIONS | TAKES(RESET) | WAIT_OPTIONS,
	.run = set,
};

/* OpenShell would only audit these, and whoever counts on that should hear of it. */
static void say_what_is_enforced(const struct strings *added)
{
	for (size_t i = 0; i < added->count; i++)
		if (span_ends(span_of(added->items[i]), ":rest") ||
		    span_ends(span_of(added->items[i]), ":websocket"))
			output_message("'%s' names no enforcement, so a new section is enforced; "
				       "add ':audit' to log only",
				       added->items[i]);
}

static int update(struct arguments *arguments, struct session *session, struct error *err)
{
	const struct strings *given = arguments->values;
	struct update wanted = { &given[OPTION_ADD_ENDPOINT],
				 &given[OPTION_REMOVE_ENDPOINT],
				 &given[OPTION_ADD_ALLOW],
				 &given[OPTION_ADD_DENY],
				 &given[OPTION_BINARY],
				 &given[OPTION_REMOVE_RULE],
				 option_value(arguments, OPTION_RULE_NAME) };
	bool is_trial = option_value(arguments, OPTION_DRY_RUN);
	auto_policy struct policy *preview = NULL;
	struct policy_change change = { 0 };
	const char *name;
	int named = take_changed(arguments, session, &name, err);

	if (named < 0)
		return named;
	if (wanted.added->count + wanted.allowed->count == 0 && wanted.binaries->count > 0)
		return misuse(err, "--binary goes with --add-endpoint or --add-allow; a denial and "
				   "a removal hold for every program");
	if (!wanted.added->count && !wanted.removed->count && !wanted.allowed->count &&
	    !wanted.denied->count && !wanted.removed_rules->count)
		return misuse(err, "give --add-endpoint, --remove-endpoint, --remove-rule, "
				   "--add-allow or --add-deny");
	if (wanted.rule_name && wanted.added->count != 1)
		return misuse(err, "--rule-name goes with exactly one --add-endpoint");
	if ((is_trial ? session_find : session_open)(session, name, err) < 0 ||
	    (is_trial ? policy_changes_preview(session, &wanted, &preview, err) :
			policy_changes_update(session, &wanted, &change, err)) < 0)
		return FAILED;
	say_what_is_enforced(wanted.added);
	if (!is_trial)
		return report_change(arguments, session, change);
	report_policy(preview, arguments->json);
	return 0;
}

const struct subcommand policy_update_command = {
	.name = "policy update",
	.usage = "[NAME] OPTIONS",
	.summary = "Add and remove endpoints and rules, in OpenShell's words",
	.details = "All of it takes effect at once, or none. PROTOCOL is rest, websocket or tcp.",
	.examples = "cordon policy update api --add-endpoint "
		    "api.github.com:443:read-only:rest:enforce\n"
		    "cordon policy update api --add-allow "
		    "'api.github.com:443:POST:/repos/*/issues' --dry-run",
	.options = TAKES(NAME) | TAKES(ADD_ENDPOINT) | TAKES(REMOVE_ENDPOINT) | TAKES(ADD_ALLOW) |
		   TAKES(ADD_DENY) | TAKES(BINARY) | TAKES(DRY_RUN) | TAKES(RULE_NAME) |
		   TAKES(REMOVE_RULE) | WAIT_OPTIONS,
	.run = update,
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

static int add_rules(const struct arguments *arguments, struct strings *settings, struct error *err)
{
	const struct strings *methods = &arguments->values[OPTION_METHOD],
			     *paths = &arguments->values[OPTION_RULE_PATH];
	auto_buffer struct buffer list = { 0 };

	if (methods->count + paths->count == 0)
		return 0;
	if (option_value(arguments, OPTION_ACCESS) || option_value(arguments, OPTION_PROTOCOL))
		return misuse(err, "--method and --path take the place of --access and --protocol; "
				   "leave those out");
	for (size_t i = 0; i < methods->count; i++)
		buffer_printf(&list, "%s%s", i ? "," : "", methods->items[i]);
	for (size_t i = 0; i == 0 || i < paths->count; i++)
		strings_adopt(settings,
			      xformat("allow=%s %s", methods->count ? buffer_text(&list) : "GET",
				      paths->count ? paths->items[i] : "/**"));
	return 0;
}

static int allow(struct arguments *arguments, struct session *session, struct error *err)
{
	static const enum option keys[] = { OPTION_PROTOCOL, OPTION_ACCESS,    OPTION_ADDRESS,
					    OPTION_BINARY,   OPTION_WEBSOCKET, OPTION_PRIVATE };
	auto_strings struct strings settings = { 0 };
	struct policy_change change;
	const char *target;
	int result = take_target(arguments, session, &target, err);

	if (result < 0 || (result = add_rules(arguments, &settings, err)) < 0)
		return result;
	for (size_t i = 0; i < COUNT(keys); i++) {
		const struct option_row *row = &option_rows[keys[i]];
		const struct strings *given = &arguments->values[keys[i]];

		for (size_t j = 0; j < given->count; j++)
			strings_adopt(&settings, xformat("%s=%s", row->name,
							 row->value ? given->items[j] : "yes"));
	}
	if (policy_changes_allow(session, target, &settings, &change, err) < 0)
		return FAILED;
	policy_changes_warn_if_private(session, target);
	return report_change(arguments, session, change);
}

const struct subcommand policy_allow_command = {
	.name = "policy allow",
	.usage = "NAME HOST[:PORT] [OPTIONS]",
	.summary = "Let a sandbox reach one more host, at once",
	.details = "Without a port, 80 and 443 are allowed. Every denial prints the command that "
		   "would lift it.",
	.examples = "cordon policy allow coder-sandbox pypi.org\n"
		    "cordon policy allow api api.example.com --method POST --path '/v1/orders/*'\n"
		    "cordon policy allow api host.cordon.internal:5432 --protocol tcp\n"
		    "cordon policy allow security-sandbox 192.0.2.0/24:1-65535 --protocol tcp",
	.options = TAKES(NAME) | TAKES(ACCESS) | TAKES(ADDRESS) | TAKES(PROTOCOL) | TAKES(BINARY) |
		   TAKES(WEBSOCKET) | TAKES(METHOD) | TAKES(RULE_PATH) | TAKES(PRIVATE),
	.run = allow,
};

static int revoke_host(struct arguments *arguments, struct session *session, struct error *err)
{
	struct policy_change change;
	const char *target;
	int result = take_target(arguments, session, &target, err);

	if (result < 0)
		return result;
	if (policy_changes_revoke(session, target, &change, err) < 0)
		return FAILED;
	return report_change(arguments, session, change);
}

const struct subcommand policy_revoke_command = {
	.name = "policy revoke",
	.usage = "NAME HOST[:PORT]",
	.summary = "Take a host out of a sandbox's policy, and close its connections",
	.examples = "cordon policy revoke coder-sandbox pypi.org",
	.options = TAKES(NAME),
	.run = revoke_host,
};
