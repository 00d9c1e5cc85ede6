#include "runtime/api/doctor.h"

#include <errno.h>
#include <ifaddrs.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "policy/tool.h"
#include "runtime/api/exec.h"
#include "runtime/api/internal/handle.h"
#include "runtime/api/sandboxes.h"
#include "runtime/lib/base/environment.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/base/process.h"
#include "runtime/lib/isolate/caller.h"
#include "runtime/lib/isolate/cgroup.h"
#include "runtime/lib/isolate/container.h"
#include "runtime/lib/isolate/grants.h"
#include "runtime/lib/isolate/landlock.h"
#include "runtime/lib/isolate/mount.h"
#include "runtime/lib/isolate/seccomp.h"
#include "runtime/lib/wire/gui_programs.h"
#include "runtime/lib/wire/helper.h"
#include "runtime/lib/wire/layout.h"
#include "runtime/lib/wire/protocol.h"
#include "runtime/lib/wire/trust_paths.h"

/* A check returns one of these, or -1. Either way the error's text is what it has to say. */
enum { FINE, DOUBTFUL };

#define report(verdict, err, ...) (error_set(err, 0, __VA_ARGS__), verdict)

static int answer_trial(int socket, int (*trial)(struct error *), struct identity identity)
{
	struct error err;

	if (read(socket, &(char){ 0 }, 1) != 1)
		return -1;
	if (namespaces_become_user(identity, SANDBOX_ID, &err) < 0 || (trial && trial(&err) < 0))
		return message_send_error(socket, &err);
	return message_send(socket, &(struct message){ .type = MSG_DONE });
}

/* Runs `trial` in a child with a sandbox's namespaces; with `probe`, also looks into the child. */
static int in_namespaces(int (*trial)(struct error *), bool probe, struct error *err)
{
	struct identity identity = identity_choose();
	auto_message struct message answer = { 0 };
	auto_fd int pidfd = -1, ours = -1, theirs = -1;

	if (message_socket_pair(&ours, &theirs, err) < 0)
		return -1;

	pid_t child = namespaces_fork(NAMESPACES_ALL, &pidfd, err);
	if (child == 0)
		_exit(close(ours) < 0 || answer_trial(theirs, trial, identity) < 0);
	if (child < 0)
		return -1;
	close(theirs);

	int result = namespaces_map(child, SANDBOX_ID, SANDBOX_ID, identity, err);
	if (result == 0 && probe)
		result = caller_probe(child, pidfd, theirs, err);
	take_fd(&theirs);
	if (result == 0 &&
	    (send(ours, "", 1, MSG_NOSIGNAL) != 1 || message_receive(ours, &answer) <= 0))
		result = fail(err, ERR_DENIED,
			      "the trial was killed; a filter above Cordon forbids it");
	if (answer.type == MSG_ERROR) {
		message_get_error(&answer, err);
		result = -1;
	}
	process_signal(pidfd, SIGKILL);
	waitpid(child, NULL, 0);
	return result;
}

static int try_calls(struct error *err)
{
	return container_check_calls(err) < 0 ? namespaces_explain(err) : 0;
}

/* AppArmor's profiles for containers refuse mount(), and let the newer calls pass. */
static int try_mounts(struct error *err)
{
	auto_fd int tmpfs = mount_new("tmpfs", "", MOUNT_SAFE), proc = -1;

	if (tmpfs < 0 || mount_change(tmpfs, MOUNT_READ, 0, true) < 0 ||
	    mount(NULL, "/", NULL, MS_PRIVATE | MS_REC, NULL) < 0) {
		error_set(err, errno, "cannot mount in a user namespace");
		return errno == ENOSYS ? fail_advising(err, "use Linux 5.12 or later") :
					 namespaces_explain(err);
	}
	proc = mount_new_proc(err);
	return proc < 0 ? -1 : 0;
}

static int check_landlock(struct error *err)
{
	int abi = landlock_abi();

	if (abi == 0)
		return landlock_explain_absence(err);
	if (abi < LANDLOCK_ABI_SOCKETS)
		return report(DOUBTFUL, err,
			      "ABI %d: a Unix socket of the host's inside a granted folder "
			      "can be reached; grant no folder that holds one, or use a "
			      "kernel with ABI %d",
			      abi, LANDLOCK_ABI_SOCKETS);
	return report(FINE, err, "ABI %d", abi);
}

