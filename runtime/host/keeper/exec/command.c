#include "runtime/host/keeper/exec/command.h"

#include <signal.h>
#include <string.h>
#include <sys/queue.h>

#include "runtime/host/keeper/exec/environment.h"
#include "runtime/host/keeper/exec/hints.h"
#include "runtime/host/keeper/exec/output.h"
#include "runtime/host/keeper/limits/disk.h"
#include "runtime/host/keeper/limits/pause.h"
#include "runtime/host/keeper/limits/usage_counters.h"
#include "runtime/lib/base/clock.h"
#include "runtime/lib/wire/spawn.h"

enum {
	GRACE_MS = 2000,    /* between a signal to end and SIGKILL */
	ANNOUNCE_MS = 1000, /* a longer command is journalled while it runs, not only at its end */
	RECORDED_ARGUMENTS_MAX = 8 * 1024,
};

struct commands {
	struct keeper *keeper;
	struct limiter *limiter;
	struct net *net;
	LIST_HEAD(, command) list;
	size_t count, jobs;
	uint32_t last_id;
	struct granted_files files;
};

struct command {
	struct commands *all;
	struct channel *caller; /* NULL once it has gone, or been told a job's id */
	uint32_t id;
	const char *kind;
	json_t *argv, *denials;
	struct job_output *job;
	enum tending tending;
	uint64_t began, timeout_ms;
	uint64_t deadline; /* while the sandbox stands still, what is left until it */
	bool timed_out;
	int exit_code;          /* -1 until it has ended */
	struct limit_hits hits; /* at its start */
	struct error failure;   /* why it never ran */
	char *cause;            /* the latest hint, unless a denial has followed it */
	char *notice;           /* that a scan has met Cordon, and not its target */
	uint64_t denied;        /* how often, apart from the background */
	struct event *timeout, *grace, *announcement;
	LIST_ENTRY(command) link;
};

struct commands *commands_new(struct keeper *keeper, struct limiter *limiter, struct net *net)
{
	struct commands *all = xcalloc(1, sizeof(*all));

	*all = (struct commands){ keeper, limiter, net };
	return all;
}

void commands_note_files(struct commands *all)
{
	hints_note_files(&all->files, all->keeper->policy);
}

/* By its caller, or with NULL by its id. */
static struct command *find(const struct commands *all, const struct channel *caller, uint32_t id)
{
	struct command *command;

	LIST_FOREACH(command, &all->list, link)
		if (caller ? command->caller == caller : command->id == id)
			break;
	return command;
}

static struct command *find_job(const struct commands *all, uint32_t id)
{
	struct command *command;

	LIST_FOREACH(command, &all->list, link)
		if (command->job && job_output_id(command->job) == id)
			break;
	return command;
}

bool commands_have_caller(const struct commands *all, const struct channel *caller)
{
	const struct command *command;

	LIST_FOREACH(command, &all->list, link)
		if (command->caller == caller ||
		    (command->job && job_output_has_watcher(command->job, caller)))
			break;
	return command;
}

bool commands_have_terminal(const struct commands *all)
{
	const struct command *command;

	LIST_FOREACH(command, &all->list, link)
		if (command->job && job_output_has_terminal(command->job))
			break;
	return command;
}

static void kill_command(const struct command *command, enum reach reach)
{
	struct message message = { .type = MSG_KILL, .id = command->id };

	message_put_number(&message, reach);
	channel_send(command->all->keeper->init, &message);
}

static void on_timeout(int fd, short what, void *argument)
{
	struct command *command = argument;

	command->timed_out = true;
	kill_command(command, REACH_TREE);
}

static void on_grace_over(int fd, short what, void *command)
{
	kill_command(command, REACH_SESSION);
}

static json_t *record_of(const struct command *command, const char *event)
{
	json_t *record = journal_record(command->kind, event);

	json_put_number(record, "command", command->id);
	json_object_set(record, "argv", command->argv);
	if (command->tending == TENDED_BY_ANYONE)
		json_put_text(record, "by", command->all->keeper->record.agent);
	if (command->job)
		json_put_number(record, "job", job_output_id(command->job));
	return record;
}

