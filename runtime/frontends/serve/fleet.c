#include "runtime/frontends/serve/fleet.h"

#include "runtime/frontends/serve/digest.h"
#include "runtime/frontends/serve/http_relay.h"
#include "runtime/lib/wire/protocol.h"

enum { PEERS_MAX = 256, ASK_MS = 3000, CREATE_MS = 60 * 1000, ANSWER_BYTES_MAX = 16 << 20 };

int fleet_parse(struct fleet *fleet, struct span text, struct error *err)
{
	struct fleet read = { fleet->file, .index = fleet->index, .tls = fleet->tls };

	text = span_after(text, span_starts(text, "\xef\xbb\xbf") ? 3 : 0);
	for (struct span line, place, word = span_of(""); span_next(&text, "\r\n", &line);
	     word.length = 0) {
		uint16_t port = 0;
		struct host host;

		if (!span_next(&line, " \t", &place) || span_starts(place, "#"))
			continue;
		if (!authority_parse(place, &host, &port) || port == 0 ||
		    read.list.count == PEERS_MAX ||
		    (span_next(&line, " \t", &word) && !span_is(word, "draining"))) {
			arena_free(&read.arena);
			return fail(err, ERR_INVALID,
				    "%s: the line of '%.*s' cannot be used; write up to %d of "
				    "HOST:PORT, or HOST:PORT draining",
				    fleet->file.path, SPAN_ARGS(span_first(place, 100)), PEERS_MAX);
		}
		*list_append(&read.arena, &read.list) =
			(struct peer_row){ arena_copy_text(&read.arena, host.text), port,
					   word.length > 0 };
	}
	if (read.list.count == 0) /* the others' sandboxes would seem to have been killed */
		return fail(
			err, ERR_INVALID,
			"'%s' is missing or lists no server; write a line of HOST:PORT for each",
			fleet->file.path);
	arena_free(&fleet->arena);
	*fleet = read;
	return 0;
}

int fleet_refresh(struct fleet *fleet, struct error *err)
{
	auto_buffer struct buffer text = { 0 };
	int has_changed = fleet->file.path ? watched_file_read(&fleet->file, &text, err) : 0;

	return has_changed <= 0 ? has_changed : fleet_parse(fleet, buffer_span(&text), err);
}

bool fleet_is_draining(const struct fleet *fleet)
{
	return fleet->file.path &&
	       (fleet->index >= fleet->list.count || fleet->list.items[fleet->index].is_draining);
}

bool fleet_has_others(const struct request *request)
{
	const struct fleet *fleet = &request->server->fleet;

	return !request->is_from_peer && fleet->list.count > (fleet->index < fleet->list.count);
}

char *fleet_new_id(const struct fleet *fleet, char kind)
{
	return xformat("%c%ux%.24s", kind, fleet->index, digest_random().hex);
}

static void on_dialled(void *context, const struct outcome *outcome)
{
	auto_request struct request *request = context;

	if (outcome->failure)
		request_refuse(request, 503, "%s", outcome->failure->text);
	else if (request->wake && !request->out.has_head)
		http_relay_begin(request, message_take_fd(outcome->reply, FD_CALLER),
				 request->server->fleet.tls);
}

/* A lost peer is slow to dial, so it counts as a key of its own, and holds up nobody else. */
static void send_to(struct request *request, size_t index)
{
	const struct peer_row *peer = &request->server->fleet.list.items[index];
	auto_free char *share = xformat("peer %zu", index);

	workers_submit(request->server->workers, share,
		       must(json_pack("{s:s, s:s, s:i}", "do", "dial", "host", peer->host, "port",
				      peer->port)),
		       on_dialled, request_hold(request));
}

bool fleet_forward(struct request *request, const char *id)
{
	const struct fleet *fleet = &request->server->fleet;
	struct span rest = span_after(span_of(id), 1);
	uint64_t index;

	if (request->is_from_peer ||
	    !span_to_number(span_first(rest, span_until(rest, "x")), PEERS_MAX, &index) ||
	    index == fleet->index || index >= fleet->list.count)
		return false;
	send_to(request, index);
	return true;
}

