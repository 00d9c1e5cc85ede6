#include "runtime/frontends/serve/tasks.h"

#include <errno.h>
#include <netdb.h>
#include <unistd.h>

#include "runtime/api/create.h"
#include "runtime/api/describe.h"
#include "runtime/api/exec.h"
#include "runtime/api/forwards.h"
#include "runtime/api/images.h"
#include "runtime/api/ownership.h"
#include "runtime/api/policy_changes.h"
#include "runtime/api/sandboxes.h"
#include "runtime/api/snapshots.h"
#include "runtime/api/usage.h"
#include "runtime/lib/base/clock.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/wire/protocol.h"

enum { DIAL_MS = 2000, PATIENCE_SECONDS = 30 };

struct task {
	const struct templates *templates;
	const json_t *order, *terms;
	struct session *session;
	json_t *result;
	struct message *reply;
};

static int find_policy(const struct task *task, const struct template **ret_template,
		       struct policy **ret_policy, struct error *err)
{
	*ret_template = templates_find(task->templates, json_text(task->terms, "template"), err);
	return *ret_template ?
		       template_narrow(*ret_template, json_object_get(task->terms, "network"),
				       ret_policy, err) :
		       -1;
}

static int create(struct task *task, struct error *err)
{
	const char *id = json_text(task->order, "id"), *from = json_text(task->order, "from");
	auto_free char *terms = must(json_dumps(task->terms, JSON_COMPACT));
	auto_strings struct strings variables = { 0 };
	auto_policy struct policy *policy = NULL;
	auto_session struct session *original = NULL;
	struct progress progress = { 0 };
	const struct template *template;

	json_to_strings(json_object_get(task->order, "variables"), &variables);
	if ((!*from && create_prepare(task->session, err) < 0) ||
	    find_policy(task, &template, &policy, err) < 0)
		return -1;
	if (!*from && template->image && !images_has(task->session, template->image))
		return fail(err, ERR_UNAVAILABLE,
			    "the image of the template '%s' has been deleted; have the operator "
			    "start the server again",
			    template->name);
	if (!*from)
		return create_sandbox(task->session,
				      &(struct create_request){ id, policy, template->name,
								json_text(task->terms, "key"),
								variables, .terms = span_of(terms),
								.image = template->image,
								.copying.progress = &progress },
				      err);
	original = take_pointer(&task->session);
	if (session_find(original, from, err) < 0)
		return -1;
	return snapshots_fork(original,
			      &(struct fork_request){ id, policy, variables, span_of(terms),
						      json_object_get(task->terms, "names") },
			      &progress, &task->session, err);
}

static int narrow(struct task *task, struct error *err)
{
	auto_policy struct policy *policy = NULL;
	const struct template *template;
	struct policy_change change;

	return find_policy(task, &template, &policy, err) < 0 ?
		       -1 :
		       policy_changes_replace(task->session, policy, template->name, true, &change,
					      err);
}

static int change(struct task *task, struct error *err)
{
	struct span then = span_of(json_text(task->order, "then"));
	auto_free char *terms = must(json_dumps(task->terms, JSON_COMPACT));

	if ((span_is(then, "pause") && session_pause(task->session, err) < 0) ||
	    (span_is(then, "stop") && session_stop(task->session, err) < 0) ||
	    (span_is(then, "resume") && session_resume(task->session, err) < 0) ||
	    (span_is(then, "narrow") && narrow(task, err) < 0))
		return -1;
	return ownership_write_terms(task->session, span_of(terms), err);
}

static int delete (struct task *task, struct error *err)
{
	return session_delete(task->session, err);
}

static int measure(struct task *task, struct error *err)
{
	struct sandbox_processes processes = { 0 };
	auto_arena struct arena arena = { 0 };
	struct usage_rows rows = { 0 };
	uint64_t memory = 0;

	if (usage_report(task->session, &(struct usage_query){ json_text(task->order, "id") },
			 &arena, &rows, err) < 0 ||
	    session_find(task->session, json_text(task->order, "id"), err) < 0 ||
	    describe_processes(task->session, &arena, &processes, err) < 0)
		return -1;
	for (size_t i = 0; i < processes.count; i++)
		memory += 1024 * processes.items[i].rss_kib;
	json_put_number(task->result, "memory", memory);
	for (size_t i = 0; i < rows.count; i++) {
		json_put_number(task->result, "cpu_ms", rows.items[i].used.of[USED_CPU_MS]);
		json_put_number(task->result, "disk", rows.items[i].used.of[USED_DISK]);
	}
	return 0;
}

