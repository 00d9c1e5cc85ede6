/* policy list, get, check and keys. */
#include <stdio.h>

#include "cli/output.h"
#include "cli/report.h"
#include "policy/profile.h"
#include "runtime/api/describe.h"
#include "runtime/api/policy_changes.h"
#include "runtime/api/sandboxes.h"

static void add_profiles(json_t *objects, struct table *table)
{
	auto_strings struct strings names = { 0 };

	profile_list(&names);
	for (size_t i = 0; i < names.count; i++) {
		auto_profile struct profile profile = { 0 };
		json_t *object = must(json_object());
		struct error err;
		auto_free char *summary = profile_find(names.items[i], false, &profile, &err) == 0 ?
						  profile_summary(&profile) :
						  xstrdup(err.text);
		const char *source = profile.path ? profile.path : "built-in";

		json_put_text(object, "name", names.items[i]);
		json_put_text(object, "source", source);
		json_put_text(object, "summary", summary);
		json_array_append_new(objects, object);
		table_add(table, "%s", names.items[i]);
		table_add(table, "%s", source);
		table_add(table, "%s", summary);
	}
}

/* One whose policy cannot be read is warned of, and listed without it. */
static void add_sandbox(struct session *session, const struct sandbox_summary *summary,
			json_t *objects, struct table *table)
{
	auto_arena struct arena arena = { 0 };
	struct sandbox_details details = { 0 };
	json_t *object = summary_json(summary);
	struct error err;

	if (session_find(session, summary->name, &err) < 0 ||
	    describe_in_detail(session, &arena, &details, &err) < 0)
		output_message("%s", err.text);
	else
		details_json(&details, object);
	json_array_append_new(objects, object);

	auto_free char *egress = output_words(&details.egress);
	table_add(table, "%s", summary->name);
	table_add(table, "%s", summary->profile);
	table_add(table, "%zu read, %zu write", details.read.count, details.write.count);
	table_add(table, "%s", *egress ? egress : "none");
}

static int list_all(struct session *session, bool json, struct error *err)
{
	json_auto_t *object = must(json_pack("{s:[], s:[]}", "profiles", "sandboxes"));
	auto_arena struct arena arena = { 0 };
	struct overview all = { 0 };

	if (describe_all(session, &arena, &all, err) < 0)
		return FAILED;

	struct table profiles = table_new("PROFILE SOURCE SUMMARY"),
		     sandboxes = table_new("SANDBOX POLICY GRANTS EGRESS");
	add_profiles(json_object_get(object, "profiles"), &profiles);
	for (size_t i = 0; i < all.sandboxes.count; i++)
		add_sandbox(session, &all.sandboxes.items[i], json_object_get(object, "sandboxes"),
			    &sandboxes);
	if (json) {
		strings_free(&profiles.cells);
		strings_free(&sandboxes.cells);
		output_json(take_pointer(&object));
		return 0;
	}
	table_print(&profiles);
	putchar('\n');
	table_print(&sandboxes);
	return 0;
}

static int list_revisions(struct session *session, const char *name, bool json, struct error *err)
{
	json_auto_t *rows = must(json_array());
	auto_arena struct arena arena = { 0 };
	struct policy_revisions revisions = { 0 };

	if (session_find(session, name, err) < 0 ||
	    policy_changes_list(session, &revisions, &arena, err) < 0)
		return FAILED;
	for (size_t i = revisions.count; i-- > 0;)
		json_array_append_new(rows, json_pack("{s:I, s:s, s:s}", "revision",
						      (json_int_t)revisions.items[i].revision,
						      "time", revisions.items[i].time, "change",
						      revisions.items[i].change));
	output_rows("revisions", rows, "revision time change", json);
	return 0;
}

static int list(struct arguments *arguments, struct session *session, struct error *err)
{

	const char *name = NULL;
	int named = command_is_openshell() ?
			    command_take_only_name(arguments, session, &name, err) :
			    command_take_optional_name(arguments, &name, err);

	if (named < 0)
		return named;
	if (name)
		return list_revisions(session, name, arguments->json, err);
	return list_all(session, arguments->json, err);
}

