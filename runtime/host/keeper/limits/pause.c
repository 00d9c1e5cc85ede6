#include "runtime/host/keeper/limits/pause.h"

#include "runtime/host/keeper/limits/private.h"
#include "runtime/host/keeper/limits/usage_counters.h"
#include "runtime/lib/base/clock.h"

enum {
	SETTLE_CHECK_MS = 1,
	SETTLE_MS = 2000, /* what still runs by then is in the kernel, and stops on its way out */
	WAKER_CHECK_MS = 250,
	WAKER_CPU_MS = 1000,
};

/*
 * A process can have a timer send it SIGCONT. It is stopped again, and killed if it gets real work
 * done that way. Returns whether all stand still.
 */
static bool stop_stragglers(struct limiter *limiter, const struct process_list *processes)
{
	bool keeps_waking = limiter->pause.state == FROZEN &&
			    processes->cpu_ms > limiter->pause.cpu_ms + WAKER_CPU_MS;
	bool still = !processes->is_partial;

	for (size_t i = 0; i < processes->count; i++) {
		if (process_is_still(limiter->keeper->proc, &processes->items[i]))
			continue;
		still = false;
		if (keeps_waking)
			process_kill(limiter->keeper->proc, &processes->items[i]);
	}
	if (!still)
		channel_send(limiter->keeper->init, &(struct message){ .type = MSG_FREEZE });
	if (!still && keeps_waking)
		keeper_log_provoked(limiter->keeper, "limit",
				    "killed a process that kept waking itself while paused");
	return still;
}

static void check(int fd, short what, void *argument)
{
	struct limiter *limiter = argument;
	struct pause *pause = &limiter->pause;
	auto_process_list struct process_list processes = { 0 };

	if (!limiter->keeper->cgroup.controllers)
		processes = process_list_take(limiter->keeper->proc);

	bool still = limiter->keeper->cgroup.controllers ?
			     cgroup_get(&limiter->keeper->cgroup, "cgroup.events", "frozen") :
			     stop_stragglers(limiter, &processes);
	if (pause->state == FREEZING &&
	    (still || clock_milliseconds() > pause->since + SETTLE_MS)) {
		pause->state = FROZEN;
		pause->cpu_ms = processes.cpu_ms;
		limiter->callbacks->settled(limiter->owner);
	}
	if (pause->state == FREEZING || processes.count > 0)
		event_after(limiter->keeper->loop, &pause->check,
			    pause->state == FREEZING ? SETTLE_CHECK_MS : WAKER_CHECK_MS, check,
			    limiter);
}

static void set_freezer(struct keeper *keeper, bool frozen)
{
	struct error err;

	if (cgroup_set(&keeper->cgroup, "cgroup.freeze", frozen, &err) < 0)
		keeper_stop(keeper, "its cgroup's freezer failed");
}

static void freeze(struct limiter *limiter)
{
	struct pause *pause = &limiter->pause;

	pause->state = FREEZING;
	pause->since = clock_milliseconds();
	limiter->callbacks->frozen(limiter->owner, true);
	event_after(limiter->keeper->loop, &pause->check, 0, check, limiter);
	if (limiter->keeper->cgroup.controllers) {
		set_freezer(limiter->keeper, true);
		return;
	}

	/* Until init has continued them, all would look as if their user had stopped them. */
	auto_process_list struct process_list processes = { 0 };
	if (pause->thaws_under_way == 0) {
		processes = process_list_take(limiter->keeper->proc);
		process_list_free(&pause->stopped);
		pause->stopped = (struct process_list){ 0 };
	}
	for (size_t i = 0; i < processes.count; i++)
		if (process_is_stopping(limiter->keeper->proc, &processes.items[i]))
			*list_append(&pause->stopped.arena, &pause->stopped) = processes.items[i];
	channel_send(limiter->keeper->init, &(struct message){ .type = MSG_FREEZE });
}