static int try_seccomp(struct error *err)
{
	int listener;

	return seccomp_confine(FILTER_SANDBOX, &listener, err);
}

static int check_cgroup(struct error *err)
{
	unsigned controllers = cgroup_probe(true);

	if (!controllers)
		return report(FINE, err,
			      "none is delegated to you, so limits are watched and a pause is by "
			      "signals");
	return report(FINE, err, "memory, processes, %sand the freezer",
		      controllers & CGROUP_CPU ? "cpu " : "");
}

static int check_helpers(struct error *err)
{
	static const char *const helpers[] = { "cordon-keeper", "cordon-egress", "cordon-trust",
					       "cordon-verdict", "cordon-image" };

	for (size_t i = 0; i < COUNT(helpers); i++) {
		int socket, status = 0;
		pid_t pid;

		/* One that finds its socket closed has nothing to do, and ends well. */
		if (helper_spawn(helpers[i], &socket, &pid, err) < 0)
			return -1;
		close(socket);
		waitpid(pid, &status, 0);
		if (status != 0)
			return fail(err, ERR_UNAVAILABLE,
				    "libexec/cordon/%s does not start; run it to see which library "
				    "it lacks",
				    helpers[i]);
	}
	return report(FINE, err, "keeper, egress, trust, verdict and image");
}

static int check_state(struct error *err)
{
	auto_store struct store store = STORE_CLOSED;
	struct statvfs filesystem;

	if (store_open(&store, err) < 0)
		return -1;
	if (fstatvfs(store.sandboxes, &filesystem) == 0 && (filesystem.f_flag & ST_NOEXEC))
		return report(DOUBTFUL, err,
			      "%s is mounted noexec, so nothing built in /workspace can "
			      "run; set CORDON_HOME to another place",
			      store.path);
	return report(FINE, err, "%s", store.path);
}

static int check_stored(struct error *err)
{
	auto_store struct store store = STORE_CLOSED;
	auto_strings struct strings names = { 0 };
	auto_buffer struct buffer damage = { 0 };

	if (store_open(&store, err) < 0 || store_list(&store, &names, err) < 0)
		return -1;
	strings_sort(&names);
	for (size_t i = 0; i < names.count; i++) {
		cleanup_with(sandbox_close) struct sandbox sandbox = SANDBOX_CLOSED;

		if (sandbox_open(&store, names.items[i], &sandbox, err) == 0 &&
		    sandbox_check(&sandbox, err) == 0)
			continue;
		if (is_shortage(err->code))
			return -1;
		if (err->code != ENOENT)
			buffer_printf(&damage, "%s%s", buffer_length(&damage) ? ". " : "",
				      err->text);
	}
	if (buffer_length(&damage) > 0)
		return report(DOUBTFUL, err, "%s", buffer_text(&damage));
	return report(FINE, err, "every sandbox's record and policy can be read");
}

static int check_sandbox(struct error *err)
{
	auto_session struct session *session = session_new(NULL);
	auto_exec_request struct exec_request request = { .timeout_ms = 10000 };
	auto_exec_result struct exec_result outcome = { 0 };
	auto_streams struct streams streams = STREAMS_CLOSED;
	auto_policy struct policy *policy = NULL;
	struct error ignored;

	strings_add(&request.spawn.argv, "true");
	if (session_load_policy(session, (struct policy_choice){ "coder" }, &policy, NULL, err) < 0)
		return -1;

	struct sandbox_spec spec = { .profile = "coder", .policy = policy, .throwaway = true };
	if (session_create(session, &spec, err) < 0)
		return -1;

	bool ran = exec_start(session, &request, &streams, err) == 0 &&
		   exec_wait(session, &outcome, err) == 0;
	session_delete(session, &ignored);
	if (ran && outcome.exit_code != 0)
		return fail(err, ERR_UNAVAILABLE, "'true' ended with %d: %s", outcome.exit_code,
			    outcome.failure.text);
	return ran ? report(FINE, err, "one was made, ran a command and was deleted") : -1;
}

/* Only the browser and desktop actions need these programs, so a missing one is a warning. */
static int check_optional(const char *program, struct error *err)
{
	auto_free char *found = tool_find(program);

	if (!found) {
		gui_program_missing(program, err);
		return DOUBTFUL;
	}
	for (const char *const *folder = system_folders; *folder; folder++)
		if (path_within(found, *folder))
			return report(FINE, err, "%s", found);
	return report(DOUBTFUL, err, "%s is out of a sandbox's sight; grant it with --tool %s",
		      found, program);
}

