#include "runtime/confined/egress/tunnel.h"

#include <errno.h>

#include "policy/explain.h"
#include "runtime/confined/egress/approval.h"
#include "runtime/confined/egress/dial.h"
#include "runtime/confined/egress/splicer.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/wire/protocol.h"

struct tunnel {
	struct egress *egress;
	uint32_t id, command; /* the id is 0 for a forwarded port, which no rule concerns */
	struct destination to;
	struct ruling ruling;
	bool approved;
	struct approval approval;
	struct dial dial;
	struct address_text dialled;
	const char *outcome;
	struct splicer *splicer;
	LIST_ENTRY(tunnel) link;
};

static void note_closed(const struct tunnel *tunnel)
{
	struct note note = {
		NOTE_CLOSED, NOTE_ALLOWED, .command = tunnel->command, .has_sizes = true,
		.fields = { [NOTE_PROTOCOL] = "tcp", [NOTE_ADDRESS] = tunnel->dialled.text }
	};

	if (!tunnel->splicer || tunnel->id == 0)
		return;
	splicer_count(tunnel->splicer, &note.bytes_in, &note.bytes_out);
	note_address(&note, &tunnel->to);
	if (note.bytes_in + note.bytes_out > 0)
		egress_note(tunnel->egress, &note);
}

static void destroy(void *owner)
{
	struct tunnel *tunnel = owner;

	note_closed(tunnel);
	approval_withdraw(tunnel->egress, &tunnel->approval);
	dial_close(&tunnel->dial);
	splicer_free(tunnel->splicer);
	strings_free(&tunnel->to.programs);
	LIST_REMOVE(tunnel, link);
	tunnel->egress->tunnel_count--;
	free(tunnel);
}

static struct note note_of(const struct tunnel *tunnel, enum note_verdict verdict,
			   const char *detail, const char *fix)
{
	struct note note = { NOTE_CONNECT, verdict, .command = tunnel->command,
			     .fields = { [NOTE_PROTOCOL] = "tcp",
					 [NOTE_ADDRESS] = tunnel->dialled.text,
					 [NOTE_OUTCOME] = tunnel->outcome,
					 [NOTE_RULE] = tunnel->ruling.origin,
					 [NOTE_DETAIL] = detail,
					 [NOTE_FIX] = fix } };

	note_address(&note, &tunnel->to);
	return note;
}

static void write_note(const struct tunnel *tunnel, enum note_verdict verdict, const char *detail,
		       const char *fix)
{
	struct note note = note_of(tunnel, verdict, detail, fix);

	egress_note(tunnel->egress, &note);
}

/* `cause` is that of the dial, as an errno value. */
static void note_passed(struct tunnel *tunnel, int cause, const char *detail)
{
	bool audited = tunnel->ruling.reason != REASON_ALLOWED && !tunnel->approved;

	tunnel->dialled = dial_address(&tunnel->dial);
	tunnel->outcome = cause == 0            ? OUTCOME_OPEN :
			  cause == ECONNREFUSED ? "refused" :
			  cause == ETIMEDOUT    ? "unanswered" :
						  "unreachable";
	write_note(tunnel, audited ? NOTE_AUDITED : NOTE_ALLOWED, detail, NULL);
}

/* `cause` is what the caller's connect() should come to. */
static void conclude(struct tunnel *tunnel, int cause)
{
	auto_message struct message outcome = { .type = MSG_DIALLED, .id = tunnel->id };

	message_put_number(&outcome, (uint64_t)cause);
	egress_report(tunnel->egress, &outcome);
	if (cause != 0)
		destroy(tunnel);
}

static void refuse(struct tunnel *tunnel, const char *detail)
{
	auto_free char *fix =
		explain_tcp_fix(&tunnel->ruling, &tunnel->to, tunnel->egress->sandbox);

	write_note(tunnel, NOTE_DENIED, detail, fix);
	conclude(tunnel, EACCES);
}

static void refuse_address(struct tunnel *tunnel, const struct peer *peer)
{
	auto_free char *detail = explain_address(&tunnel->to, peer->address, peer->is_this_machine);
	auto_free char *fix = explain_address_fix(&tunnel->ruling, &tunnel->to, peer->address,
						  tunnel->egress->sandbox);

	write_note(tunnel, NOTE_DENIED, detail, fix);
	conclude(tunnel, EACCES);
}

static void on_dial(void *owner)
{
	struct tunnel *tunnel = owner;
	const struct dial *dial = &tunnel->dial;
	auto_free char *detail = NULL;

	if (dial->state == DIAL_FORBIDDEN) {
		refuse_address(tunnel, &dial->peer);
	} else if (dial->state == DIAL_FAILED) {
		int cause = dial->cause && !dial->through_proxy ? dial->cause : EHOSTUNREACH;

		detail = dial_explain(dial);
		note_passed(tunnel, cause, detail);
		conclude(tunnel, cause);
	} else if (dial->state == DIAL_CONNECTED) {
		note_passed(tunnel, 0, tunnel->approved ? "approved" : NULL);
		conclude(tunnel, 0);
	}
}

static void start_dial(struct tunnel *tunnel)
{
	tunnel->dial = (struct dial){ tunnel->egress, &tunnel->to, tunnel->ruling.section,
				      on_dial,        tunnel,      TUNNEL_DIAL_MS };
	dial_start(&tunnel->dial);
	on_dial(tunnel);
}

