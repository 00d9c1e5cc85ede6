#include "runtime/host/keeper/exec/command.h"

#include <signal.h>
#include <string.h>

#include "runtime/host/keeper/exec/job_output.h"
#include "runtime/host/keeper/net/egress_link.h"
#include "runtime/host/keeper/exec/environment.h"
#include "runtime/lib/base/clock.h"
#include "runtime/lib/wire/protocol.h"
#include "runtime/lib/wire/spawn.h"

enum {
	GRACE_MS = 2000,    /* between a signal to end and SIGKILL */
	ANNOUNCE_MS = 1000, /* a longer command is journalled while it runs, not only at its end */
	RECORDED_ARGUMENTS_MAX = 8 * 1024,
};

struct command {
	struct keeper *keeper;
	struct client *client; /* NULL once it has gone, or been told a job's id */
	uint32_t id;
	const char *kind;
	json_t *argv, *denials;
	struct detached *detached;
	uint64_t began, timeout_ms;
	uint64_t deadline; /* while the sandbox stands still, what is left until it */
	bool timed_out;
	int exit_code;          /* -1 until it has ended */
	struct strikes strikes; /* at its start */
	struct error failure;   /* why it never ran */
	struct event *timeout, *grace, *announcement;
	LIST_ENTRY(command) link;
};

static struct command *find(const struct keeper *keeper, uint32_t id)
{
	struct command *command;

	LIST_FOREACH(command, &keeper->commands, link)
		if (command->id == id)
			break;
	return command;
}

static void kill_command(const struct command *command, enum reach reach)
{
	struct message order = { .type = MSG_KILL, .id = command->id };

	message_put_number(&order, reach);
	channel_send(command->keeper->init, &order);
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

	json_object_set(record, "argv", command->argv);
	if (command->detached)
		json_put_number(record, "job", command->detached->spool.id);
	return record;
}

static void announce(int fd, short what, void *argument)
{
	struct command *command = argument;

	journal_append(&command->keeper->journals[JOURNAL_ACTIONS], record_of(command, "running"));
}

static json_t *recorded_arguments(const struct spawn *job)
{
	json_t *argv = must(json_array());
	size_t room = RECORDED_ARGUMENTS_MAX;

	if (job->kind != SPAWN_PROGRAM) {
		json_array_append_new(
			argv, json_from_span(span_first(span_of(job->argv.items[1]), room)));
		return argv;
	}
	for (size_t i = 0; i < job->argv.count && room > 0; i++) {
		struct span argument = span_first(span_of(job->argv.items[i]), room);

		json_array_append_new(argv, json_from_span(argument));
		room -= smaller(room, argument.length + 1);
	}
	if (room == 0)
		json_array_append_new(argv, json_string("..."));
	return argv;
}

static int detach(struct keeper *keeper, const struct spawn *job, struct detached **ret_job,
		  struct error *err)
{
	auto_spool struct spool spool = SPOOL_CLOSED;
	const struct command *command;
	int running = 0;

	LIST_FOREACH(command, &keeper->commands, link)
		running += command->detached != NULL;
	if (running >= DETACHED_MAX)
		return fail(err, 0,
			    "'%s' has %d jobs running, which is the most; end one with 'cordon job "
			    "signal'",
			    keeper->sandbox.name, DETACHED_MAX);
	if (spool_create(keeper->sandbox.folder, &spool, err) < 0)
		return -1;

	json_auto_t *record = must(json_pack("{s:o, s:s}", "argv", recorded_arguments(job),
					     "started", clock_stamp(0).text));
	spool_note(&spool, record);
	*ret_job = xcalloc(1, sizeof(**ret_job));
	(*ret_job)->spool = spool;
	spool = (struct spool)SPOOL_CLOSED;
	return 0;
}

static void start_clock(struct command *command, uint64_t left_ms)
{
	command->deadline = clock_milliseconds() + left_ms;
	if (command->timeout_ms > 0 && !command->timed_out)
		event_after(command->keeper->loop, &command->timeout, left_ms, on_timeout, command);
}

void command_stop_clocks(struct keeper *keeper, bool stopped)
{
	uint64_t now = clock_milliseconds();
	struct command *command;

	LIST_FOREACH(command, &keeper->commands, link) {
		if (stopped) {
			command->deadline -= smaller(now, command->deadline);
			event_drop(&command->timeout);
		} else {
			start_clock(command, command->deadline);
		}
	}
}