static void announce(int fd, short what, void *argument)
{
	struct command *command = argument;

	journal_append(&command->all->keeper->journal, JOURNAL_ACTIONS,
		       record_of(command, "running"));
}

static const char *kind_of(const struct spawn *spawn)
{
	if (spawn->kind == SPAWN_PROGRAM || spawn->kind == SPAWN_CALL_TO_RUN)
		return "exec";
	return spawn->kind == SPAWN_CALL ? "call" : "copy";
}

static json_t *recorded_arguments(const struct spawn *spawn)
{
	json_t *argv = must(json_array());
	size_t room = RECORDED_ARGUMENTS_MAX;

	if (strcmp(kind_of(spawn), "copy") == 0) {
		json_array_append_new(
			argv, json_from_span(span_first(span_of(spawn->argv.items[1]), room)));
		return argv;
	}
	for (size_t i = 0; i < spawn->argv.count && room > 0; i++) {
		struct span argument = span_first(span_of(spawn->argv.items[i]), room);

		json_array_append_new(argv, json_from_span(argument));
		room -= smaller(room, argument.length + 1);
	}
	if (room == 0)
		json_array_append_new(argv, json_string("..."));
	return argv;
}

static int detach(struct commands *all, const struct spawn *spawn, struct job_output **ret_job,
		  struct error *err)
{
	if (all->jobs >= JOBS_MAX)
		return fail(err, ERR_LIMIT,
			    "'%s' has %d jobs running, which is the most; end one with 'cordon job "
			    "signal'",
			    all->keeper->sandbox.name, JOBS_MAX);

	json_auto_t *record = must(json_pack("{s:o, s:s}", "argv", recorded_arguments(spawn),
					     "started", clock_stamp(0).text));
	if (spawn->terminal)
		json_object_set_new(record, "terminal", json_true());
	return job_output_new(all->keeper->sandbox.folder, record, spawn->terminal, ret_job, err);
}

static void start_clock(struct command *command, uint64_t left_ms)
{
	command->deadline = clock_milliseconds() + left_ms;
	if (command->timeout_ms > 0 && !command->timed_out)
		event_after(command->all->keeper->loop, &command->timeout, left_ms, on_timeout,
			    command);
}

void commands_stop_clocks(struct commands *all, bool stopped)
{
	uint64_t now = clock_milliseconds();
	struct command *command;

	LIST_FOREACH(command, &all->list, link) {
		if (stopped) {
			command->deadline -= smaller(now, command->deadline);
			event_drop(&command->timeout);
		} else {
			start_clock(command, command->deadline);
		}
	}
}

int commands_start(struct commands *all, struct channel *caller, struct message *request,
		   struct error *err)
{
	auto_strings struct strings variables = { 0 }, passed = { 0 }, environment = { 0 };
	auto_spawn struct spawn spawn = { 0 };
	struct job_output *job = NULL;

	spawn_get(request, &spawn);

	uint64_t timeout_ms = message_get_number(request, UINT64_MAX);
	uint64_t tending = message_get_number(request, TENDED_BY_KEEPER_AND_WATCHED);
	message_get_list(request, &variables);
	message_get_list(request, &passed);
	if (request->malformed || find(all, caller, 0))
		return fail(err, request->lost_fds ? ERR_LIMIT : ERR_INVALID,
			    "the keeper cannot read the command; if it is out of descriptors, "
			    "raise 'ulimit -n' and restart the sandbox");
	if (all->keeper->is_salvage && spawn.kind != SPAWN_SEND && spawn.kind != SPAWN_READ)
		return fail(err, ERR_UNAVAILABLE,
			    "'%s' is damaged, and runs only while its files are copied out; see "
			    "'cordon doctor'",
			    all->keeper->sandbox.name);
	if (tending >= TENDED_BY_KEEPER && detach(all, &spawn, &job, err) < 0)
		return -1;
	pause_end(all->limiter);

