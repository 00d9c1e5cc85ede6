#include "tests/fuzz/egress_harness.h"

#include <string.h>
#include <sys/socket.h>

#include "runtime/confined/egress/tls.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/http/http1.h"
#include "runtime/lib/wire/protocol.h"
#include "tests/fuzz/policies.h"

enum { SERVERS_MAX = 4, EVIDENCE_ROOM = 64 * 1024 };

static struct egress egress;
static struct policy *usual, *empty;
static struct end {
	int socket;
	struct buffer received;
} client, servers[SERVERS_MAX];
static size_t server_count;

static int open_end(struct end *end)
{
	int pair[2];

	check(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair) == 0);
	end->socket = pair[0];
	return pair[1];
}

static void close_end(struct end *end)
{
	close_fd(&end->socket);
	buffer_free(&end->received);
}

IN_PLACE_OF(dial_start);
void fake_dial_start(struct dial *dial)
{
	bool has_room = server_count < SERVERS_MAX;

	check(dial->section && egress.inspection != INSPECT_HONEYPOT);
	check(egress.policy != empty || dial->section == &egress.inference.dialling);
	dial->socket = has_room ? open_end(&servers[server_count++]) : -1;
	dial->state = has_room ? DIAL_CONNECTED : DIAL_FORBIDDEN;
	dial->peer.unknown = true;
}

IN_PLACE_OF(tls_accept);
SSL *fake_tls_accept(struct tls *tls, struct host *host, bool follows, struct error *err)
{
	error_set(err, ERR_INTERNAL, "there is no TLS here");
	return NULL;
}

/* The keeper can read every note. */
IN_PLACE_OF(message_send);
int fake_message_send(int socket, const struct message *message)
{
	struct message copy = *message;
	struct note note;

	while (copy.body_read < buffer_length(&copy.body)) {
		note_get(&copy, &note);
		check(!copy.malformed);
	}
	return 0;
}

const struct policy *harness_policy(void)
{
	static const char text[] = "[network]\ndefault = ask\n"
				   "[egress a]\nhost = a.test\naccess = read-write\nwebsocket = "
				   "yes\ndeny = * /admin/**\n"
				   "[egress g]\nhost = a.test\nprotocol = graphql\nallow = * "
				   "/graphql\nallow_call = query\n"
				   "[egress m]\nhost = a.test\nprotocol = mcp\nallow = * "
				   "/mcp\nallow_call = tools/list\n"
				   "[secret K]\nfrom = env:K\nhost = a.test\nheader = x-key\nquery "
				   "= key\npath = yes\n";
	struct strings problems = { 0 };

	if (!usual) {
		usual = must(policy_from_ini(span_of(text), &problems));
		empty = must(policy_from_ini(span_of(""), &problems));
	}
	return usual;
}

static void set_up(void)
{
	harness_policy();
	egress.loop = loop_new();
	egress.secrets = json_pack("{s:s}", "K", "s3cr3t");
	egress.evidence =
		(struct evidence){ xcalloc(1, sizeof(struct evidence_log) + EVIDENCE_ROOM),
				   EVIDENCE_ROOM };
	inference_configure(&egress.inference,
			    json_pack("{s:s, s:s, s:s}", "url", "http://model.test/v1", "model",
				      "m", "key", "model-key"));
}

void harness_check_request(enum harness_kind kind, struct span authority, struct span target)
{
	struct span path = span_first(target, span_until(target, "?"));

	if (kind == KIND_PROXY) /* its host is the input's to choose */
		return;
	check_same(authority, span_of(kind == KIND_INFERENCE ? "model.test" : "a.test"));
	if (kind == KIND_INFERENCE)
		check(span_starts(path, "/v1/"));
	check(span_starts(path, "/") && span_find(path, span_of("/../")) == path.length);
	check(!span_is_folded(path, "/admin") && !span_is_folded(span_first(path, 7), "/admin/"));
}

void harness_check_http1(struct span sent, enum harness_kind kind)
{
	cleanup_with(http1_reader_free) struct http1_reader reader = { 0 };
	auto_buffer struct buffer in = { 0 };
	struct error err;

	buffer_add_span(&in, sent);
	for (bool more = true; more;) {
		cleanup_with(flow_free) struct flow flow = { 0 };
		int result = http1_read(&reader, HTTP1_REQUEST, &in, &flow, &err);

		/* HTTP/2 has methods and queries that the parser of HTTP/1.1 does not take. */
		check(result >= 0 || !flow.has_head);
		if (flow.has_head)
			harness_check_request(kind, flow.authority, flow.target);
		more = flow.ended && flow.upgrade.length == 0;
	}
}

static void settle(void)
{
	event_base_loop(egress.loop, EVLOOP_NONBLOCK);
	drain(client.socket, &client.received);
	for (size_t i = 0; i < server_count; i++)
		drain(servers[i].socket, &servers[i].received);
}

static void answer(bool approved)
{
	auto_message struct message message = { .type = MSG_ANSWER };
	const struct approval *approval;

	LIST_FOREACH(approval, &egress.approvals, link)
		message.id = approval->id;
	message_put_number(&message, approved);
	message_put_text(&message, "by the user");
	approval_take_answer(&egress, &message);
}

static void play(struct span part, const struct harness_script *script)
{
	int what = part.length > 0 ? part.data[0] : 0;
	const struct end *end = what == 'c' || what == 'C' ? &client :
				server_count == 0          ? NULL :
						    &servers[what == 'o' ? 0 : server_count - 1];
	auto_buffer struct buffer bytes = { 0 };

	if (what == 'r' || what == 'R') {
		egress.policy = what == 'R' ? empty : usual;
		connections_review(&egress, false);
	} else if (what == 'y' || what == 'n') {
		answer(what == 'y');
	} else if (end && (what == 'C' || what == 'S')) {
		shutdown(end->socket, SHUT_WR);
	} else if (end) {
		script->spell(&bytes, span_after(part, 1));
		send(end->socket, buffer_text(&bytes), buffer_length(&bytes), 0);
	}
	settle();
}

void harness_run(struct span input, const struct harness_script *script)
{
	enum harness_kind kind = take_choice(&input, KIND_COUNT);
	struct destination to = { .port = kind == KIND_PROXY ? 0 : kind == KIND_MAIL ? 25 : 80 };

	if (!egress.loop)
		set_up();
	egress.policy = usual;
	*egress.evidence.log = (struct evidence_log){ 0 };
	egress.inspection = kind >= KIND_HONEYPOT ? INSPECT_HONEYPOT : INSPECT_NONE;
	host_parse(span_of(kind == KIND_INFERENCE ? INFERENCE_HOST : "a.test"), &to.host);
	connection_open(&egress, open_end(&client), &to, 1);
	for (struct span part; take_part(&input, &part);)
		play(part, script);
	close_end(&client);
	settle();
	if (egress.connection_count > 0) { /* as its deadline would */
		LIST_FIRST(&egress.connections)->state = CONNECTION_DEAD;
		connection_advance(LIST_FIRST(&egress.connections));
	}
	check(egress.connection_count == 0 && egress.collected == 0 && egress.window_growth == 0 &&
	      LIST_EMPTY(&egress.approvals));
	while (server_count > 0) {
		struct end *server = &servers[--server_count];

		script->check_sent(buffer_span(&server->received), kind);
		close_end(server);
	}
}
