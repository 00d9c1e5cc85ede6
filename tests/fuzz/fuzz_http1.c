/* HTTP/1.1: single messages in both directions, whole connections, and a proxy's answer. */
#include <unistd.h>

#include "runtime/confined/egress/request.h"
#include "runtime/confined/egress/secrets.h"
#include "runtime/confined/egress/upstream_proxy.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/http/http1.h"
#include "tests/fuzz/egress_harness.h"

struct arrival {
	struct flow flow;
	struct buffer rest;
	bool refused;
};

static void arrival_free(struct arrival *arrival)
{
	flow_free(&arrival->flow);
	buffer_free(&arrival->rest);
}
#define auto_arrival cleanup_with(arrival_free)

static void read_in_steps(struct arrival *arrival, enum http1_expected expected, struct span input,
			  size_t step)
{
	cleanup_with(http1_reader_free) struct http1_reader reader = { 0 };
	struct error err;

	for (; input.length > 0 && !arrival->refused; input = span_after(input, step)) {
		buffer_add_span(&arrival->rest, span_first(input, step));
		arrival->refused =
			http1_read(&reader, expected, &arrival->rest, &arrival->flow, &err) < 0;
	}
}

static void add_written(struct buffer *out, struct flow *flow)
{
	http1_write(&(struct http1_writer){ .can_chunk = true }, flow, out);
}

/* As an exchange has it before it is sent. */
static bool prepare_request(struct flow *flow, bool with_secrets)
{
	json_auto_t *values = json_pack("{s:s}", "K", with_secrets ? "s3 cr3t" : "");
	cleanup_with(mask_free) struct mask mask = { 0 };
	struct destination to = { { "a.test" }, 443 };
	struct request request = { &to };
	struct error err;

	if (request_read_head(harness_policy(), flow, &request, &err) < 0 ||
	    request_check_authority(flow, &to, true, &err) < 0)
		return false;
	secrets_apply(&(struct secrets){ harness_policy(), values, &to.host, true }, flow, &mask);
	return true;
}

/* However it arrives it is the same message, and what is written for it is read as that again. */
static void read_message(struct span input)
{
	enum http1_expected expected = take_choice(&input, HTTP1_RESPONSE_TO_HEAD + 1);
	size_t step = 1 + take_choice(&input, 16);
	auto_arrival struct arrival whole = { 0 }, pieces = { 0 }, again = { 0 };
	auto_buffer struct buffer first = { 0 }, second = { 0 }, third = { 0 };

	read_in_steps(&whole, expected, input, input.length);
	read_in_steps(&pieces, expected, input, step);
	check(whole.refused == pieces.refused);
	if (whole.refused || !whole.flow.has_head)
		return;
	check(whole.flow.ended == pieces.flow.ended);
	check_same(buffer_span(&whole.rest), buffer_span(&pieces.rest));
	if (expected == HTTP1_REQUEST &&
	    (!prepare_request(&whole.flow, true) || !prepare_request(&pieces.flow, true)))
		return;
	add_written(&first, &whole.flow);
	add_written(&second, &pieces.flow);
	check_same(buffer_span(&first), buffer_span(&second));

	/* With the fields that the writer adds, it may be over a limit. */
	if (whole.flow.headers.count + 4 > HEADERS_MAX || input.length > TARGET_BYTES_MAX / 3)
		return;
	read_in_steps(&again, expected, buffer_span(&first), buffer_length(&first));
	check(!again.refused && again.flow.has_head && buffer_length(&again.rest) == 0);
	check(expected != HTTP1_REQUEST || prepare_request(&again.flow, false));
	add_written(&third, &again.flow);
	check_same(buffer_span(&first), buffer_span(&third));
}

static void read_connection(struct span input)
{
	harness_run(input, &(struct harness_script){ buffer_add_span, harness_check_http1 });
}

/* It leaves all that follows the head. */
static void read_proxy_answer(struct span input)
{
	auto_fd int file = fd_seal(input);
	auto_buffer struct buffer head = { 0 };

	check(lseek(file, 0, SEEK_SET) == 0);

	int status = proxy_read_answer(file, &head);
	check(status != 0 && status <= 999);
	if (status > 0)
		check((size_t)lseek(file, 0, SEEK_CUR) ==
		      span_find(input, span_of("\r\n\r\n")) + 4);
}

void fuzz_one(struct span input)
{
	PICK_PARSER(input, read_message, read_connection, read_proxy_answer);
}
