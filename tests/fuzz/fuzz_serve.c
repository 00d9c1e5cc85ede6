/* What 'cordon serve' and the inner end of its calls read: uploads, replies, queries and its files.
 */
#include <fcntl.h>
#include <unistd.h>

#include "runtime/frontends/serve/call_relay.h"
#include "runtime/frontends/serve/fleet.h"
#include "runtime/guest/envd/multipart.h"
#include "runtime/lib/base/fd.h"
#include "tests/fuzz/support.h"

static int note_begin(void *seen, const char *filename, struct error *err)
{
	buffer_printf(seen, "<%s>", filename ? filename : "no file");
	return 0;
}

static int note_bytes(void *seen, struct span bytes, struct error *err)
{
	buffer_add_span(seen, bytes);
	return 0;
}

static int note_end(void *seen, struct error *err)
{
	buffer_add_text(seen, "</>");
	return 0;
}

static bool read_in_pieces(const char *type, struct span body, size_t piece, struct buffer *seen)
{
	struct multipart multipart = { note_begin, note_bytes, note_end, seen };
	struct error err;
	int result = multipart_open(&multipart, type, &err);

	for (; result == 0 && body.length > 0; body = span_after(body, piece))
		result = multipart_feed(&multipart, span_first(body, piece), &err);

	bool is_whole = result == 0 && multipart_finish(&multipart, &err) == 0;
	multipart_free(&multipart);
	return is_whole;
}

/* The files are the same however the body is cut into pieces. */
static void read_upload(struct span input)
{
	auto_free char *type = span_dup(take_until(&input, '\n'));
	auto_buffer struct buffer at_once = { 0 }, by_bytes = { 0 };

	check(read_in_pieces(type, input, SIZE_MAX, &at_once) ==
	      read_in_pieces(type, input, 1, &by_bytes));
	check_same(buffer_span(&at_once), buffer_span(&by_bytes));
}

static struct server *fake_server(void)
{
	static struct server server;

	if (!server.loop)
		server = (struct server){ loop_new(), .load = json_object() };
	return &server;
}

/* Whatever a workload answers in a call's place, the client gets one reply, of its declared length.
 */
static void read_reply(struct span input)
{
	auto_request struct request *request = request_new(fake_server(), NULL);
	int toward[2], back[2];

	check(pipe2(toward, O_CLOEXEC) == 0 && pipe2(back, O_CLOEXEC) == 0);
	fd_write_all(back[1], span_first(input, 4096));
	close(back[1]);
	request->in.method = span_of("GET");
	call_relay_begin(request, toward[1], back[0]);
	while (!request->out.ended)
		check(request->relay->advance(request->relay, request));
	check(request->out.status >= 200 && request->out.status <= 599);
	check(!request->out.has_length || request->out.length == buffer_length(&request->out.body));
	for (size_t i = 0; i < request->out.headers.count; i++)
		check(span_until(request->out.headers.items[i].value, "\r\n") ==
		      request->out.headers.items[i].value.length);
	request_abandon(&request);
	close(toward[0]);
}

static void accept_body(struct request *request)
{
	check(json_is_object(request->body));
	request_reply(request, 204, NULL);
}

/* A target, and a body. It is handled or refused, and never left waiting. */
static void read_request(struct span input)
{
	auto_request struct request *request = request_new(fake_server(), NULL);

	request->in.target = flow_keep(&request->in, take_until(&input, '\n'));
	request_read_target(request);
	buffer_add_span(&request->in.body, input);
	request->in.ended = true;
	request_collect(request, accept_body);
	check(request->out.ended);
}

/* A file with a fault admits nobody. */
static void read_keys(struct span input)
{
	struct keys keys = { { "keys" } };
	struct error err;

	check(keys_parse(&keys, input, &err) == 0 || keys.list.count == 0);
	for (size_t i = 0; i < keys.list.count; i++)
		check(keys_find(&keys, keys.list.items[i].name) == &keys.list.items[i] &&
		      !keys_check(&keys, span_of(keys.list.items[i].hash)));
	arena_free(&keys.arena);
}

static void read_peers(struct span input)
{
	struct fleet fleet = { { "peers" } };
	struct error err;

	check(fleet_parse(&fleet, input, &err) == 0 || fleet.list.count == 0);
	for (size_t i = 0; i < fleet.list.count; i++)
		check(fleet.list.items[i].port != 0 &&
		      is_harmless_text(span_of(fleet.list.items[i].host), ""));
	arena_free(&fleet.arena);
}

void fuzz_one(struct span input)
{
	PICK_PARSER(input, read_upload, read_reply, read_request, read_keys, read_peers);
}