const struct subcommand policy_list_command = {
	.name = "policy list",
	.usage = "[NAME]",
	.summary = "List the profiles and each sandbox's policy, or one sandbox's revisions",
	.details = "Your own profiles are the .ini files in ~/.config/cordon/profiles.",
	.examples = "cordon policy list\ncordon policy list api",
	.options = TAKES(NAME),
	.run = list,
};

static int read_stored(const struct arguments *arguments, struct session *session,
		       struct policy **ret_policy, struct error *err)
{
	const char *wanted = option_value(arguments, OPTION_REVISION);
	uint64_t revision;

	if (!wanted)
		return session_read_policy(session, ret_policy, err);
	if (!span_to_number(span_of(wanted), UINT32_MAX, &revision))
		return misuse(err, "'%s' is not a revision; write it like --rev 2", wanted);
	return policy_changes_read(session, revision, ret_policy, err);
}

static int get(struct arguments *arguments, struct session *session, struct error *err)
{
	bool of_sandbox = command_means_sandbox(arguments);
	auto_policy struct policy *policy = NULL;

	int result = of_sandbox ? command_find_sandbox(arguments, session, err) :
				  command_check_end(arguments, err);
	if (result == 0)
		result = of_sandbox ? read_stored(arguments, session, &policy, err) :
				      command_load_policy(arguments, session, &policy, err);
	if (policy)
		report_policy(policy, arguments->json);
	return result;
}

const struct subcommand policy_get_command = {
	.name = "policy get",
	.usage = "[NAME | --profile PROFILE | --policy FILE]",
	.summary = "Print a policy, flattened, as INI",
	.details = "With --json, each value comes with the file and line that it came from.",
	.examples = "cordon policy get api\ncordon policy get --profile debug > mine.ini",
	.options = TAKES(NAME) | TAKES(PROFILE) | TAKES(POLICY) | TAKES(REVISION) | TAKES(FULL),
	.run = get,
};

static int check(struct arguments *arguments, struct session *session, struct error *err)
{
	const char *file = option_value(arguments, OPTION_POLICY);
	auto_strings struct strings problems = { 0 };
	auto_policy struct policy *policy = NULL;

	if (!file && !(file = arguments_take(arguments)))
		return misuse(err, "give the policy file to check");
	if (command_check_end(arguments, err) < 0)
		return MISUSED;
	if (session_load_policy(session, (struct policy_choice){ .file = file }, &policy, &problems,
				err) < 0 &&
	    problems.count == 0)
		return FAILED;
	if (policy)
		command_print_notes(&policy->notes);
	if (arguments->json)
		output_json(must(json_pack("{s:b, s:o}", "ok", policy != NULL, "errors",
					   json_from_strings(&problems))));
	else if (policy)
		output_line("%s: ok", file);
	else
		return output_problems(&problems, err);
	return policy ? 0 : 1;
}

const struct subcommand policy_check_command = {
	.name = "policy check",
	.usage = "FILE",
	.summary = "Check a policy file, and report all its errors",
	.examples = "cordon policy check api.ini",
	.options = TAKES(POLICY),
	.run = check,
};

static int keys(struct arguments *arguments, struct session *session, struct error *err)
{
	json_auto_t *rows = must(json_array());
	const struct key *key;

	if (command_check_end(arguments, err) < 0)
		return MISUSED;
	for (size_t i = 0; (key = schema_key_at(i)); i++) {
		if (arguments->json)
			json_array_append_new(rows,
					      json_pack("{s:s, s:s, s:s}", "section", key->section,
							"key", key->name, "help", key->help));
		else
			output_line("[%s]%*s%-19s%s", key->section,
				    13 - (int)span_of(key->section).length, "", key->name,
				    key->help);
	}
	if (arguments->json)
		output_json_member("keys", take_pointer(&rows));
	return 0;
}

const struct subcommand policy_keys_command = {
	.name = "policy keys",
	.usage = "[--json]",
	.summary = "List the sections and keys that a policy may have",
	.examples = "cordon policy keys",
	.run = keys,
};
