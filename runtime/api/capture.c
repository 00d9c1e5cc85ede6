#include "runtime/api/capture.h"

#include <errno.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/text.h"

enum { READ_BYTES = 64 * 1024 };

static struct pollfd feed_interest(int to, const struct replay *input, size_t fed)
{
	return to >= 0 && fed == buffer_length(&input->bytes) && input->fd >= 0 ?
		       (struct pollfd){ input->fd, POLLIN } :
		       (struct pollfd){ to, POLLOUT };
}

static void feed(int *to, struct replay *input, size_t *fed)
{
	struct span rest = span_after(buffer_span(&input->bytes), *fed);

	if (rest.length > 0) {
		ssize_t written = write(*to, rest.data, rest.length);

		if (written < 0 && errno != EAGAIN)
			close_fd(to);
		*fed += written > 0 ? (size_t)written : 0;
	} else if (input->fd >= 0 && *fed <= CAPTURE_BYTES_MAX) {
		ssize_t got = buffer_read(&input->bytes, input->fd, READ_BYTES);

		if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR))
			input->fd = -1;
	} else {
		close_fd(to);
	}
}

int capture_run(struct session *session, const struct exec_request *request, struct span input,
		struct capture *captures, struct exec_result *result, struct error *err)
{
	struct replay whole = { -1 };

	buffer_add_span(&whole.bytes, input);

	int ran = capture_run_replaying(session, request, &whole, captures, result, err);
	buffer_free(&whole.bytes);
	return ran;
}

int capture_run_replaying(struct session *session, const struct exec_request *request,
			  struct replay *input, struct capture *captures,
			  struct exec_result *result, struct error *err)
{
	size_t fed = 0;
	auto_streams struct streams streams = STREAMS_CLOSED;
	struct pump pumps[2];

	if (exec_start(session, request, &streams, err) < 0)
		return -1;
	for (int i = 0; i < 3; i++)
		fd_set_nonblocking(streams.fds[i]);
	for (int i = 0; i < 2; i++) {
		pump_init(&pumps[i], streams.fds[i + 1], -1);
		pumps[i].inner = streams.fds[i + 1];
		pumps[i].capture = &captures[i];
	}
	for (;;) {
		struct pollfd watched[] = { pump_interest(&pumps[0]),
					    pump_interest(&pumps[1]),
					    feed_interest(streams.fds[STDIN_FILENO], input, fed),
					    { exec_end_descriptor(session), POLLIN } };

		if (poll(watched, COUNT(watched), -1) > 0 && watched[3].revents)
			break;
		for (int i = 0; i < 2; i++)
			if (watched[i].revents)
				pump_step(&pumps[i]);
		if (watched[2].revents)
			feed(&streams.fds[STDIN_FILENO], input, &fed);
	}

	int waited = exec_wait(session, result, err);
	for (int i = 0; i < 2; i++) {
		pump_drain(&pumps[i]);
		pump_free(&pumps[i]);
	}
	exec_leave_outputs(session, &streams);
	if (waited == 0 && input->fd >= 0 && fed > CAPTURE_BYTES_MAX)
		return fail(
			err, ERR_LIMIT,
			"standard input is longer than 16 MiB; give the command a file instead");
	return waited;
}

struct span capture_whole_characters(const struct capture *capture)
{
	struct span bytes = buffer_span(&capture->bytes);

	for (size_t cut = 0; capture->truncated && cut < 4; cut++)
		if (utf8_valid(span_first(bytes, bytes.length - cut)))
			return span_first(bytes, bytes.length - cut);
	return bytes;
}

json_t *capture_describe(const struct exec_result *result, const struct capture *captures,
			 uint64_t duration)
{
	json_t *object = must(json_pack("{s:i}", "exit_code", result->exit_code));

	json_put_bytes(object, "stdout", capture_whole_characters(&captures[0]));
	json_put_bytes(object, "stderr", capture_whole_characters(&captures[1]));
	json_object_set_new(object, "timed_out", json_boolean(result->timed_out_after));
	json_object_set_new(object, "truncated",
			    json_boolean(captures[0].truncated || captures[1].truncated));
	json_put_number(object, "duration_ms", duration);
	json_object_set_new(object, "denials", journal_records_json(&result->denials));
	json_put_text(object, "error", result->failure.text);
	json_put_text(object, "hint", result->hint.text);
	json_put_text(object, "limit", result->limit);
	json_put_text(object, "limit_detail", result->limit_words.text);
	return object;
}