int command_start(struct client *client, struct message *request, struct error *err)
{
	struct keeper *keeper = client->keeper;
	auto_strings struct strings variables = { 0 }, caller = { 0 }, environment = { 0 };
	auto_spawn struct spawn job = { 0 };
	struct detached *detached = NULL;

	spawn_get(request, &job);

	uint64_t timeout_ms = message_get_number(request, UINT64_MAX);
	bool detaches = message_get_number(request, 1);
	message_get_list(request, &variables);
	message_get_list(request, &caller);
	if (request->malformed || client->command)
		return fail(err, 0,
			    "the keeper cannot read the command; if it is out of descriptors, "
			    "raise 'ulimit -n' and restart the sandbox");
	if (keeper->mode.is_salvage && job.kind != SPAWN_SEND && job.kind != SPAWN_READ)
		return fail(err, 0,
			    "'%s' is damaged, and runs only while its files are copied out; see "
			    "'cordon doctor'",
			    keeper->sandbox.name);
	if (detaches && detach(keeper, &job, &detached, err) < 0)
		return -1;
	pause_end(keeper);
	limits_read_cgroup(keeper);

	struct command *command = client->command = xcalloc(1, sizeof(*command));
	keeper->last_command = keeper->last_command % UINT32_MAX + 1;
	*command = (struct command){ keeper,
				     client,
				     keeper->last_command,
				     .detached = detached,
				     .exit_code = -1,
				     .strikes = keeper->watch.strikes };
	LIST_INSERT_HEAD(&keeper->commands, command, link);

	struct message order = { .type = MSG_SPAWN, .id = command->id };
	environment_build(&environment, keeper, &caller, &variables);
	spawn_put(&order, &job);
	message_put_list(&order, environment.items);
	message_put_number(&order, limits_processes_for_init(keeper));
	message_put_number(&order, !keeper->disk.is_over);
	channel_send(keeper->init, &order);

	command->kind = job.kind == SPAWN_PROGRAM ? "exec" : "copy";
	command->argv = recorded_arguments(&job);
	command->denials = must(json_array());
	command->began = clock_milliseconds();
	command->timeout_ms =
		timeout_ms == NO_TIMEOUT_GIVEN ? keeper->policy->exec_timeout_ms : timeout_ms;
	start_clock(command, command->timeout_ms);
	event_after(keeper->loop, &command->announcement, detached ? 0 : ANNOUNCE_MS, announce,
		    command);
	keeper->tally.current.of[USED_COMMANDS] += job.kind == SPAWN_PROGRAM;
	limits_watch(keeper);
	return 0;
}

static void order_signal(const struct command *command, uint64_t signal, bool must_end)
{
	struct message order = { .type = MSG_SIGNAL, .id = command->id };

	message_put_number(&order, signal);
	message_put_number(&order, must_end);
	channel_send(command->keeper->init, &order);
}

int command_signal_job(struct client *client, struct message *request, struct error *err)
{
	uint64_t signal = message_get_number(request, NSIG - 1);
	const struct command *command;

	LIST_FOREACH(command, &client->keeper->commands, link)
		if (command->detached && command->detached->spool.id == request->id)
			break;
	if (!command)
		return fail(err, 0, "job %u of '%s' has ended; 'cordon job list' shows how",
			    request->id, client->keeper->sandbox.name);
	pause_end(client->keeper);
	if (signal == SIGKILL)
		kill_command(command, REACH_TREE);
	else
		order_signal(command, signal, false);
	client_send_done(client);
	return 0;
}

int command_signal(struct client *client, struct message *request, struct error *err)
{
	struct command *command = client->command;
	uint64_t signal = message_get_number(request, NSIG - 1);
	bool must_end = message_get_number(request, 1);

	if (!command) /* it has just ended */
		return 0;

	order_signal(command, signal, must_end);
	if (must_end && !command->grace)
		event_after(client->keeper->loop, &command->grace, GRACE_MS, on_grace_over,
			    command);
	return 0;
}

void command_abandon(struct client *client)
{
	if (!client->command)
		return;
	client->command->client = NULL;
	kill_command(take_pointer(&client->command), REACH_SESSION);
}

static void report(const struct command *command, const json_t *outcome)
{
	struct message reply = { .type = MSG_FINISHED };
	auto_buffer struct buffer denials = { 0 };

	if (json_array_size(command->denials) > 0)
		json_write(&denials, command->denials, JSON_COMPACT);
	message_put_number(&reply, json_number(outcome, "exit_code"));
	message_put_number(&reply, command->timed_out ? command->timeout_ms : 0);
	message_put_error(&reply, &command->failure);
	message_put_span(&reply, buffer_span(&denials));
	message_put_text(&reply, json_text(outcome, "limit"));
	message_put_text(&reply, json_text(outcome, "limit_detail"));
	channel_send(command->client->channel, &reply);
	command->client->command = NULL;
}

