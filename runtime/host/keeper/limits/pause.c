#include "runtime/host/keeper/limits/pause.h"

#include "runtime/host/keeper/exec/command.h"
#include "runtime/host/keeper/control.h"
#include "runtime/host/keeper/net/egress_link.h"
#include "runtime/lib/base/clock.h"
#include "runtime/lib/wire/protocol.h"

enum {
	SETTLE_CHECK_MS = 1,
	SETTLE_MS =
		2000, /* what has not stopped by then is in the kernel, and stops on its way out */
	WAKER_CHECK_MS = 250,
	WAKER_CPU_MS = 1000,
};

static void order_freeze(struct keeper *keeper)
{
	channel_send(keeper->init, &(struct message){ .type = MSG_FREEZE });
}

/*
 * A process can have a timer send it SIGCONT. It is stopped again, and killed if it gets real work
 * done that way. Returns whether all stand still.
 */
static bool stop_stragglers(struct keeper *keeper, const struct census *census)
{
	bool defiant = keeper->pause.state == FROZEN &&
		       census->cpu_ms > keeper->pause.cpu_ms + WAKER_CPU_MS;
	bool still = !census->is_partial;

	for (size_t i = 0; i < census->count; i++) {
		if (resident_is_still(keeper->proc, &census->items[i]))
			continue;
		still = false;
		if (defiant)
			resident_kill(keeper->proc, &census->items[i]);
	}
	if (!still)
		order_freeze(keeper);
	if (!still && defiant)
		keeper_log_provoked(keeper, "limit",
				    "killed a process that kept waking itself while paused");
	return still;
}

static void check(int fd, short what, void *argument)
{
	struct keeper *keeper = argument;
	struct pause *pause = &keeper->pause;
	auto_census struct census census = { 0 };

	if (!keeper->cgroup.controllers)
		census_take(keeper->proc, &census);

	bool still = keeper->cgroup.controllers ?
			     cgroup_get(&keeper->cgroup, "cgroup.events", "frozen") :
			     stop_stragglers(keeper, &census);
	if (pause->state == FREEZING &&
	    (still || clock_milliseconds() > pause->since + SETTLE_MS)) {
		pause->state = FROZEN;
		pause->cpu_ms = census.cpu_ms;
		control_stands_still(keeper);
	}
	if (pause->state == FREEZING || census.count > 0)
		event_after(keeper->loop, &pause->check,
			    pause->state == FREEZING ? SETTLE_CHECK_MS : WAKER_CHECK_MS, check,
			    keeper);
}

static void set_freezer(struct keeper *keeper, bool frozen)
{
	struct error err;

	if (cgroup_set(&keeper->cgroup, "cgroup.freeze", frozen, &err) < 0)
		keeper_stop(keeper, "its cgroup's freezer failed");
}

static void freeze(struct keeper *keeper)
{
	struct pause *pause = &keeper->pause;
	auto_census struct census census = { 0 };

	pause->state = FREEZING;
	pause->since = clock_milliseconds();
	command_stop_clocks(keeper, true);
	event_after(keeper->loop, &pause->check, 0, check, keeper);
	if (keeper->cgroup.controllers) {
		set_freezer(keeper, true);
		return;
	}
	census_take(keeper->proc, &census);
	for (size_t i = 0; i < census.count; i++)
		if (resident_is_stopping(keeper->proc, &census.items[i]))
			*list_append(&pause->stopped.arena, &pause->stopped) = census.items[i];
	order_freeze(keeper);
}

/* Children are continued before their parents, so that no shell finds its job stopped. */
static void order_thaw(struct keeper *keeper)
{
	const struct census *stopped = &keeper->pause.stopped;
	struct message order = { .type = MSG_THAW };
	auto_census struct census census = { 0 };

	census_take(keeper->proc, &census);
	for (size_t i = 0; i < census.count; i++) {
		size_t at = 0;

		while (at < stopped->count && stopped->items[at].pid != census.items[i].pid)
			at++;
		if (at == stopped->count)
			message_put_number(&order, (uint64_t)census.items[i].pid);
	}
	if (census.is_partial)
		message_put_number(&order, 1);
	channel_send(keeper->init, &order);
}

