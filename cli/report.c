#include "cli/report.h"

#include <errno.h>

#include "cli/output.h"
#include "runtime/base/text.h"
#include "runtime/client/describe.h"

int report_all(struct session *session, json_t **ret_sandboxes, struct error *err)
{
	auto_strings struct strings names = { 0 };

	if (session_list(session, &names, err) < 0)
		return FAILED;
	*ret_sandboxes = must(json_array());
	for (size_t i = 0; i < names.count; i++) {
		json_t *description;

		if (session_find(session, names.items[i], err) == 0 &&
		    describe_sandbox(session, &description, err) == 0)
			json_array_append_new(*ret_sandboxes, description);
		else if (err->code != ENOENT) /* else it was deleted meanwhile */
			output_message("%s", err->text);
	}
	return 0;
}

static void print_field(const char *label, const char *value)
{
	if (*value)
		output_line("%-14s%s", label, value);
}

static void print_list(const json_t *description, const char *key, const char *otherwise)
{
	auto_free char *words = output_command_line(json_object_get(description, key));

	print_field(key, *words ? words : otherwise);
}

static void print_layers(const json_t *enforced)
{
	auto_free char *landlock =
		xformat("ABI %u", (unsigned)json_number(enforced, "landlock_abi"));

	print_list(enforced, "namespaces", "");
	output_line("%-14s%u", "host uid", (unsigned)json_number(enforced, "host_uid"));
	print_field("landlock", json_is_true(json_object_get(enforced, "landlock")) ?
					landlock :
					"NOT ENFORCED: this host has none");
	print_field("seccomp", json_is_true(json_object_get(enforced, "ptrace")) ?
				       "allow-list, with ptrace" :
				       "allow-list");
	if (!json_is_true(json_object_get(enforced, "broker")))
		print_field("broker", "waived: proxy variables and HTTP rules only");
	print_field("capabilities", "none");
	print_field("host sockets",
		    json_is_true(json_object_get(enforced, "host_sockets_blocked")) ?
			    "out of reach" :
			    "REACHABLE inside granted folders: this kernel cannot stop that");
}

int report_one(struct session *session, bool json, struct error *err)
{
	static const char *const fields[] = { "name",   "profile", "agent",
					      "status", "created", "started" };
	json_auto_t *description = NULL;

	if (describe_sandbox(session, &description, err) < 0 ||
	    describe_details(session, description, err) < 0)
		return FAILED;
	if (json) {
		output_json(take_pointer(&description));
		return 0;
	}

	uint64_t timeout = json_number(description, "exec_timeout_ms");
	for (size_t i = 0; i < COUNT(fields); i++)
		print_field(fields[i], json_text(description, fields[i]));
	print_field("exec timeout", timeout ? duration_text(timeout).text : "none");
	print_list(description, "read", "");
	print_list(description, "write", "");
	print_list(description, "egress", "none");
	print_field("otherwise", json_text(description, "default"));
	print_list(description, "secrets", "");
	if (json_is_true(json_object_get(description, "needs_restart")))
		print_field("pending",
			    "a newer policy, which takes full effect after 'cordon stop'");
	print_layers(json_object_get(description, "enforced"));
	return 0;
}