/* A command that did well is told only of the disk: the next one will feel that. */
static json_t *outcome_of(const struct command *command)
{
	json_t *outcome = must(json_object());
	struct error words;
	const char *limit = limits_met(command->keeper, &command->strikes, &words);

	if (command->timed_out)
		json_object_set_new(outcome, "timed_out", json_true());
	json_put_number(outcome, "exit_code",
			(uint64_t)(command->timed_out ? EXIT_TIMED_OUT : command->exit_code));
	json_put_number(outcome, "duration_ms", clock_milliseconds() - command->began);
	if (limit && (command->exit_code != 0 || strcmp(limit, "disk") == 0)) {
		json_put_text(outcome, "limit", limit);
		json_put_text(outcome, "limit_detail", words.text);
	}
	return outcome;
}

/* The journal and the meter come first, so that a caller who has its answer finds them written. */
static void finish(struct command *command)
{
	json_t *record = record_of(command, "ended");
	json_auto_t *outcome = outcome_of(command);

	json_object_update(record, outcome);
	json_object_del(record, "limit_detail");
	journal_append(&command->keeper->journals[JOURNAL_ACTIONS], record);
	tally_save(command->keeper);
	if (command->client)
		report(command, outcome);
	if (command->detached) {
		json_put_text(outcome, "error", command->failure.text);
		json_object_set(outcome, "denials", command->denials);
		detached_finish(command->detached, outcome);
	}
	pause_renew_lifetime(command->keeper);
	event_drop(&command->timeout);
	event_drop(&command->grace);
	event_drop(&command->announcement);
	json_decref(command->argv);
	json_decref(command->denials);
	LIST_REMOVE(command, link);
	free(command);
}

void command_finish_ended(struct keeper *keeper)
{
	for (struct command *command = LIST_FIRST(&keeper->commands), *next; command;
	     command = next) {
		next = LIST_NEXT(command, link);
		if (command->exit_code >= 0)
			finish(command);
	}
}

static void hear_start(struct command *command, struct message *message)
{
	struct client *client = command->client;

	if (client && !command->detached) {
		channel_send(client->channel, message);
	} else if (client) {
		detached_take_streams(command->detached, command->keeper->loop, message);
		channel_send(
			client->channel,
			&(struct message){ .type = MSG_DONE, .id = command->detached->spool.id });
		client->command = NULL;
		command->client = NULL;
	}
}

static void hear_exit(struct command *command, struct message *message)
{
	struct keeper *keeper = command->keeper;

	command->exit_code = (int)message_get_number(message, UINT8_MAX);

	uint64_t threads = message_get_number(message, UINT32_MAX);
	uint64_t cpu_ms = message_get_number(message, INT64_MAX) / 1000;
	tally_observe(keeper, cpu_ms, 1024 * message_get_number(message, INT64_MAX / 1024));
	egress_link_catch_up(keeper);
	event_drop(&command->timeout);
	if (command->exit_code != 0)
		limits_review_failure(keeper, threads);
	if (!disk_settle(keeper))
		finish(command);
}

void command_hear_init(struct keeper *keeper, struct message *message)
{
	struct command *command = find(keeper, message->id);

	if (command && message->type == MSG_STARTED)
		hear_start(command, message);
	else if (command && message->type == MSG_FAILED)
		message_get_error(message, &command->failure);
	else if (command && message->type == MSG_EXITED)
		hear_exit(command, message);
}

void command_add_denial(struct keeper *keeper, uint32_t id, const struct note *note)
{
	struct command *command = find(keeper, id);
	const json_t *earlier;
	size_t index;

	if (!command || json_array_size(command->denials) == DENIALS_MAX)
		return;

	json_auto_t *record = note_record(note);
	json_array_foreach(command->denials, index, earlier)
		if (strcmp(json_text(earlier, "detail"), json_text(record, "detail")) == 0)
			return;
	json_array_append(command->denials, record);
}

size_t command_count(const struct keeper *keeper)
{
	const struct command *command;
	size_t count = 0;

	LIST_FOREACH(command, &keeper->commands, link)
		count++;
	return count;
}

void command_end_all(struct keeper *keeper)
{
	struct command *command;

	limits_read_cgroup(keeper);
	LIST_FOREACH(command, &keeper->commands, link) {
		if (command->exit_code >= 0)
			continue;
		error_set(&command->failure, 0,
			  "the sandbox '%s' was stopped under the command (%s)",
			  keeper->sandbox.name, keeper->ending);
		command->exit_code = 128 + SIGKILL;
	}
	command_finish_ended(keeper);
}