static void on_answer(void *owner, bool approved, const char *detail)
{
	struct tunnel *tunnel = owner;

	tunnel->approved = approved;
	if (approved)
		start_dial(tunnel);
	else
		refuse(tunnel, detail);
}

static bool is_allowed(const struct tunnel *tunnel)
{
	return tunnel->ruling.decision == DECISION_ALLOW ||
	       (tunnel->ruling.decision == DECISION_ASK && tunnel->approved);
}

static void on_trial(void *owner)
{
	struct tunnel *tunnel = owner;
	const struct dial *trial = &tunnel->approval.trial;
	auto_free char *detail = explain_tcp(&tunnel->ruling, &tunnel->to);
	auto_free char *fix =
		explain_tcp_fix(&tunnel->ruling, &tunnel->to, tunnel->egress->sandbox);
	struct note question = note_of(tunnel, NOTE_DENIED, detail, fix);

	if (trial->state == DIAL_FORBIDDEN)
		refuse_address(tunnel, &trial->peer);
	else if (trial->state != DIAL_PENDING)
		approval_ask(tunnel->egress, &tunnel->approval, &question);
}

static void proceed(struct tunnel *tunnel)
{
	if (tunnel->ruling.decision == DECISION_ASK && tunnel->approval.id != 0)
		return;
	approval_withdraw(tunnel->egress, &tunnel->approval);
	if (is_allowed(tunnel)) {
		start_dial(tunnel);
	} else if (tunnel->ruling.decision == DECISION_ASK) {
		approval_try_address(tunnel->egress, &tunnel->approval, &tunnel->to,
				     tunnel->ruling.section, on_trial, tunnel);
		on_trial(tunnel);
	} else {
		auto_free char *detail = explain_tcp(&tunnel->ruling, &tunnel->to);

		refuse(tunnel, detail);
	}
}

static struct tunnel *add_tunnel(struct egress *egress, uint32_t id)
{
	struct tunnel *tunnel = xcalloc(1, sizeof(*tunnel));

	tunnel->egress = egress;
	tunnel->id = id;
	LIST_INSERT_HEAD(&egress->tunnels, tunnel, link);
	egress->tunnel_count++;
	return tunnel;
}

void tunnel_dial(struct egress *egress, uint32_t id, struct destination *to, uint32_t command)
{
	struct tunnel *tunnel = add_tunnel(egress, id);

	tunnel->command = command;
	tunnel->to = *to;
	to->programs = (struct strings){ 0 };
	tunnel->approval = (struct approval){ on_answer, tunnel };
	tunnel->ruling = policy_decide_tcp(egress->policy, &tunnel->to);
	if (egress->tunnel_count <= TUNNELS_MAX) {
		proceed(tunnel);
		return;
	}
	write_note(tunnel, NOTE_DENIED, "the sandbox has too many connections open",
		   "close some of them");
	conclude(tunnel, ENOBUFS);
}

void tunnel_join(struct egress *egress, uint32_t id, int socket)
{
	auto_fd int caller = socket;
	struct tunnel *tunnel;

	LIST_FOREACH(tunnel, &egress->tunnels, link)
		if (tunnel->id == id && !tunnel->splicer)
			break;
	if (!tunnel)
		return;
	if (caller >= 0 && tunnel->dial.state == DIAL_CONNECTED) {
		tunnel->splicer = splicer_new(
			egress, take_fd(&caller), take_fd(&tunnel->dial.socket),
			recorder_begin(egress, TRACE_STREAM, &tunnel->to), destroy, tunnel);
		return;
	}
	if (tunnel->dial.egress && tunnel->dial.state == DIAL_PENDING)
		note_passed(tunnel, ETIMEDOUT, "the caller gave up before the server answered");
	destroy(tunnel);
}

void tunnel_between(struct egress *egress, int inside, int outside)
{
	struct tunnel *tunnel = add_tunnel(egress, 0);

	tunnel->splicer =
		splicer_new(egress, inside, outside, (struct recorder){ 0 }, destroy, tunnel);
}

void tunnels_note_open(struct egress *egress)
{
	struct tunnel *tunnel;

	LIST_FOREACH(tunnel, &egress->tunnels, link) {
		if (tunnel->dial.egress && tunnel->dial.state == DIAL_PENDING)
			note_passed(tunnel, ETIMEDOUT,
				    "the sandbox stopped before the server answered");
		note_closed(tunnel);
	}
}

void tunnels_review(struct egress *egress)
{
	for (struct tunnel *tunnel = LIST_FIRST(&egress->tunnels), *next; tunnel; tunnel = next) {
		next = LIST_NEXT(tunnel, link);
		if (tunnel->id == 0)
			continue;
		tunnel->ruling = policy_decide_tcp(egress->policy, &tunnel->to);
		if (tunnel->dial.state != DIAL_CONNECTED) {
			dial_close(&tunnel->dial);
			tunnel->dial = (struct dial){ 0 };
			proceed(tunnel);
		} else if (!is_allowed(tunnel) ||
			   !peer_suits(&tunnel->dial.peer, tunnel->ruling.section,
				       &tunnel->to.host)) {
			write_note(tunnel, NOTE_DENIED, "cut off, because the policy has changed",
				   NULL);
			destroy(tunnel);
		}
	}
}
