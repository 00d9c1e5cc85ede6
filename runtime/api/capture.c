#include "runtime/api/capture.h"

#include <errno.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/text.h"

static void feed(int *fd, struct span *input)
{
	ssize_t written = input->length ? write(*fd, input->data, input->length) : 0;

	*input = span_after(*input, written > 0     ? (size_t)written :
				    errno == EAGAIN ? 0 :
						      input->length);
	if (input->length == 0)
		close_fd(fd);
}

int capture_run(struct session *session, const struct exec_request *request, struct span input,
		struct capture *captures, struct exec_result *result, struct error *err)
{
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
	feed(&streams.fds[STDIN_FILENO], &input);
	for (;;) {
		struct pollfd watched[] = { pump_interest(&pumps[0]),
					    pump_interest(&pumps[1]),
					    { streams.fds[STDIN_FILENO], POLLOUT },
					    { exec_end_descriptor(session), POLLIN } };

		if (poll(watched, COUNT(watched), -1) > 0 && watched[3].revents)
			break;
		for (int i = 0; i < 2; i++)
			if (watched[i].revents)
				pump_step(&pumps[i]);
		if (watched[2].revents)
			feed(&streams.fds[STDIN_FILENO], &input);
	}

	int waited = exec_wait(session, result, err);
	for (int i = 0; i < 2; i++) {
		pump_drain(&pumps[i]);
		pump_free(&pumps[i]);
	}
	exec_leave_outputs(session, &streams);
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