/* Children are continued before their parents, so that no shell finds its job stopped. */
static void continue_processes(struct limiter *limiter)
{
	const struct process_list *stopped = &limiter->pause.stopped;
	struct message message = { .type = MSG_THAW };
	auto_process_list struct process_list processes = process_list_take(limiter->keeper->proc);

	for (size_t i = 0; i < processes.count; i++) {
		size_t at = 0;

		while (at < stopped->count && stopped->items[at].pid != processes.items[i].pid)
			at++;
		if (at == stopped->count)
			message_put_number(&message, (uint64_t)processes.items[i].pid);
	}
	if (processes.is_partial)
		message_put_number(&message, 1);
	limiter->pause.thaws_under_way++;
	channel_send(limiter->keeper->init, &message);
}

void pause_hear_thawed(struct limiter *limiter)
{
	limiter->pause.thaws_under_way -= limiter->pause.thaws_under_way > 0;
}

static void thaw(struct limiter *limiter)
{
	struct pause *pause = &limiter->pause;

	if (limiter->keeper->cgroup.controllers)
		set_freezer(limiter->keeper, false);
	else
		continue_processes(limiter);
	pause->state = THAWED;
	event_drop(&pause->check);
	limiter->callbacks->settled(limiter->owner); /* answers a pause that was overtaken */
	limiter->callbacks->frozen(limiter->owner, false);
	limits_watch(limiter);
}

static void settle(struct limiter *limiter)
{
	struct pause *pause = &limiter->pause;
	bool wanted = pause->paused || pause->held;

	if (wanted && pause->state == THAWED)
		freeze(limiter);
	else if (wanted && pause->state == FROZEN)
		limiter->callbacks->settled(limiter->owner);
	else if (!wanted && pause->state != THAWED)
		thaw(limiter);
}

void pause_set(struct limiter *limiter, bool paused, const char *why)
{
	if (limiter->pause.paused != paused) {
		usage_counters_save(limiter);
		limiter->pause.paused = paused;
		sandbox_show_paused(limiter->pause.alive, paused);
		limiter->callbacks->paused(limiter->owner);
		keeper_log(limiter->keeper, paused ? "paused" : "resumed", why);
	}
	settle(limiter);
}

bool pause_is_on(const struct limiter *limiter)
{
	return limiter->pause.paused;
}

void pause_hold(struct limiter *limiter, bool held)
{
	limiter->pause.held = held;
	settle(limiter);
}

/* What its user has paused is kept, and so is a running job, whose end starts the lifetime anew. */
static void expire(int fd, short what, void *argument)
{
	struct limiter *limiter = argument;
	unsigned activity = limiter->callbacks->activity(limiter->owner);

	limiter->pause.overdue = activity & (ACTIVITY_CLIENTS | ACTIVITY_TERMINALS);
	if (limiter->pause.overdue || limiter->pause.paused)
		return;
	if (limiter->keeper->rules->limits.on_timeout.value == EXPIRY_PAUSE) {
		pause_set(limiter, true, "its lifetime is over");
	} else if (!(activity & ACTIVITY_COMMANDS)) {
		limiter->keeper->fate = FATE_EXPIRED;
		keeper_stop(limiter->keeper, "its lifetime is over");
	}
}

void pause_renew_lifetime(struct limiter *limiter)
{
	uint64_t lifetime_ms = limiter->keeper->rules->limits.lifetime_ms;

	limiter->pause.overdue = false;
	if (lifetime_ms > 0)
		event_after(limiter->keeper->loop, &limiter->pause.lifetime, lifetime_ms, expire,
			    limiter);
	else
		event_drop(&limiter->pause.lifetime);
}

void pause_end(struct limiter *limiter)
{
	pause_set(limiter, false, NULL);
	pause_renew_lifetime(limiter);
}

void pause_review_lifetime(struct limiter *limiter)
{
	if (limiter->pause.overdue)
		expire(-1, 0, limiter);
}