	struct command *command = xcalloc(1, sizeof(*command));
	/* Each command leaves a record, so this way no id is used again after a restart. */
	all->last_id =
		(uint32_t)((all->last_id ? all->last_id : all->keeper->journal.seq) % UINT32_MAX +
			   1);
	*command = (struct command){ all, caller, all->last_id, .job = job, .exit_code = -1 };
	command->tending = (enum tending)tending;
	command->hits = limits_count_hits(all->limiter);
	LIST_INSERT_HEAD(&all->list, command, link);
	all->count++;
	all->jobs += job != NULL;

	struct message message = { .type = MSG_SPAWN, .id = command->id };
	environment_build(&environment, all->keeper, &passed, &variables);
	spawn_put(&message, &spawn);
	message_put_list(&message, environment.items);
	message_put_number(&message, limits_processes_for_init(all->keeper));
	message_put_number(&message, !disk_is_over(all->limiter));
	channel_send(all->keeper->init, &message);

	command->kind = kind_of(&spawn);
	command->argv = recorded_arguments(&spawn);
	command->denials = must(json_array());
	command->began = clock_milliseconds();
	command->timeout_ms =
		timeout_ms == NO_TIMEOUT_GIVEN ? all->keeper->policy->exec_timeout_ms : timeout_ms;
	start_clock(command, command->timeout_ms);
	event_after(all->keeper->loop, &command->announcement, job ? 0 : ANNOUNCE_MS, announce,
		    command);
	if (strcmp(command->kind, "exec") == 0)
		usage_counters_add_command(all->limiter);
	limits_watch(all->limiter);
	return 0;
}

static void signal_command(const struct command *command, uint64_t signal, bool must_end)
{
	struct message message = { .type = MSG_SIGNAL, .id = command->id };

	message_put_number(&message, signal);
	message_put_number(&message, must_end);
	channel_send(command->all->keeper->init, &message);
}

int commands_signal_job(struct commands *all, struct message *request, struct error *err)
{
	uint64_t signal = message_get_number(request, NSIG - 1);
	const struct command *command = find_job(all, request->id);

	if (!command)
		return fail(err, ERR_NOT_FOUND,
			    "job %u of '%s' has ended; 'cordon job list' shows how", request->id,
			    all->keeper->sandbox.name);
	pause_end(all->limiter);
	if (signal == SIGKILL)
		kill_command(command, REACH_TREE);
	else
		signal_command(command, signal, false);
	return 0;
}

void commands_signal(struct commands *all, const struct channel *caller, struct message *request)
{
	struct command *command = find(all, caller, 0);
	uint64_t signal = message_get_number(request, NSIG - 1);
	bool must_end = message_get_number(request, 1);

	if (!command) /* it has just ended */
		return;
	signal_command(command, signal, must_end);
	if (must_end && !command->grace)
		event_after(all->keeper->loop, &command->grace, GRACE_MS, on_grace_over, command);
}

bool commands_watch_job(struct commands *all, struct channel *client, struct message *request)
{
	const struct command *command = find_job(all, request->id);

	if (command) {
		pause_end(all->limiter);
		job_output_add_watcher(command->job, client, message_get_number(request, 1));
	}
	return command;
}

void commands_abandon(struct commands *all, const struct channel *caller)
{
	struct command *command;

	LIST_FOREACH(command, &all->list, link) {
		if (command->job && job_output_has_watcher(command->job, caller)) {
			job_output_drop_watcher(command->job, caller);
			pause_renew_lifetime(all->limiter);
		}
	}
	if (!(command = find(all, caller, 0)))
		return;
	command->caller = NULL;
	kill_command(command, REACH_SESSION);
}