static void thaw(struct keeper *keeper)
{
	struct pause *pause = &keeper->pause;

	if (keeper->cgroup.controllers)
		set_freezer(keeper, false);
	else
		order_thaw(keeper);
	pause->state = THAWED;
	event_drop(&pause->check);
	census_free(&pause->stopped);
	pause->stopped = (struct census){ 0 };
	control_stands_still(keeper); /* a pause that was overtaken still gets its answer */
	command_stop_clocks(keeper, false);
	limits_watch(keeper);
}

static void settle(struct keeper *keeper)
{
	struct pause *pause = &keeper->pause;
	bool wanted = pause->paused || pause->holds > 0;

	if (wanted && pause->state == THAWED)
		freeze(keeper);
	else if (wanted && pause->state == FROZEN)
		control_stands_still(keeper);
	else if (!wanted && pause->state != THAWED)
		thaw(keeper);
}

static void set_paused(struct keeper *keeper, bool paused, const char *why)
{
	if (keeper->pause.paused != paused) {
		tally_save(keeper);
		keeper->pause.paused = paused;
		sandbox_show_paused(keeper->lock, paused);
		egress_link_follow_pause(keeper);
		keeper_log(keeper, paused ? "paused" : "resumed", why);
	}
	settle(keeper);
}

/* What its user has paused is kept, and so is a running job, whose end starts the lifetime anew. */
static void expire(int fd, short what, void *argument)
{
	struct keeper *keeper = argument;

	keeper->pause.overdue = !LIST_EMPTY(&keeper->clients);
	if (keeper->pause.overdue || keeper->pause.paused)
		return;
	if (keeper->rules->limits.on_timeout.value == EXPIRY_PAUSE) {
		set_paused(keeper, true, "its lifetime is over");
	} else if (LIST_EMPTY(&keeper->commands)) {
		keeper->abandoned = keeper->has_expired = true;
		keeper_stop(keeper, "its lifetime is over");
	}
}

void pause_renew_lifetime(struct keeper *keeper)
{
	uint64_t lifetime_ms = keeper->rules->limits.lifetime_ms;

	keeper->pause.overdue = false;
	if (lifetime_ms > 0)
		event_after(keeper->loop, &keeper->pause.lifetime, lifetime_ms, expire, keeper);
	else
		event_drop(&keeper->pause.lifetime);
}

void pause_end(struct keeper *keeper)
{
	set_paused(keeper, false, NULL);
	pause_renew_lifetime(keeper);
}

int pause_handle_pause(struct client *client, struct message *request, struct error *err)
{
	const struct client *other;

	LIST_FOREACH(other, &client->keeper->clients, link)
		if (other->command || other->attends)
			return fail(err, 0,
				    "someone is waiting for a command in '%s', so it is not "
				    "paused; let that end, or start it with --detach",
				    client->keeper->sandbox.name);
	client->awaits_stillness = true;
	set_paused(client->keeper, true, "by request");
	return 0;
}

int pause_handle_resume(struct client *client, struct message *request, struct error *err)
{
	client->attends = message_get_number(request, 1);
	pause_end(client->keeper);
	client_send_done(client);
	return 0;
}

int pause_handle_hold(struct client *client, struct message *request, struct error *err)
{
	client->keeper->pause.holds += !client->holds;
	client->holds = client->awaits_stillness = true;
	settle(client->keeper);
	return 0;
}

int pause_handle_review(struct client *client, struct message *request, struct error *err)
{
	client->reviews = true;
	return 0;
}

void pause_forget_client(struct client *client)
{
	struct keeper *keeper = client->keeper;

	if (client->holds && --keeper->pause.holds == 0) {
		settle(keeper);
		control_serve_deferred(keeper);
	}
	if (client->attends || client->reviews)
		pause_renew_lifetime(keeper);
	else if (keeper->pause.overdue)
		expire(-1, 0, keeper);
}