/* Requests of the server's own, which have no connection. */
struct asking {
	struct request *client;
	json_t *replies;
	size_t awaited;
	fleet_gathered *done;
	size_t tried; /* these two are for fleet_pass_on */
	struct error failure;
};

struct question {
	struct asking *asking;
	struct request *request;
	struct event *wake, *timer;
	void (*answered)(struct asking *asking, json_t *reply);
};

static void on_question(int fd, short what, void *argument)
{
	struct question *question = argument;
	struct request *request = question->request;
	const struct flow *out = &request->out;

	while (request->relay && !out->ended && buffer_length(&out->body) < ANSWER_BYTES_MAX &&
	       request->relay->advance(request->relay, request))
		request->out.collecting = true;
	if (!out->ended && !(what & EV_TIMEOUT))
		return;

	struct span body = buffer_span(&out->body), token;
	json_t *reply =
		must(json_pack("{s:i, s:o*, s:b}", "status", out->ended ? out->status : 502, "body",
			       json_loadb(body.data ? body.data : "", body.length, 0, NULL), "more",
			       headers_find(&out->headers, "x-next-token", &token) > 0));
	request_abandon(&question->request);
	event_drop(&question->wake);
	event_drop(&question->timer);
	question->answered(question->asking, reply);
	free(question);
}

static void ask(struct asking *asking, size_t index, struct span target, bool with_body,
		void (*answered)(struct asking *, json_t *))
{
	const struct request *client = asking->client;
	struct question *question = xmalloc(sizeof(*question));

	*question = (struct question){ asking, .answered = answered };
	question->wake = must(event_new(client->server->loop, -1, 0, on_question, question));
	event_after(client->server->loop, &question->timer, with_body ? CREATE_MS : ASK_MS,
		    on_question, question);
	question->request = request_new(client->server, question->wake);

	struct flow *in = &question->request->in;
	auto_free char *key = span_dup(request_header(client, "x-api-key"));
	if (with_body)
		json_write(&in->body, client->body, JSON_COMPACT);
	in->method = flow_keep(in, with_body ? client->in.method : span_of("GET"));
	in->target = flow_keep(in, target);
	in->authority = span_of("peer");
	in->length = buffer_length(&in->body);
	in->has_head = in->has_length = in->ended = true;
	flow_set_header(in, "X-API-Key", key);
	send_to(question->request, index);
}

static void finish(struct asking *asking)
{
	request_release(&asking->client);
	json_decref(asking->replies);
	free(asking);
}

static void try_next(struct asking *asking, json_t *reply)
{
	json_auto_t *last = reply;
	const struct fleet *fleet = &asking->client->server->fleet;
	unsigned status = (unsigned)json_number(last, "status");

	if (status / 100 == 2) {
		request_reply(asking->client, status, json_incref(json_object_get(last, "body")));
		finish(asking);
		return;
	}
	while (++asking->tried <= fleet->list.count && asking->client->wake) {
		size_t index = (fleet->index + asking->tried) % fleet->list.count;

		if (index != fleet->index) {
			ask(asking, index, asking->client->in.target, true, try_next);
			return;
		}
	}
	request_fail(asking->client, &asking->failure);
	finish(asking);
}

void fleet_pass_on(struct request *request, const struct error *err)
{
	if (!fleet_has_others(request)) {
		request_fail(request, err);
		return;
	}

	struct asking *asking = xmalloc(sizeof(*asking));
	*asking = (struct asking){ request_hold(request), .failure = *err };
	try_next(asking, NULL);
}

static void add_reply(struct asking *asking, json_t *reply)
{
	json_array_append_new(asking->replies, reply);
	if (--asking->awaited > 0)
		return;
	asking->done(asking->client, asking->replies);
	finish(asking);
}

void fleet_gather(struct request *request, struct span target, fleet_gathered *done)
{
	const struct fleet *fleet = &request->server->fleet;
	struct asking *asking = xmalloc(sizeof(*asking));

	*asking = (struct asking){ request_hold(request), must(json_array()), 1, done };
	for (size_t i = 0; fleet_has_others(request) && i < fleet->list.count; i++) {
		if (i != fleet->index) {
			asking->awaited++;
			ask(asking, i, target, false, add_reply);
		}
	}
	add_reply(asking, NULL);
}
