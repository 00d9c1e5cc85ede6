#include "runtime/host/keeper/net/egress_link.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "policy/explain.h"
#include "runtime/host/keeper/limits/pause.h"
#include "runtime/host/keeper/limits/usage_counters.h"
#include "runtime/host/keeper/net/private.h"
#include "runtime/host/keeper/net/real_names.h"
#include "runtime/host/keeper/net/recorder.h"
#include "runtime/host/store/trust.h"
#include "runtime/lib/base/clock.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/process.h"
#include "runtime/lib/isolate/network.h"
#include "runtime/lib/wire/helper.h"

enum {
	RESTART_MS = 100, /* so that an egress which dies at once does not keep the keeper busy */
	CATCH_UP_MAX = 4096,
	FINISH_MS = 1000,
};

struct egress_link {
	struct net *net;
	const struct egress_callbacks *callbacks;
	int dns;
	struct event *dns_wanted; /* watches the socket while no egress does */
	struct event *restart;
	pid_t pid;
	struct channel *requests, *reports;
	unsigned policies_sent, policy_in_force;
};

static void log_trouble(struct net *net, const char *detail)
{
	keeper_log_provoked(net->keeper, "egress-ended", detail);
}

static void log_loss(struct net *net, const char *detail)
{
	journal_append(&net->keeper->journal, JOURNAL_DENIALS,
		       journal_loss("egress-ended", detail));
}

static int end_egress(struct egress_link *link)
{
	int status = 0;

	channel_free(take_pointer(&link->requests));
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

	if (!link->requests)
		event_add(link->dns_wanted, NULL);
}

static void on_egress_gone(void *owner, int cause, const struct message *last)
{
	struct egress_link *link = owner;
	bool was_told_to = !link->requests;
	auto_free char *detail =
		xformat("with status %d, so the requests of its last second may be missing",
			process_exit_code(end_egress(link)));

	if (!was_told_to)
		log_loss(link->net,
			 cause == EPROTONOSUPPORT ?
				 "Cordon was upgraded; stop the sandbox and start it again" :
				 detail);
	link->callbacks->died(link->net);
	event_after(link->net->keeper->loop, &link->restart, RESTART_MS, watch_dns, link);
}

/* False if there is none, or one could be taken for the sandbox, a fake IP or another name. */
static bool add_real_addresses(struct net *net, const struct host *name, struct span addresses)
{
	const struct range *fake = &net->keeper->policy->fake_ip_range;
	struct address address;
	bool any = false;

	for (struct span one; span_take(&addresses, sizeof(address), &one); any = true) {
		memcpy(&address, one.data, sizeof(address));
		if (network_is_inside(fake->first, address) || range_contains(fake, address) ||
		    real_names_clash(net->real_names, net->keeper->rules, address, name))
			return false;
		real_names_add(net->real_names, address, name);
	}
	return any;
}

static void answer_name(struct egress_link *link, struct message *question)
{
	struct net *net = link->net;
	const struct policy *rules = net->keeper->rules;
	struct message answer = { .type = MSG_NAME };
	struct host name;

	if (host_parse(message_get_span(question), &name) && !name.literal) {
		struct note note = { NOTE_DNS,
				     policy_names_host(rules, &name) ? NOTE_ALLOWED : NOTE_DENIED,
				     .fields[NOTE_HOST] = name.text };
		/* With real answers, no connection follows at which to explain a denial. */
		bool ends_here = note.verdict == NOTE_DENIED && rules->real_answers.value &&
				 rules->otherwise.value == OTHERWISE_DENY;
		auto_free char *detail =
			ends_here ? xformat("no [egress] section names %s", name.text) : NULL;
		auto_free char *fix =
			ends_here ? explain_name_fix(&name, keeper_lasting_name(net->keeper)) :
				    NULL;

		note.fields[NOTE_DETAIL] = detail;
		note.fields[NOTE_FIX] = fix;
		if (!add_real_addresses(net, &name, message_get_span(question)))
			message_put_number(&answer,
					   address_to_v4(fake_ips_assign(net->fake_ips, &name)));
		recorder_note(net, &note, false);
	}
	channel_send(link->reports, &answer);
}

static void take_notes(struct net *net, struct message *message)
{
	for (bool more = true; more;) {
		struct note note;

		note_get(message, &note);
		more = !message->malformed && message->body_read < buffer_length(&message->body);
		recorder_note(net, &note, more);
	}
}

static void on_egress_message(void *owner, struct message *message)
{
	struct egress_link *link = owner;
	struct error err;

	if (message->type == MSG_NAME) {
		answer_name(link, message);
	} else if (message->type == MSG_DONE) {
		link->net->callbacks->policy_in_force(link->net->owner, message->id);
		link->policy_in_force = message->id;
		if (link->requests && pause_is_on(link->net->limiter))
			egress_link_follow_pause(link->net);
	} else if (message->type == MSG_ERROR) {
		message_get_error(message, &err);
		log_trouble(link->net, err.text);
	} else if (message->type == MSG_NOTE) {
		take_notes(link->net, message);
	} else {
		link->callbacks->received(link->net, message);
	}
}