static int call(struct task *task, struct error *err)
{
	auto_exec_request struct exec_request request = {
		.spawn.kind = json_is_true(json_object_get(task->order, "runs")) ?
				      SPAWN_CALL_TO_RUN :
				      SPAWN_CALL,
		.timeout_ms = json_number(task->order, "timeout_ms")
	};
	auto_streams struct streams streams = STREAMS_CLOSED;

	json_to_strings(json_object_get(task->order, "argv"), &request.spawn.argv);
	if (exec_hand_over(task->session, &request, &streams, err) < 0)
		return -1;
	message_put_fd(task->reply, FD_STDIN, take_fd(&streams.fds[STDIN_FILENO]));
	message_put_fd(task->reply, FD_STDOUT, take_fd(&streams.fds[STDOUT_FILENO]));
	return 0;
}

static int visit(struct task *task, struct error *err)
{
	int socket;

	if (forwards_visit(task->session, (uint16_t)json_number(task->order, "port"), &socket,
			   err) < 0)
		return -1;
	message_put_fd(task->reply, FD_CALLER, socket);
	return 0;
}

static int dial(struct task *task, struct error *err)
{
	const char *host = json_text(task->order, "host");
	auto_free char *port = xformat("%u", (uint16_t)json_number(task->order, "port"));
	struct timeval patience = clock_interval(DIAL_MS);
	struct addrinfo *found;
	int code = getaddrinfo(host, port, &(struct addrinfo){ .ai_socktype = SOCK_STREAM },
			       &found),
	    cause = 0;

	if (code != 0)
		return fail(err, ERR_UNAVAILABLE,
			    "cannot find the server %s (%s); try again when it is back", host,
			    gai_strerror(code));
	for (const struct addrinfo *at = found; at && task->reply->fd_count == 0;
	     at = at->ai_next) {
		auto_fd int fd = socket(at->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

		if (fd >= 0 &&
		    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) == 0 &&
		    connect(fd, at->ai_addr, at->ai_addrlen) == 0)
			message_put_fd(task->reply, FD_CALLER, take_fd(&fd));
		else
			cause = errno == EINPROGRESS ? ETIMEDOUT : errno;
	}
	freeaddrinfo(found);
	return task->reply->fd_count > 0 ?
		       0 :
		       fail(err, ERR_UNAVAILABLE,
			    "cannot reach the server %s (%s); try again when it is back", host,
			    strerrordesc_np(cause));
}

/* A workload can keep a command from starting, so waiting for one ends this worker in time. */
static int carry_out(struct task *task, struct error *err)
{
	static const struct {
		const char *name;
		int (*run)(struct task *task, struct error *err);
		bool has_sandbox, is_quick;
	} kinds[] = { { "create", create },         { "change", change, true },
		      { "delete", delete, true },   { "measure", measure, false, true },
		      { "call", call, true, true }, { "visit", visit, true, true },
		      { "dial", dial, false, true } };
	const char *words = json_text(task->order, "log");
	size_t i = 0;

	while (i < COUNT(kinds) - 1 && strcmp(kinds[i].name, json_text(task->order, "do")) != 0)
		i++;
	alarm(kinds[i].is_quick ? PATIENCE_SECONDS : 0);
	if (kinds[i].has_sandbox &&
	    session_find(task->session, json_text(task->order, "id"), err) < 0)
		return -1;
	if (*words && kinds[i].has_sandbox)
		ownership_log_call(task->session, words);
	if (kinds[i].run(task, err) < 0)
		return -1;
	if (*words && !kinds[i].has_sandbox)
		ownership_log_call(task->session, words);
	return 0;
}

void tasks_serve(int socket, const struct templates *templates)
{
	for (struct message order = { 0 }; message_receive(socket, &order) > 0;) {
		json_auto_t *given = json_loads(message_get_text(&order), 0, NULL),
			    *result = must(json_object());
		auto_message struct message reply = { .type = MSG_DONE };
		struct task task = { templates,         given,  json_object_get(given, "terms"),
				     session_new(NULL), result, &reply };
		struct error err;
		int outcome = carry_out(&task, &err);
		auto_free char *text = must(json_dumps(result, JSON_COMPACT));

		alarm(0);
		session_free(&task.session);
		message_put_text(&reply, text);
		if ((outcome < 0 ? message_send_error(socket, &err) :
				   message_send(socket, &reply)) < 0)
			break;
	}
	_exit(0);
}
