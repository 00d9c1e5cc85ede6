#include "runtime/guest/gui/devtools.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/text.h"

enum { PIECE = 256 << 10, MESSAGE_MAX = GUI_RESULT_MAX / 3 * 4 };

void devtools_close(struct devtools *devtools)
{
	close_fd(&devtools->to);
	close_fd(&devtools->from);
	buffer_free(&devtools->outgoing);
	buffer_free(&devtools->incoming);
	devtools->skipping = false;
}

void devtools_send(struct devtools *devtools, const char *session, const char *method,
		   json_t *parameters)
{
	devtools->last_id = devtools->last_id % INT32_MAX + 1;

	json_auto_t *call = must(json_pack("{s:i, s:s, s:o*}", "id", devtools->last_id, "method",
					   method, "params", parameters));
	json_put_text(call, "sessionId", session);
	json_write(&devtools->outgoing, call, JSON_COMPACT);
	buffer_add_byte(&devtools->outgoing, '\0');
}

/* Which half of a surrogate pair `text` starts with the escape of: 1, 2, or 0 for neither. */
static int surrogate(const char *text)
{
	if (strncasecmp(text, "\\ud", 3) != 0 || text[1] != 'u' || hex_value(text[3]) < 8)
		return 0;
	return strnlen(text, 6) < 6 ? 0 : hex_value(text[3]) < 0xc ? 1 : 2;
}

/* A page's strings may hold half a pair, for which jansson would refuse the whole message. */
static void fix_surrogates(char *text)
{
	while ((text = strchr(text, '\\')) && text[1]) {
		if (surrogate(text) == 1 && surrogate(text + 6) == 2)
			text += 6;
		else if (surrogate(text))
			memcpy(text + 2, (char[]){ 'f', 'f', 'f', 'd' }, 4);
		text += 2;
	}
}

static void handle_message(struct devtools *devtools, char *text)
{
	struct devtools_call *awaited = &devtools->awaited;

	fix_surrogates(text);

	json_auto_t *message = json_loads(text, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
	const char *event = json_text(message, "method"),
		   *session = json_text(message, "sessionId");
	const json_t *parameters = json_object_get(message, "params");

	if (*event)
		devtools->on_event(session, event, parameters);
	if (awaited->id == 0 || awaited->answer)
		return;
	if (json_number_value(json_object_get(message, "id")) == awaited->id)
		awaited->answer = json_incref(message);
	else if (strcmp(event, "Inspector.targetCrashed") == 0 &&
		 strcmp(session, awaited->session) == 0)
		awaited->failure = "the tab has crashed; navigate to load a page again";
	else if (strcmp(event, "Target.detachedFromTarget") == 0 &&
		 strcmp(json_text(parameters, "sessionId"), awaited->session) == 0)
		awaited->failure = "the tab has closed; list the tabs to see those that remain";
}

static void receive(struct devtools *devtools)
{
	struct buffer *incoming = &devtools->incoming;
	size_t searched = buffer_length(incoming);

	if (buffer_read(incoming, devtools->from, PIECE) <= 0) {
		devtools_close(devtools);
		return;
	}
	for (; span_has(span_after(buffer_span(incoming), searched), '\0'); searched = 0) {
		char *text = incoming->data + incoming->start;

		if (!devtools->skipping)
			handle_message(devtools, text);
		devtools->skipping = false;
		buffer_consume(incoming, strlen(text) + 1);
	}
	if (buffer_length(incoming) > MESSAGE_MAX) {
		if (!devtools->skipping)
			devtools->awaited.failure =
				"Chromium's answer is over 16 MiB; ask for less";
		devtools->skipping = true;
		buffer_free(incoming);
	}
}

bool devtools_pump(struct devtools *devtools, int other, int milliseconds)
{
	struct span unsent = buffer_span(&devtools->outgoing);
	struct pollfd watched[] = { { devtools->from, POLLIN },
				    { unsent.length ? devtools->to : -1, POLLOUT },
				    { other, POLLIN } };

	if (poll(watched, COUNT(watched), milliseconds) <= 0)
		return false;
	if (watched[1].revents) {
		ssize_t written = write(devtools->to, unsent.data, unsent.length);

		if (written >= 0)
			buffer_consume(&devtools->outgoing, (size_t)written);
		else if (errno != EAGAIN)
			devtools_close(devtools);
	}
	if (watched[0].revents && devtools->from >= 0)
		receive(devtools);
	return watched[2].revents;
}

int devtools_wait(struct devtools *devtools, const struct gui_request *request, const char *awaited,
		  struct error *err)
{
	if (devtools->from < 0)
		return fail(err, ERR_UNAVAILABLE,
			    "Chromium has ended; 'cordon job output' shows its last words, and the "
			    "next action starts it again");
	if (request_check(request, awaited, err) < 0)
		return -1;
	devtools_pump(devtools, request->caller, request_time_left(request));
	return 0;
}

int devtools_call(struct devtools *devtools, const struct gui_request *request, const char *session,
		  const char *method, json_t *parameters, json_t **ret_result, struct error *err)
{
	struct devtools_call *awaited = &devtools->awaited;
	int result = 0;

	devtools_send(devtools, session, method, parameters);
	*awaited = (struct devtools_call){ devtools->last_id, session };
	while (result == 0 && !awaited->answer)
		result = awaited->failure ? fail(err, ERR_UNAVAILABLE, "%s", awaited->failure) :
					    devtools_wait(devtools, request, "the page", err);

	json_auto_t *answer = awaited->answer;
	const json_t *refusal = json_object_get(answer, "error");
	*awaited = (struct devtools_call){ 0 };
	if (refusal) {
		result = fail(err, ERR_INVALID, "Chromium says: %s", json_text(refusal, "message"));
		err->code = EPROTO;
	}
	if (result == 0 && ret_result)
		*ret_result = json_incref(json_object_get(answer, "result"));
	return result;
}