static void report(const struct command *command, const char *limit, const char *limit_detail,
		   const char *hint)
{
	struct message reply = { .type = MSG_FINISHED };
	auto_buffer struct buffer denials = { 0 };

	if (json_array_size(command->denials) > 0)
		json_write(&denials, command->denials, JSON_COMPACT);
	message_put_number(&reply, (uint64_t)command->exit_code);
	message_put_number(&reply, command->timed_out ? command->timeout_ms : 0);
	message_put_error(&reply, &command->failure);
	message_put_span(&reply, buffer_span(&denials));
	message_put_text(&reply, limit);
	message_put_text(&reply, limit ? limit_detail : NULL);
	message_put_text(&reply, hint);
	channel_send(command->caller, &reply);
}

static char *find_hint(const struct command *command, bool met_limit)
{
	struct commands *all = command->all;
	const struct audit *audit = &all->keeper->journal.audit;
	bool has_failed = command->exit_code != 0 && !command->timed_out && !met_limit;
	unsigned report = all->keeper->rules->report.value;
	char *hint = NULL;
	struct error err;

	if (strcmp(command->kind, "exec") != 0)
		return NULL;
	if (audit->failure && audit_explain(audit, &err) < 0)
		return xstrdup(err.text);
	if (has_failed || (command->cause && report == REPORT_SCANS))
		hint = command->cause ? xstrdup(command->cause) :
					hints_for_command(all->keeper, &all->files, command->argv);
	if (report == REPORT_SCANS || (command->exit_code == 0 && report == REPORT_ALWAYS))
		hints_add(&hint, hints_for_denials(command->denials, command->denied));
	hints_add(&hint, command->notice ? xstrdup(command->notice) : NULL);
	return hint ? hint :
		      hints_for_stale_file(&all->files,
					   has_failed && json_array_size(command->denials) == 0);
}

/* The journal and the meter come first, so that a caller who has its answer finds them written. */
static void finish(struct command *command)
{
	json_t *record = record_of(command, "ended");
	json_auto_t *outcome = must(json_object());
	struct error words;
	const char *limit = limits_met(command->all->limiter, &command->hits, &words);

	/* A command that did well is told only of the disk limit, which the next one will feel. */
	if (limit && command->exit_code == 0 && strcmp(limit, "disk") != 0)
		limit = NULL;
	if (command->timed_out) {
		command->exit_code = EXIT_TIMED_OUT;
		json_object_set_new(outcome, "timed_out", json_true());
	}
	json_put_number(outcome, "exit_code", (uint64_t)command->exit_code);
	json_put_number(outcome, "duration_ms", clock_milliseconds() - command->began);
	if (limit)
		json_put_text(outcome, "limit", limit);
	json_object_update(record, outcome);
	journal_append(&command->all->keeper->journal, JOURNAL_ACTIONS, record);
	usage_counters_save(command->all->limiter);
	hints_order_denials(command->denials, command->argv);

	auto_free char *hint = find_hint(command, limit);
	if (command->caller)
		report(command, limit, words.text, hint);
	if (command->job) {
		if (limit)
			json_put_text(outcome, "limit_detail", words.text);
		json_put_text(outcome, "hint", hint);
		json_put_text(outcome, "error", command->failure.text);
		json_object_set(outcome, "denials", command->denials);
		job_output_finish(command->job, outcome);
		command->all->jobs--;
	}
	pause_renew_lifetime(command->all->limiter);
	event_drop(&command->timeout);
	event_drop(&command->grace);
	event_drop(&command->announcement);
	free(command->cause);
	free(command->notice);
	json_decref(command->argv);
	json_decref(command->denials);
	LIST_REMOVE(command, link);
	command->all->count--;
	free(command);
}

void commands_finish_ended(struct commands *all)
{
	for (struct command *command = LIST_FIRST(&all->list), *next; command; command = next) {
		next = LIST_NEXT(command, link);
		if (command->exit_code >= 0)
			finish(command);
	}
}

