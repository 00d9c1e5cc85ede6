#include "cli/report.h"

#include <errno.h>

#include "cli/output.h"
#include "policy/document.h"
#include "runtime/api/describe.h"
#include "runtime/api/sandboxes.h"
#include "runtime/lib/base/text.h"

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

void report_policy(const struct policy *policy, bool json)
{
	auto_buffer struct buffer text = { 0 };

	if (json) {
		output_json(json_incref(policy->document));
		return;
	}
	document_render(&text, policy->document);
	fputs(buffer_text(&text), stdout);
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

static void print_labels(json_t *labels)
{
	const json_t *value;
	const char *key;

	json_object_foreach(labels, key, value)
		output_line("%-14s%s=%s", "label", key, json_text(labels, key));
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

static void print_limits(const json_t *description)
{
	static const char *const forms[][2] = {
		{ "cgroup", "by a cgroup" },
		{ "watch", "watched by the keeper" },
		{ "rlimit", "by RLIMIT_NPROC" },
		{ "affinity", "by processor affinity" },
	};
	uint64_t lifetime = json_number(description, "lifetime_ms");
	const json_t *limit;
	const char *key;

	json_object_foreach(json_object_get(description, "limits"), key, limit) {
		bool is_size = strcmp(key, "memory") == 0 || strcmp(key, "disk") == 0;
		auto_free char *count =
			xformat("%g", json_number_value(json_object_get(limit, "value")));

		for (size_t i = 0; i < COUNT(forms); i++)
			if (strcmp(forms[i][0], json_text(limit, "by")) == 0)
				output_line("%-14s%s, %s", key,
					    is_size ? size_text(json_number(limit, "value")).text :
						      count,
					    forms[i][1]);
	}
	if (lifetime > 0)
		output_line("%-14s%s, then %s", "lifetime", duration_text(lifetime).text,
			    json_text(description, "on_timeout"));
	print_field("pause", strcmp(json_text(description, "pause_by"), "cgroup") == 0 ?
				     "by a cgroup's freezer" :
				     "by signals");
}

void report_add_saved(const struct session *session, json_t *report)
{
	if (session_saved(session)->count > 0)
		json_object_set_new(report, "saved", json_from_strings(session_saved(session)));
}

int report_one(struct session *session, bool json, struct error *err)
{
	static const char *const fields[] = { "name",    "profile", "agent",   "status",
					      "created", "started", "project", "image" };
	json_auto_t *description = NULL;

	if (describe_sandbox(session, &description, err) < 0 ||
	    describe_details(session, description, err) < 0)
		return FAILED;
	if (json) {
		report_add_saved(session, description);
		output_json(take_pointer(&description));
		return 0;
	}

	uint64_t timeout = json_number(description, "exec_timeout_ms");
	for (size_t i = 0; i < COUNT(fields); i++)
		print_field(fields[i], json_text(description, fields[i]));
	print_labels(json_object_get(description, "labels"));
	print_field("exec timeout", timeout ? duration_text(timeout).text : "none");
	print_limits(description);
	print_list(description, "mounts", "");
	print_list(description, "devices", "");
	print_list(description, "read", "");
	print_list(description, "write", "");
	print_list(description, "egress", "none");
	print_field("otherwise", json_text(description, "default"));
	print_list(description, "secrets", "");
	if (json_is_true(json_object_get(description, "held")))
		print_field("held", "it stands still until a snapshot, fork or apply is done");
	if (json_is_true(json_object_get(description, "needs_restart")))
		print_field("pending",
			    "a newer policy, which takes full effect after 'cordon stop'");
	print_layers(json_object_get(description, "enforced"));
	return 0;
}
