#include "cli/report.h"

#include "cli/output.h"
#include "policy/document.h"
#include "runtime/api/describe.h"
#include "runtime/lib/base/text.h"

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

static void print_list(const char *label, const struct strings *list, const char *otherwise)
{
	auto_free char *words = output_words(list);

	print_field(label, *words ? words : otherwise);
}

static void print_summary(const struct sandbox_summary *summary, const char *started)
{
	print_field("name", summary->name);
	print_field("profile", summary->profile);
	print_field("agent", summary->agent);
	print_field("status", status_name(summary->status));
	print_field("created", summary->created);
	print_field("started", started);
	print_field("project", summary->project);
	print_field("image", summary->image);
	for (size_t i = 0; i < summary->labels.count; i++)
		print_field("label", summary->labels.items[i]);
}

static void print_layers(const struct sandbox_details *details)
{
	auto_free char *landlock = xformat("ABI %d", details->landlock_abi);

	print_list("namespaces", &details->namespaces, "");
	output_line("%-14s%u", "host uid", (unsigned)details->host_uid);
	print_field("landlock",
		    details->landlock_abi > 0 ? landlock : "NOT ENFORCED: this host has none");
	print_field("seccomp", details->ptrace ? "allow-list, with ptrace" : "allow-list");
	if (!details->broker)
		print_field("broker", "waived: proxy variables and HTTP rules only");
	print_field("capabilities", "none");
	print_field("host sockets",
		    details->host_sockets_blocked ?
			    "out of reach" :
			    "REACHABLE inside granted folders: this kernel cannot stop that");
}

static void print_limit(const struct enforced_limit *limit)
{
	static const char *const forms[][2] = {
		{ "cgroup", "by a cgroup" },
		{ "watch", "watched by the keeper" },
		{ "rlimit", "by RLIMIT_NPROC" },
		{ "affinity", "by processor affinity" },
	};
	auto_free char *count =
		xformat("%g", (double)limit->value / (limit->unit == IN_THOUSANDTHS ? 1000 : 1));

	for (size_t i = 0; limit->value > 0 && i < COUNT(forms); i++)
		if (strcmp(forms[i][0], limit->by) == 0)
			output_line("%-14s%s, %s", limit->name,
				    limit->unit == IN_BYTES ? size_text(limit->value).text : count,
				    forms[i][1]);
}

static void print_limits(const struct sandbox_details *details)
{
	print_field("exec timeout", details->exec_timeout_ms ?
					    duration_text(details->exec_timeout_ms).text :
					    "none");
	for (size_t i = 0; i < COUNT(details->limits); i++)
		print_limit(&details->limits[i]);
	if (details->lifetime_ms > 0)
		output_line("%-14s%s, then %s", "lifetime",
			    duration_text(details->lifetime_ms).text, details->on_timeout);
	print_field("pause", strcmp(details->pause_by, "cgroup") == 0 ? "by a cgroup's freezer" :
									"by signals");
}

void report_add_saved(const struct session *session, json_t *report)
{
	if (session_saved(session)->count > 0)
		json_object_set_new(report, "saved", json_from_strings(session_saved(session)));
}

int report_one(struct session *session, bool json, struct error *err)
{
	auto_arena struct arena arena = { 0 };
	struct sandbox_summary summary;
	struct sandbox_details details;

	if (describe_summary(session, &arena, &summary, err) < 0 ||
	    describe_in_detail(session, &arena, &details, err) < 0)
		return FAILED;
	if (json) {
		json_t *description = details_json(&details, summary_json(&summary));

		report_add_saved(session, description);
		output_json(description);
		return 0;
	}
	print_summary(&summary, details.started);
	print_limits(&details);
	print_list("mounts", &details.mounts, "");
	print_list("devices", &details.devices, "");
	print_list("read", &details.read, "");
	print_list("write", &details.write, "");
	print_list("egress", &details.egress, "none");
	print_field("otherwise", details.otherwise);
	print_list("secrets", &details.secrets, "");
	if (details.held)
		print_field("held", "it stands still until a snapshot, fork or apply is done");
	if (details.needs_restart)
		print_field("pending",
			    "a newer policy, which takes full effect after 'cordon stop'");
	print_layers(&details);
	return 0;
}
