#include "runtime/host/keeper/net/egress_link.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/host/keeper/net/approvals.h"
#include "runtime/host/keeper/control.h"
#include "runtime/host/keeper/net/pending.h"
#include "runtime/host/keeper/net/recorder.h"
#include "runtime/host/keeper/stand_in.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/process.h"
#include "runtime/lib/wire/helper.h"
#include "runtime/lib/wire/protocol.h"

enum {
	RESTART_MS = 100, /* so that an egress which dies at once does not keep the keeper busy */
	CATCH_UP_MAX = 4096,
};

struct egress_link {
	struct keeper *keeper;
	int dns;
	struct event *dns_wanted; /* watches the socket while no egress does */
	struct event *restart;
	pid_t pid;
	struct channel *orders, *reports;
	unsigned policies_sent, policy_in_force;
};

static void log_trouble(struct keeper *keeper, const char *detail)
{
	keeper_log_provoked(keeper, "egress-ended", detail);
}

static int end_egress(struct egress_link *link)
{
	int status = 0;

	channel_free(take_pointer(&link->orders));
	channel_free(take_pointer(&link->reports));
	if (link->pid > 0) {
		kill(link->pid, SIGKILL);
		TEMP_FAILURE_RETRY(waitpid(link->pid, &status, 0));
	}
	link->pid = 0;
	return status;
}

static void watch_dns(int fd, short what, void *argument)
{
	struct egress_link *link = argument;

	if (!link->orders)
		event_add(link->dns_wanted, NULL);
}

static void on_egress_gone(void *owner, int cause, const struct message *last)
{
	struct egress_link *link = owner;
	auto_free char *detail = xformat("with status %d", process_exit_code(end_egress(link)));

	log_trouble(link->keeper,
		    cause == EPROTONOSUPPORT ?
			    "Cordon was upgraded; stop the sandbox and start it again" :
			    detail);
	control_policy_in_force(link->keeper, UINT_MAX);
	approvals_forget_all(link->keeper);
	lobby_turn_all_away(link->keeper);
	observer_lose(link->keeper);
	observer_hand_over(link->keeper);
	event_after(link->keeper->loop, &link->restart, RESTART_MS, watch_dns, link);
}

static void answer_name(struct egress_link *link, struct message *question)
{
	struct keeper *keeper = link->keeper;
	struct message answer = { .type = MSG_NAME };
	struct host name;

	if (host_parse(message_get_span(question), &name) && !name.literal) {
		struct note note = { NOTE_DNS,
				     policy_names_host(keeper->rules, &name) ? NOTE_ALLOWED :
									       NOTE_DENIED,
				     .fields[NOTE_HOST] = name.text };

		message_put_number(&answer,
				   address_to_v4(stand_ins_assign(keeper->stand_ins, &name)));
		keeper_note(keeper, 0, &note, false);
	}
	channel_send(link->reports, &answer);
}

static void take_notes(struct keeper *keeper, struct message *message)
{
	for (bool more = true; more;) {
		uint32_t command = (uint32_t)message_get_number(message, UINT32_MAX);
		struct note note;

		note_get(message, &note);
		more = !message->malformed && message->body_read < buffer_length(&message->body);
		keeper_note(keeper, command, &note, more);
	}
}

static void on_egress_message(void *owner, struct message *message)
{
	struct egress_link *link = owner;
	struct error err;

	if (message->type == MSG_NAME) {
		answer_name(link, message);
	} else if (message->type == MSG_DIALLED) {
		lobby_hear_outcome(link->keeper, message->id,
				   (int)message_get_number(message, 4095));
	} else if (message->type == MSG_ASK || message->type == MSG_WITHDRAW) {
		approvals_hear_egress(link->keeper, message);
	} else if (message->type == MSG_DONE) {
		control_policy_in_force(link->keeper, message->id);
		link->policy_in_force = message->id;
		if (link->keeper->pause.paused)
			egress_link_follow_pause(link->keeper);
	} else if (message->type == MSG_ERROR) {
		message_get_error(message, &err);
		log_trouble(link->keeper, err.text);
	} else if (message->type == MSG_EVIDENCE) {
		observer_hand_over(link->keeper);
	} else if (message->type == MSG_NOTE) {
		take_notes(link->keeper, message);
	}
}