static int spawn_egress(struct egress_link *link, struct error *err)
{
	static const struct channel_handlers handlers = { on_egress_message, on_egress_gone };
	struct net *net = link->net;
	auto_free char *key_path =
		xformat("%s/key.pem", trust_folder(&net->keeper->sandbox, net->keeper->policy));
	auto_fd int key = openat(net->keeper->sandbox.folder, key_path, O_RDONLY | O_CLOEXEC),
		    requests = -1, ours = -1, reports = -1;
	auto_fd int dns = key < 0 ? -1 : fcntl(link->dns, F_DUPFD_CLOEXEC, 0);
	struct message setup = { .type = MSG_SETUP };

	if (dns < 0)
		return fail(err, errno, "cannot prepare egress and its '%s'", key_path);
	if (message_socket_pair(&ours, &reports, err) < 0 ||
	    helper_spawn("cordon-egress", &requests, &link->pid, err) < 0)
		return -1;
	link->requests = channel_new(net->keeper->loop, take_fd(&requests), &handlers, link);
	link->reports = channel_new(net->keeper->loop, take_fd(&ours), &handlers, link);
	message_put_text(&setup, keeper_lasting_name(net->keeper));
	message_put_number(&setup, net->keeper->identity.uid);
	message_put_number(&setup, net->keeper->identity.gid);
	message_put_number(&setup, net->keeper->inspection);
	message_put_fd(&setup, FD_CA_KEY, take_fd(&key));
	message_put_fd(&setup, FD_DNS, take_fd(&dns));
	message_put_fd(&setup, FD_TRAFFIC, usage_counters_share_traffic(net->limiter));
	message_put_fd(&setup, FD_REPORTS, take_fd(&reports));
	if (net->keeper->inspection)
		message_put_fd(&setup, FD_EGRESS_LOG, recorder_share(net, EVIDENCE_EGRESS));
	channel_send(link->requests, &setup);
	egress_link_send_policy(net);
	return 0;
}

static bool ensure_running(struct egress_link *link)
{
	struct error err;

	if (link->requests)
		return true;
	event_del(link->dns_wanted);
	if (pause_is_on(link->net->limiter) || link->net->keeper->journal.audit.failure)
		return false;
	if (spawn_egress(link, &err) == 0)
		return true;
	log_trouble(link->net, err.text);
	event_after(link->net->keeper->loop, &link->restart, 10 * (uint64_t)RESTART_MS, watch_dns,
		    link);
	return false;
}

static void on_dns_wanted(int fd, short what, void *link)
{
	ensure_running(link);
}

void egress_link_open(struct net *net, int dns, const struct egress_callbacks *callbacks)
{
	struct egress_link *link = net->egress = xcalloc(1, sizeof(*link));

	*link = (struct egress_link){ net, callbacks, dns };
	link->dns_wanted = event_watch(net->keeper->loop, dns, EV_READ, on_dns_wanted, link);
}

void egress_link_finish(struct net *net)
{
	struct egress_link *link = net->egress;
	uint64_t deadline = clock_milliseconds() + FINISH_MS;

	if (!link->requests)
		return;
	channel_free(take_pointer(&link->requests));
	kill(link->pid, SIGCONT);
	while (link->reports && clock_milliseconds() < deadline)
		if (!channel_receive(link->reports) && link->reports)
			usleep(100);
	if (!link->reports)
		return;
	kill(link->pid, SIGKILL);
	egress_link_catch_up(net);
	if (link->reports)
		on_egress_gone(link, 0, NULL);
	log_loss(net, "it was killed for ending too slowly, so its last requests may be missing");
}

void egress_link_close(struct net *net)
{
	if (net->egress)
		end_egress(net->egress);
}

bool egress_link_send(struct net *net, struct message *message)
{
	if (net->egress->requests)
		channel_send(net->egress->requests, message);
	return net->egress->requests;
}

bool egress_link_start_and_send(struct net *net, struct message *message)
{
	return ensure_running(net->egress) && egress_link_send(net, message);
}

unsigned egress_link_send_policy(struct net *net)
{
	struct egress_link *link = net->egress;
	auto_buffer struct buffer text = { 0 };

	if (!link->requests)
		return 0;

	struct message message = { .type = MSG_POLICY, .id = ++link->policies_sent };
	json_write(&text, net->keeper->rules->document, JSON_COMPACT);
	message_put_span(&message, buffer_span(&text));
	for (int i = 0; i < VAULTS; i++)
		if (net->vaults[i] >= 0)
			message_copy_fd(&message, fd_name_after(FD_SECRETS, i), net->vaults[i]);
	channel_send(link->requests, &message);
	if (pause_is_on(net->limiter))
		egress_link_follow_pause(net);
	return link->policies_sent;
}

void egress_link_catch_up(struct net *net)
{
	for (int i = 0; i < CATCH_UP_MAX; i++)
		if (!net->egress->reports || !channel_receive(net->egress->reports))
			break;
}

/* It is not stopped until it has its policy. By then it has arranged to die with the keeper. */
void egress_link_follow_pause(struct net *net)
{
	struct egress_link *link = net->egress;
	bool stops = pause_is_on(net->limiter) && link->policy_in_force == link->policies_sent;

	if (link->pid > 0)
		kill(link->pid, stops ? SIGSTOP : SIGCONT);
	else if (!pause_is_on(net->limiter))
		watch_dns(-1, 0, link);
}
