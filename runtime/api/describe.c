#include "runtime/api/describe.h"

#include <unistd.h>

#include "runtime/api/amend.h"
#include "runtime/api/internal/handle.h"
#include "runtime/api/internal/link.h"
#include "runtime/api/sandboxes.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/process.h"
#include "runtime/lib/isolate/cgroup.h"
#include "runtime/lib/isolate/landlock.h"
#include "runtime/lib/isolate/namespaces.h"
#include "runtime/lib/wire/protocol.h"

int describe_sandbox(struct session *session, json_t **ret_description, struct error *err)
{
	const struct sandbox *sandbox = &session->sandbox;
	json_auto_t *record = NULL;

	if (session_is_made(session) && sandbox_read_record(sandbox, &record, err) < 0)
		return -1;

	const char *profile =
		record ? json_text(record, "profile") : standing_find(sandbox->name)->profile;
	const char *status = !record                      ? "ready" :
			     !sandbox_is_running(sandbox) ? "stopped" :
			     sandbox_is_paused(sandbox)   ? "paused" :
							    "running";
	*ret_description = must(json_pack(
		"{s:s, s:s, s:O?, s:s, s:O?, s:b, s:s, s:s}", "name", sandbox->name, "profile",
		profile, "agent", json_object_get(record, "agent"), "status", status, "created",
		json_object_get(record, "created"), "throwaway", sandbox->throwaway && record,
		"sandbox_id", sandbox->name, "template_id", profile));
	json_put_text(*ret_description, "project", json_text(record, "project"));
	json_put_text(*ret_description, "image", json_text(record, "image"));
	json_object_set(*ret_description, "labels", json_object_get(record, "labels"));
	return 0;
}

int describe_state(struct session *session, json_t **ret_state, int *ret_proc, struct error *err)
{
	auto_message struct message reply = { 0 };

	if (link_ask(session, false, &(struct message){ .type = MSG_STATUS }, &reply, err) < 0)
		return -1;

	struct span text = message_get_span(&reply);
	*ret_state = json_loadb(text.data, text.length, JSON_ALLOW_NUL, NULL);
	if (ret_proc)
		*ret_proc = message_take_fd(&reply, FD_PROC);
	return 0;
}

int describe_started_policy(struct session *session, struct policy **ret_policy, struct error *err)
{
	json_auto_t *state = NULL;

	if (describe_state(session, &state, NULL, err) < 0)
		return -1;
	return state ? policy_from_stored(json_object_get(state, "policy"), ret_policy, err) : 0;
}

static json_t *paths_of(const struct entries *entries)
{
	json_t *paths = must(json_array());

	for (size_t i = 0; i < entries->count; i++)
		if (!entries->items[i].inside)
			json_array_append_new(paths, json_string(entries->items[i].resolved));
	return paths;
}

static void add_mounts(json_t *mounts, const struct entries *entries, const char *suffix)
{
	for (const struct entry *entry = entries->items; entry < entries->items + entries->count;
	     entry++)
		if (entry->inside)
			json_array_append_new(mounts, json_sprintf("%s:%s%s", entry->resolved,
								   entry->inside, suffix));
}

static void add_limit(json_t *limits, const char *key, json_t *value, const char *form)
{
	if (json_number_value(value) > 0)
		json_object_set_new(limits, key,
				    json_pack("{s:O, s:s}", "value", value, "by", form));
	json_decref(value);
}

static json_t *limits_of(const struct limits *given, uint64_t controllers)
{
	json_t *limits = must(json_object());
	uint64_t cpu = controllers & CGROUP_CPU ? given->cpu : (given->cpu + 999) / 1000 * 1000;

	add_limit(limits, "memory", json_integer((json_int_t)given->memory),
		  controllers & CGROUP_MEMORY ? "cgroup" : "watch");
	add_limit(limits, "processes", json_integer((json_int_t)given->processes),
		  controllers & CGROUP_PIDS ? "cgroup" : "rlimit");
	add_limit(limits, "cpu",
		  cpu % 1000 ? json_real((double)cpu / 1000) : json_integer((json_int_t)cpu / 1000),
		  controllers & CGROUP_CPU ? "cgroup" : "affinity");
	add_limit(limits, "disk", json_integer((json_int_t)given->disk), "watch");
	return limits;
}

static void add_bounds(json_t *description, const struct policy *policy, uint64_t controllers)
{
	json_put_number(description, "exec_timeout_ms", policy->exec_timeout_ms);
	json_put_text(description, "pause_by", controllers ? "cgroup" : "signals");
	json_object_set_new(description, "limits", limits_of(&policy->limits, controllers));
	json_object_set_new(description, "read", paths_of(&policy->read));
	json_object_set_new(description, "write", paths_of(&policy->write));
	json_object_set_new(description, "devices", paths_of(&policy->devices));
	add_mounts(json_member_array(description, "mounts"), &policy->write, "");
	add_mounts(json_member_array(description, "mounts"), &policy->read, ":ro");
}