static int check_roots(struct error *err)
{
	auto_free char *bundle = trust_host_bundle();

	if (!bundle)
		return report(DOUBTFUL, err,
			      "this host has no bundle of trusted certificates, so no public "
			      "server can be verified; install ca-certificates");
	return report(FINE, err, "%s", bundle);
}

/* Such a VPN has an address of its own in the range from which it answers. */
static int check_network(struct error *err)
{
	const char *proxy = environment_get("https_proxy") ? "https_proxy" :
			    environment_get("HTTPS_PROXY") ? "HTTPS_PROXY" :
							     NULL;
	struct range fake = { address_from_v4(0xc6120000), 96 + 15 };
	struct ifaddrs *interfaces = NULL;
	struct address address;
	bool has_vpn = false;
	uint16_t port;

	if (proxy)
		return report(DOUBTFUL, err,
			      "%s is set, and Cordon does not follow it; if that is the only way "
			      "out, put 'upstream_proxy = URL' under [network] in your policies",
			      proxy);
	if (getifaddrs(&interfaces) < 0)
		return report(DOUBTFUL, err,
			      "cannot list the host's addresses, so only sections with an "
			      "'address' or 'private' will work");
	for (const struct ifaddrs *one = interfaces; one; one = one->ifa_next)
		has_vpn |= one->ifa_addr &&
			   address_from_socket((union socket_address *)one->ifa_addr, &address,
					       &port) &&
			   range_contains(&fake, address);
	freeifaddrs(interfaces);
	if (has_vpn)
		return report(DOUBTFUL, err,
			      "a VPN seems to answer names from 198.18.0.0/15; put 'private = "
			      "198.18.0.0/15' under [network] in your policies");
	return report(FINE, err, "no sign of a proxy, or of a VPN with addresses of its own");
}

/* A row has a function, or a program to look for, or else is a trial in namespaces. */
static const struct check {
	const char *name;
	int (*run)(struct error *err);
	const char *program;
	int (*trial)(struct error *err);
	bool probes;
	const char *if_passed;
} checks[] = {
	{ "namespaces", .if_passed = "user, mount, pid, network, ipc, uts and cgroup" },
	{ "syscalls", .trial = try_calls, .if_passed = "no filter above Cordon refuses one" },
	{ "mounts", .trial = try_mounts, .if_passed = "tmpfs and a private /proc" },
	{ "landlock", check_landlock },
	{ "seccomp", .trial = try_seccomp, .if_passed = "filters with a listener" },
	{ "broker", .probes = true, .if_passed = "a caller's socket can be taken" },
	{ "cgroup", check_cgroup },
	{ "helpers", check_helpers },
	{ "roots", check_roots },
	{ "network", check_network },
	{ "state", check_state },
	{ "stored", check_stored },
	{ "sandbox", check_sandbox },
	{ "browser", .program = "chromium" },
	{ "desktop", .program = "Xvfb" },
	{ "input", .program = "xdotool" },
};

static int run_check(const struct check *check, struct error *err)
{
	if (!check->if_passed)
		return check->run ? check->run(err) : check_optional(check->program, err);
	if (in_namespaces(check->trial, check->probes, err) < 0)
		return -1;
	return report(FINE, err, "%s", check->if_passed);
}

struct doctor_report doctor_examine(struct arena *arena)
{
	struct doctor_report result = { true };

	for (size_t i = 0; i < COUNT(checks); i++) {
		struct error err;
		int verdict = run_check(&checks[i], &err);
		const char *status = verdict < 0 ? "failed" : verdict == FINE ? "ok" : "warning";

		*list_append(arena, &result.checks) =
			(struct doctor_check){ checks[i].name, status,
					       arena_copy_text(arena, err.text) };
		result.ok &= verdict >= 0;
	}
	return result;
}

json_t *doctor_json(const struct doctor_report *report)
{
	json_t *rows = must(json_array());

	for (size_t i = 0; i < report->checks.count; i++) {
		const struct doctor_check *check = &report->checks.items[i];

		json_array_append_new(rows, json_pack("{s:s, s:s, s:o}", "name", check->name,
						      "status", check->status, "detail",
						      json_from_span(span_of(check->detail))));
	}
	return must(json_pack("{s:b, s:o}", "ok", report->ok, "checks", rows));
}