static int spawn_egress(struct egress_link *link, struct error *err)
{
	static const struct channel_handlers handlers = { on_egress_message, on_egress_gone };
	struct keeper *keeper = link->keeper;
	auto_free char *key_path = xformat("%s/key.pem", keeper->authority);
	auto_fd int key = open(key_path, O_RDONLY | O_CLOEXEC), orders = -1, ours = -1,
		    reports = -1;
	auto_fd int dns = key < 0 ? -1 : fcntl(link->dns, F_DUPFD_CLOEXEC, 0);
	struct message setup = { .type = MSG_SETUP };

	if (dns < 0)
		return fail(err, errno, "cannot prepare egress and its '%s'", key_path);
	if (message_socket_pair(&ours, &reports, err) < 0 ||
	    helper_spawn("cordon-egress", &orders, &link->pid, err) < 0)
		return -1;
	link->orders = channel_new(keeper->loop, take_fd(&orders), &handlers, link);
	link->reports = channel_new(keeper->loop, take_fd(&ours), &handlers, link);
	message_put_text(&setup, keeper_lasting_name(keeper));
	message_put_number(&setup, keeper->identity.uid);
	message_put_number(&setup, keeper->identity.gid);
	message_put_number(&setup, keeper->inspection);
	message_put_fd(&setup, FD_CA_KEY, take_fd(&key));
	message_put_fd(&setup, FD_DNS, take_fd(&dns));
	message_put_fd(&setup, FD_TRAFFIC, tally_share_traffic(keeper));
	message_put_fd(&setup, FD_REPORTS, take_fd(&reports));
	if (keeper->inspection)
		message_put_fd(&setup, FD_EGRESS_LOG, observer_share(keeper, WITNESS_EGRESS));
	channel_send(link->orders, &setup);
	egress_link_send_policy(keeper);
	return 0;
}

static bool ensure_running(struct egress_link *link)
{
	struct error err;

	if (link->orders)
		return true;
	event_del(link->dns_wanted);
	if (link->keeper->pause.paused)
		return false;
	if (spawn_egress(link, &err) == 0)
		return true;
	log_trouble(link->keeper, err.text);
	event_after(link->keeper->loop, &link->restart, 10 * (uint64_t)RESTART_MS, watch_dns, link);
	return false;
}

static void on_dns_wanted(int fd, short what, void *link)
{
	ensure_running(link);
}

void egress_link_open(struct keeper *keeper, int dns)
{
	struct egress_link *link = keeper->egress = xcalloc(1, sizeof(*link));

	link->keeper = keeper;
	link->dns = dns;
	link->dns_wanted = event_watch(keeper->loop, dns, EV_READ, on_dns_wanted, link);
}

void egress_link_close(struct keeper *keeper)
{
	if (keeper->egress)
		end_egress(keeper->egress);
}

bool egress_link_tell(struct keeper *keeper, struct message *order)
{
	if (keeper->egress->orders)
		channel_send(keeper->egress->orders, order);
	return keeper->egress->orders;
}

bool egress_link_order(struct keeper *keeper, struct message *order)
{
	return ensure_running(keeper->egress) && egress_link_tell(keeper, order);
}

unsigned egress_link_send_policy(struct keeper *keeper)
{
	struct egress_link *link = keeper->egress;
	auto_buffer struct buffer text = { 0 };

	if (!link->orders)
		return 0;

	struct message order = { .type = MSG_POLICY, .id = ++link->policies_sent };
	json_write(&text, keeper->rules->document, JSON_COMPACT);
	message_put_span(&order, buffer_span(&text));
	for (int i = 0; i < VAULTS; i++)
		if (keeper->vaults[i] >= 0)
			message_copy_fd(&order, FD_SECRETS + i, keeper->vaults[i]);
	channel_send(link->orders, &order);
	if (keeper->pause.paused)
		egress_link_follow_pause(keeper);
	return link->policies_sent;
}

void egress_link_catch_up(struct keeper *keeper)
{
	for (int i = 0; i < CATCH_UP_MAX; i++)
		if (!keeper->egress->reports || !channel_receive(keeper->egress->reports))
			break;
}

/* It runs on until it has its policy, by when it is also bound to die with the keeper. */
void egress_link_follow_pause(struct keeper *keeper)
{
	struct egress_link *link = keeper->egress;
	bool rests = keeper->pause.paused && link->policy_in_force == link->policies_sent;

	if (link->pid > 0)
		kill(link->pid, rests ? SIGSTOP : SIGCONT);
	else if (!keeper->pause.paused)
		watch_dns(-1, 0, link);
	if (keeper->broker && keeper->pause.paused)
		event_del(keeper->broker);
	else if (keeper->broker)
		event_add(keeper->broker, NULL);
}
