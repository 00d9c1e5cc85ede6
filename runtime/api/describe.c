#include "runtime/api/describe.h"

#include "runtime/api/internal/handle.h"
#include "runtime/api/internal/link.h"
#include "runtime/api/sandboxes.h"
#include "runtime/host/store/usage.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/process.h"
#include "runtime/lib/base/record.h"
#include "runtime/lib/isolate/cgroup.h"
#include "runtime/lib/isolate/landlock.h"
#include "runtime/lib/isolate/namespaces.h"

static void add_text(struct arena *arena, struct strings *list, struct span text)
{
	*list_append(arena, list) = arena_copy(arena, text.data, text.length);
}

const char *status_name(enum sandbox_status status)
{
	static const char *const names[STATUSES] = { "stopped", "running", "paused", "ready" };

	return names[status];
}

int describe_summary(struct session *session, struct arena *arena,
		     struct sandbox_summary *ret_summary, struct error *err)
{
	const struct sandbox *sandbox = &session->sandbox;
	auto_sandbox_record struct sandbox_record record = { 0 };
	bool is_made = session_is_made(session);
	int state = is_made ? sandbox_state(sandbox, err) : SANDBOX_STOPPED;

	if (state < 0 || sandbox_record_read(sandbox, &record, err) < 0)
		return -1;
	*ret_summary = (struct sandbox_summary){
		.name = arena_copy_text(arena, sandbox->name),
		.profile = is_made ? arena_copy_text(arena, record.profile) :
				     standing_find(sandbox->name)->profile,
		.agent = arena_copy_text(arena, record.agent),
		.created = arena_copy_text(arena, record.created),
		.project = arena_copy_text(arena, record.project),
		.image = arena_copy_text(arena, record.image),
		.status = !is_made                 ? STATUS_READY :
			  state == SANDBOX_STOPPED ? STATUS_STOPPED :
			  state == SANDBOX_PAUSED  ? STATUS_PAUSED :
						     STATUS_RUNNING,
		.throwaway = is_made && sandbox->throwaway,
	};
	for (size_t i = 0; i < record.labels.count; i++)
		add_text(arena, &ret_summary->labels, span_of(record.labels.items[i]));
	return 0;
}

json_t *summary_json(const struct sandbox_summary *summary)
{
	json_t *object = must(json_pack(
		"{s:s, s:s, s:s?, s:s, s:s?, s:b, s:s, s:s}", "name", summary->name, "profile",
		summary->profile, "agent", *summary->agent ? summary->agent : NULL, "status",
		status_name(summary->status), "created",
		*summary->created ? summary->created : NULL, "throwaway", summary->throwaway,
		"sandbox_id", summary->name, "template_id", summary->profile));

	json_put_text(object, "project", summary->project);
	json_put_text(object, "image", summary->image);
	for (size_t i = 0; i < summary->labels.count; i++) {
		struct span name, value;

		span_split(span_of(summary->labels.items[i]), '=', &name, &value);
		json_object_setn_new(json_member_object(object, "labels"), name.data, name.length,
				     json_from_span(value));
	}
	return object;
}

int describe_all(struct session *session, struct arena *arena, struct overview *overview,
		 struct error *err)
{
	auto_strings struct strings names = { 0 };

	if (session_list(session, &names, err) < 0)
		return -1;
	overview->state_folder = arena_copy_text(arena, session->store.path);
	overview->landlock_abi = landlock_abi();
	for (size_t i = 0; i < names.count; i++) {
		struct sandbox_summary summary;

		if (session_find(session, names.items[i], err) == 0 &&
		    describe_summary(session, arena, &summary, err) == 0) {
			*list_append(arena, &overview->sandboxes) = summary;
			overview->with_status[summary.status]++;
		} else if (is_shortage(err->code)) {
			return -1;
		} else if (err->code != ENOENT) { /* else it was deleted meanwhile */
			session_notify(session, "%s", err->text);
		}
	}
	return 0;
}

json_t *overview_json(const struct overview *overview)
{
	const int *with = overview->with_status;

	return must(json_pack("{s:s, s:o, s:i, s:i, s:i, s:i, s:i}", "version", CORDON_VERSION,
			      "state_folder", json_from_span(span_of(overview->state_folder)),
			      "landlock_abi", overview->landlock_abi, "running",
			      with[STATUS_RUNNING], "paused", with[STATUS_PAUSED], "stopped",
			      with[STATUS_STOPPED], "ready", with[STATUS_READY]));
}

/* What the keeper knows, or NULL if there is none. With `ret_proc`, also the sandbox's /proc. */
static int describe_state(struct session *session, json_t **ret_state, int *ret_proc,
			  struct error *err)
{
	auto_message struct message reply = { 0 };

	if (link_ask(session, false, &(struct message){ .type = MSG_STATUS }, &reply, err) < 0)
		return -1;
	if (ret_proc && reply.lost_fds)
		return fail(err, EMFILE, "cannot list the processes of '%s'",
			    session_name(session));