static void hear_start(struct command *command, struct message *message)
{
	if (command->caller && !command->job) {
		channel_send(command->caller, message);
		if (command->tending == TENDED_BY_ANYONE)
			command->caller = NULL;
	} else if (command->caller) {
		job_output_take_streams(command->job, command->all->keeper->loop, message);
		if (command->tending == TENDED_BY_KEEPER_AND_WATCHED)
			job_output_add_watcher(command->job, command->caller, true);
		else
			channel_send(command->caller,
				     &(struct message){ .type = MSG_DONE,
							.id = job_output_id(command->job) });
		command->caller = NULL;
	}
}

static void hear_exit(struct command *command, struct message *message)
{
	struct commands *all = command->all;

	command->exit_code = (int)message_get_number(message, UINT8_MAX);

	uint64_t threads = message_get_number(message, UINT32_MAX);
	uint64_t cpu_ms = message_get_number(message, INT64_MAX) / 1000;
	usage_counters_raise(all->limiter, cpu_ms,
			     1024 * message_get_number(message, INT64_MAX / 1024));
	net_catch_up(all->net, command->id);
	event_drop(&command->timeout);
	if (command->exit_code != 0)
		limits_review_failure(all->limiter, threads);
	if (!disk_settle(all->limiter))
		finish(command);
}

void commands_hear_init(struct commands *all, struct message *message)
{
	struct command *command = find(all, NULL, message->id);

	if (command && message->type == MSG_STARTED)
		hear_start(command, message);
	else if (command && message->type == MSG_FAILED)
		message_get_error(message, &command->failure);
	else if (command && message->type == MSG_EXITED)
		hear_exit(command, message);
}

static void set_cause(struct command *command, char *cause)
{
	free(command->cause);
	command->cause = cause;
}

static void add_note(struct command *command, const struct note *note)
{
	json_auto_t *record = note_record(note);
	const json_t *earlier;
	size_t index;

	if (note->kind == NOTE_CLOSED) {
		free(command->notice);
		command->notice =
			xformat("%s; %s", json_text(record, "detail"), json_text(record, "fix"));
		return;
	}
	command->denied += note->verdict == NOTE_DENIED && !hints_is_background(record);
	if (!hints_is_background(record))
		set_cause(command, note->verdict == NOTE_DENIED ?
					   NULL :
					   xformat("%s; %s", json_text(record, "detail"),
						   json_text(record, "fix")));
	if (note->verdict != NOTE_DENIED)
		return;
	json_array_foreach(command->denials, index, earlier)
		if (strcmp(json_text(earlier, "detail"), json_text(record, "detail")) == 0)
			break;
	/* The latest is always kept, and last. */
	json_array_remove(command->denials, smaller(index, DENIALS_MAX - 1));
	json_array_append(command->denials, record);
}

/* Nothing tells which command has sent a datagram, so it is the only one, or any that names its
 * host. */
void commands_add_denial(struct commands *all, const struct note *note)
{
	const char *protocol = note->fields[NOTE_PROTOCOL];
	bool is_datagram = note->kind == NOTE_DNS || (protocol && strcmp(protocol, "udp") == 0);
	struct command *command;

	LIST_FOREACH(command, &all->list, link)
		if (command->id == note->command ||
		    (is_datagram && (commands_count(all) == 1 ||
				     hints_mentions(command->argv, note->fields[NOTE_HOST]))))
			add_note(command, note);
}

void commands_add_refusal(struct commands *all, uint32_t id, int call)
{
	struct command *command = find(all, NULL, id);

	if (command && hints_for_call(call))
		set_cause(command, xstrdup(hints_for_call(call)));
}

size_t commands_count(const struct commands *all)
{
	return all->count;
}

void commands_end_all(struct commands *all)
{
	struct command *command;

	limits_count_hits(all->limiter);
	LIST_FOREACH(command, &all->list, link) {
		if (command->exit_code >= 0)
			continue;
		error_set(&command->failure, ERR_UNAVAILABLE,
			  "the sandbox '%s' was stopped under the command (%s)",
			  all->keeper->sandbox.name, all->keeper->ending);
		command->exit_code = 128 + SIGKILL;
	}
	commands_finish_ended(all);
}