static json_t *layers_of(const struct policy *policy, uint64_t abi)
{
	bool sockets_exposed =
		abi < LANDLOCK_ABI_SOCKETS && policy->read.count + policy->write.count > 0;

	return must(json_pack("{s:[sssssss], s:i, s:b, s:i, s:b, s:b, s:b, s:b, s:b}", "namespaces",
			      "user", "mount", "pid", "network", "ipc", "uts", "cgroup", "host_uid",
			      (int)identity_choose().uid, "landlock", abi > 0, "landlock_abi",
			      (int)abi, "seccomp", true, "no_capabilities", true, "broker",
			      !(policy->waivers.value & WAIVE_BROKER), "host_sockets_blocked",
			      !sockets_exposed, "ptrace", policy->ptrace.value));
}

/* A running sandbox has the network rules and lifetime that are stored, and the rest as it was at
 * its start. */
int describe_details(struct session *session, json_t *description, struct error *err)
{
	static const char *const copied[] = { "started", "keeper_pid", "commands", "held" };
	auto_policy struct policy *stored = NULL, *started = NULL;
	json_auto_t *state = NULL;

	if (describe_state(session, &state, NULL, err) < 0 ||
	    session_read_policy(session, &stored, err) < 0 ||
	    (state && policy_from_stored(json_object_get(state, "policy"), &started, err) < 0))
		return -1;

	const struct policy *policy = started ? started : stored;
	for (size_t i = 0; state && i < COUNT(copied); i++)
		json_object_set(description, copied[i], json_object_get(state, copied[i]));
	json_object_set_new(description, "needs_restart",
			    json_boolean(amend_needs_restart(policy, stored)));
	json_put_number(description, "lifetime_ms", stored->limits.lifetime_ms);
	json_put_text(description, "on_timeout",
		      stored->limits.on_timeout.value == EXPIRY_PAUSE ? "pause" : "delete");
	add_bounds(description, policy, state ? json_number(state, "cgroup") : cgroup_probe());

	json_t *egress = json_member_array(description, "egress");
	for (size_t i = 0; i < stored->egress.count; i++)
		json_array_append_new(
			egress, json_string(stored->egress.items[i].heading + sizeof("egress")));

	json_t *secrets = json_member_array(description, "secrets");
	for (size_t i = 0; i < stored->secrets.count; i++)
		json_array_append_new(secrets, json_string(stored->secrets.items[i].name));
	json_put_text(description, "default", otherwise_name(stored->otherwise.value));
	json_object_set_new(description, "enforced",
			    layers_of(policy, state ? json_number(state, "landlock_abi") :
						      (uint64_t)landlock_abi()));
	return 0;
}

static json_t *describe_process(int proc, pid_t pid)
{
	auto_buffer struct buffer status = { 0 }, arguments = { 0 };

	if (unless_starved(process_read(proc, pid, "status", &status)) < 0)
		return NULL; /* it has just ended */

	struct span text = buffer_span(&status);
	json_t *process = must(json_object());
	json_put_number(process, "pid", (uint64_t)pid);
	json_put_number(process, "ppid", process_status_number(text, "PPid"));
	json_object_set_new(process, "state", json_from_span(process_status_word(text, "State")));
	json_put_number(process, "rss_kib", process_status_number(text, "VmRSS"));

	json_t *argv = json_member_array(process, "argv");
	/* Of a very long one, the start will do. */
	unless_starved(process_read(proc, pid, "cmdline", &arguments));
	struct span rest = buffer_span(&arguments), argument;
	while (rest.length > 0 && rest.data[rest.length - 1] == '\0')
		rest.length--;
	if (rest.length == 0)
		rest = process_status_word(text, "Name");
	while (rest.length > 0) {
		span_split(rest, '\0', &argument, &rest);
		json_array_append_new(argv, json_from_span(argument));
	}
	return process;
}

int describe_processes(struct session *session, json_t **ret_processes, struct error *err)
{
	json_auto_t *state = NULL;
	auto_fd int proc = -1;

	if (describe_state(session, &state, &proc, err) < 0)
		return -1;

	auto_dir DIR *dir = proc < 0 ? NULL : dir_open_unless_starved(proc, ".");
	*ret_processes = must(json_array());
	for (pid_t pid; dir && (pid = process_next(dir));)
		json_array_append_new(*ret_processes, describe_process(proc, pid));
	return 0;
}