	struct span text = message_get_span(&reply);
	*ret_state = json_loadb(text.data, text.length, JSON_ALLOW_NUL, NULL);
	if (ret_proc)
		*ret_proc = message_take_fd(&reply, FD_PROC);
	return 0;
}

/* Being asked makes the keeper bring the counters up to date. */
int describe_activity(struct session *session, struct usage *ret_used,
		      struct journal_records *waiting, struct error *err)
{
	json_auto_t *state = NULL;

	/* It is no failure if the keeper has just ended, or is of another version. */
	if ((describe_state(session, &state, NULL, err) < 0 && is_shortage(err->code)) ||
	    usage_read_counters(session->sandbox.folder, ret_used, err) < 0)
		return -1;
	journal_records_read(waiting, json_object_get(state, "approvals"));
	return state != NULL;
}

/* A grant that has another path inside is listed as a mount. */
static void add_grants(struct arena *arena, const struct entries *entries, struct strings *paths,
		       struct strings *mounts, const char *suffix)
{
	for (size_t i = 0; i < entries->count; i++) {
		const struct entry *entry = &entries->items[i];
		auto_free char *mount =
			entry->inside ? xformat("%s:%s%s", entry->resolved, entry->inside, suffix) :
					NULL;

		add_text(arena, mount ? mounts : paths, span_of(mount ? mount : entry->resolved));
	}
}

static struct sandbox_details details_of(const struct policy *policy, uint64_t controllers, int abi)
{
	static char *namespaces[] = { "user", "mount", "pid", "network", "ipc", "uts", "cgroup" };
	const struct limits *given = &policy->limits;
	uint64_t cpu = controllers & CGROUP_CPU ? given->cpu : (given->cpu + 999) / 1000 * 1000;

	return (struct sandbox_details){
		.exec_timeout_ms = policy->exec_timeout_ms,
		.pause_by = controllers ? "cgroup" : "signals",
		.limits = {
			{ "memory", controllers & CGROUP_MEMORY ? "cgroup" : "watch", given->memory, IN_BYTES },
			{ "processes", controllers & CGROUP_PIDS ? "cgroup" : "rlimit", given->processes, IN_UNITS },
			{ "cpu", controllers & CGROUP_CPU ? "cgroup" : "affinity", cpu, IN_THOUSANDTHS },
			{ "disk", "watch", given->disk, IN_BYTES },
		},
		.namespaces = { namespaces, COUNT(namespaces) },
		.host_uid = (int)identity_choose().uid,
		.landlock_abi = abi,
		.broker = !(policy->waivers.value & WAIVE_BROKER),
		.host_sockets_blocked = abi >= LANDLOCK_ABI_SOCKETS || policy->read.count + policy->write.count == 0,
		.ptrace = policy->ptrace.value,
	};
}

static const struct member keeper_members[] = {
	MEMBER(struct sandbox_details, TEXT, started),
	MEMBER(struct sandbox_details, NUMBER, keeper_pid),
	MEMBER(struct sandbox_details, NUMBER, commands),
	MEMBER(struct sandbox_details, FLAG, held),
	{ 0 },
};

/* A running sandbox has the stored network rules and lifetime, and the rest as at its start. */
int describe_in_detail(struct session *session, struct arena *arena,
		       struct sandbox_details *ret_details, struct error *err)
{
	auto_policy struct policy *stored = NULL, *started = NULL;
	json_auto_t *state = NULL;

	if (describe_state(session, &state, NULL, err) < 0 ||
	    session_read_policy(session, &stored, err) < 0 ||
	    (state && policy_from_stored(json_object_get(state, "policy"), &started, err) < 0))
		return -1;

	const struct policy *policy = started ? started : stored;
	struct sandbox_details details =
		state ? details_of(policy, json_number(state, "cgroup"),
				   (int)json_number(state, "landlock_abi")) :
			details_of(policy,
				   cgroup_probe(policy->limits.memory || policy->limits.cpu),
				   landlock_abi());
	record_read(keeper_members, state, &details, arena);
	add_grants(arena, &policy->write, &details.write, &details.mounts, "");
	add_grants(arena, &policy->read, &details.read, &details.mounts, ":ro");
	add_grants(arena, &policy->devices, &details.devices, &(struct strings){ 0 }, "");
	details.needs_restart = policy_needs_restart(policy, stored);
	details.lifetime_ms = stored->limits.lifetime_ms;
	details.on_timeout = stored->limits.on_timeout.value == EXPIRY_PAUSE ? "pause" : "delete";
	details.otherwise = otherwise_name(stored->otherwise.value);
	for (size_t i = 0; i < stored->egress.count; i++)
		add_text(arena, &details.egress,
			 span_of(stored->egress.items[i].heading + sizeof("egress")));
	for (size_t i = 0; i < stored->secrets.count; i++)
		add_text(arena, &details.secrets, span_of(stored->secrets.items[i].name));
	*ret_details = details;
	return 0;
}

