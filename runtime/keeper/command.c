#include "runtime/keeper/command.h"

#include <signal.h>
#include <string.h>

#include "runtime/base/clock.h"
#include "runtime/base/job.h"
#include "runtime/base/protocol.h"
#include "runtime/keeper/egress_link.h"
#include "runtime/keeper/environment.h"

enum {
	GRACE_MS = 2000,    /* between a signal to end and SIGKILL */
	ANNOUNCE_MS = 1000, /* a longer command is journalled while it runs, not only at its end */
	RECORDED_ARGUMENTS_MAX = 8 * 1024,
};

struct command {
	struct keeper *keeper;
	struct client *client; /* NULL once it has gone */
	uint32_t id;
	const char *kind;
	json_t *argv, *denials;
	uint64_t began, timeout_ms;
	bool timed_out;
	struct error failure; /* why it never ran */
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
	return record;
}

static void announce(int fd, short what, void *argument)
{
	struct command *command = argument;

	journal_append(&command->keeper->journals[JOURNAL_ACTIONS], record_of(command, "running"));
}

static json_t *recorded_arguments(const struct job *job)
{
	json_t *argv = must(json_array());
	size_t room = RECORDED_ARGUMENTS_MAX;

	if (job->kind != JOB_PROGRAM) {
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

int command_start(struct client *client, struct message *request, struct error *err)
{
	struct keeper *keeper = client->keeper;
	auto_strings struct strings variables = { 0 }, caller = { 0 }, environment = { 0 };
	auto_job struct job job = { 0 };

	job_get(request, &job);
	uint64_t timeout_ms = message_get_number(request, UINT64_MAX);
	message_get_list(request, &variables);
	message_get_list(request, &caller);
	if (request->malformed || client->command)
		return fail(err, 0,
			    "the keeper cannot read the command; if it is out of descriptors, "
			    "raise 'ulimit -n' and restart the sandbox");

	struct command *command = client->command = xcalloc(1, sizeof(*command));
	keeper->last_command = keeper->last_command % UINT32_MAX + 1;
	command->keeper = keeper;
	command->client = client;
	command->id = keeper->last_command;
	LIST_INSERT_HEAD(&keeper->commands, command, link);

	struct message order = { .type = MSG_SPAWN, .id = command->id };
	environment_build(&environment, keeper, &caller, &variables);
	job_put(&order, &job);
	message_put_list(&order, environment.items);
	channel_send(keeper->init, &order);

	command->kind = job.kind == JOB_PROGRAM ? "exec" : "copy";
	command->argv = recorded_arguments(&job);
	command->denials = must(json_array());
	command->began = clock_milliseconds();
	command->timeout_ms =
		timeout_ms == NO_TIMEOUT_GIVEN ? keeper->policy->exec_timeout_ms : timeout_ms;
	if (command->timeout_ms > 0)
		event_after(keeper->loop, &command->timeout, command->timeout_ms, on_timeout,
			    command);
	event_after(keeper->loop, &command->announcement, ANNOUNCE_MS, announce, command);
	return 0;
}

int command_signal(struct client *client, struct message *request, struct error *err)
{
	struct command *command = client->command;
	uint64_t signal = message_get_number(request, NSIG - 1);
	bool must_end = message_get_number(request, 1);

	if (!command) /* it has just ended */
		return 0;

	struct message order = { .type = MSG_SIGNAL, .id = command->id };
	message_put_number(&order, signal);
	message_put_number(&order, must_end);
	channel_send(client->keeper->init, &order);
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

static void report(const struct command *command, int exit_code)
{
	struct message reply = { .type = MSG_FINISHED };
	auto_buffer struct buffer denials = { 0 };

	if (json_array_size(command->denials) > 0)
		json_write(&denials, command->denials, JSON_COMPACT);
	message_put_number(&reply, (uint64_t)exit_code);
	message_put_number(&reply, command->timed_out ? command->timeout_ms : 0);
	message_put_error(&reply, &command->failure);
	message_put_span(&reply, buffer_span(&denials));
	channel_send(command->client->channel, &reply);
	command->client->command = NULL;
}

/* The journal comes first, so that a caller who has its answer finds the record. */
static void finish(struct command *command, int exit_code)
{
	json_t *record = record_of(command, "ended");

	if (command->timed_out) {
		exit_code = EXIT_TIMED_OUT;
		json_object_set_new(record, "timed_out", json_true());
	}
	json_put_number(record, "exit_code", (uint64_t)exit_code);
	json_put_number(record, "duration_ms", clock_milliseconds() - command->began);
	journal_append(&command->keeper->journals[JOURNAL_ACTIONS], record);
	if (command->client)
		report(command, exit_code);
	event_drop(&command->timeout);
	event_drop(&command->grace);
	event_drop(&command->announcement);
	json_decref(command->argv);
	json_decref(command->denials);
	LIST_REMOVE(command, link);
	free(command);
}

void command_hear_init(struct keeper *keeper, struct message *message)
{
	struct command *command = find(keeper, message->id);

	if (!command)
		return;
	if (message->type == MSG_STARTED && command->client) {
		channel_send(command->client->channel, message);
	} else if (message->type == MSG_FAILED) {
		message_get_error(message, &command->failure);
	} else if (message->type == MSG_EXITED) {
		egress_link_catch_up(keeper);
		finish(command, (int)message_get_number(message, UINT8_MAX));
	}
}

void command_add_denial(struct keeper *keeper, uint32_t id, json_t *record)
{
	struct command *command = find(keeper, id);
	const json_t *earlier;
	size_t index;

	if (!command || json_array_size(command->denials) == DENIALS_MAX)
		return;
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
	for (struct command *command = LIST_FIRST(&keeper->commands), *next; command;
	     command = next) {
		next = LIST_NEXT(command, link);
		error_set(&command->failure, 0,
			  "the sandbox '%s' was stopped under the command (%s)",
			  keeper->sandbox.name, keeper->ending);
		finish(command, 128 + SIGKILL);
	}
}