static json_t *limit_json(const struct enforced_limit *limit)
{
	uint64_t value = limit->value, scale = limit->unit == IN_THOUSANDTHS ? 1000 : 1;
	json_t *number = value % scale ? json_real((double)value / (double)scale) :
					 json_integer((json_int_t)(value / scale));

	return must(json_pack("{s:o, s:s}", "value", number, "by", limit->by));
}

json_t *details_json(const struct sandbox_details *details, json_t *object)
{
	static const struct member times[] = {
		MEMBER(struct sandbox_details, FLAG, needs_restart),
		MEMBER(struct sandbox_details, NUMBER, lifetime_ms),
		MEMBER(struct sandbox_details, TEXT, on_timeout),
		MEMBER(struct sandbox_details, NUMBER, exec_timeout_ms),
		MEMBER(struct sandbox_details, TEXT, pause_by),
		{ 0 },
	};
	static const struct member grants[] = {
		MEMBER(struct sandbox_details, TEXTS, read),
		MEMBER(struct sandbox_details, TEXTS, write),
		MEMBER(struct sandbox_details, TEXTS, devices),
		MEMBER(struct sandbox_details, TEXTS, mounts),
		MEMBER(struct sandbox_details, TEXTS, egress),
		MEMBER(struct sandbox_details, TEXTS, secrets),
		{ 0 },
	};

	if (*details->started)
		record_write(keeper_members, details, object);
	record_write(times, details, object);

	json_t *limits = json_member_object(object, "limits");
	for (size_t i = 0; i < COUNT(details->limits); i++)
		if (details->limits[i].value > 0)
			json_object_set_new(limits, details->limits[i].name,
					    limit_json(&details->limits[i]));
	record_write(grants, details, object);
	json_put_text(object, "default", details->otherwise);

	json_t *enforced = must(json_pack(
		"{s:o, s:i, s:b, s:i, s:b, s:b, s:b, s:b, s:b}", "namespaces",
		json_from_strings(&details->namespaces), "host_uid", details->host_uid, "landlock",
		details->landlock_abi > 0, "landlock_abi", details->landlock_abi, "seccomp", true,
		"no_capabilities", true, "broker", details->broker, "host_sockets_blocked",
		details->host_sockets_blocked, "ptrace", details->ptrace));
	json_object_set_new(object, "enforced", enforced);
	return object;
}

/* Returns -1 and leaves errno. */
static int add_process(int proc, pid_t pid, struct arena *arena,
		       struct sandbox_processes *processes)
{
	auto_buffer struct buffer status = { 0 }, arguments = { 0 };

	if (process_read(proc, pid, "status", &status) < 0)
		return is_shortage(errno) ? -1 : 0; /* else it has just ended */
	/* Of a very long command line, the start will do. */
	if (process_read(proc, pid, "cmdline", &arguments) < 0 && is_shortage(errno))
		return -1;

	struct span text = buffer_span(&status), state = process_status_word(text, "State");
	struct sandbox_process process = { (uint64_t)pid, process_status_number(text, "PPid"),
					   process_status_number(text, "VmRSS"),
					   arena_copy(arena, state.data, state.length) };
	struct span rest = buffer_span(&arguments), argument;
	while (rest.length > 0 && rest.data[rest.length - 1] == '\0')
		rest.length--;
	if (rest.length == 0)
		rest = process_status_word(text, "Name");
	while (rest.length > 0) {
		span_split(rest, '\0', &argument, &rest);
		add_text(arena, &process.argv, argument);
	}
	*list_append(arena, processes) = process;
	return 0;
}

int describe_processes(struct session *session, struct arena *arena,
		       struct sandbox_processes *processes, struct error *err)
{
	json_auto_t *state = NULL;
	auto_fd int proc = -1;

	if (describe_state(session, &state, &proc, err) < 0)
		return -1;

	auto_dir DIR *dir = proc < 0 ? NULL : dir_open(proc, ".");
	bool ran_out = proc >= 0 && !dir && is_shortage(errno);
	for (pid_t pid; dir && !ran_out && (pid = process_next(dir));)
		ran_out = add_process(proc, pid, arena, processes) < 0;
	return ran_out ? fail(err, errno, "cannot list the processes of '%s'",
			      session_name(session)) :
			 0;
}

json_t *process_json(const struct sandbox_process *process)
{
	static const struct member members[] = {
		MEMBER(struct sandbox_process, NUMBER, pid),
		MEMBER(struct sandbox_process, NUMBER, ppid),
		MEMBER(struct sandbox_process, TEXT, state),
		MEMBER(struct sandbox_process, NUMBER, rss_kib),
		MEMBER(struct sandbox_process, TEXTS, argv),
		{ 0 },
	};

	return record_write(members, process, NULL);
}
