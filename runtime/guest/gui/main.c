/* The GUI driver: both ends of the socket that carries requests. See wire/gui_driver.h. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/guest/gui/gui.h"
#include "runtime/lib/base/clock.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/json.h"
#include "runtime/lib/wire/message.h"
#include "runtime/lib/wire/protocol.h"

enum { START_WAIT_MS = 2000, RETRY_MS = 5 };

/* An abstract name belongs to the sandbox's network namespace, and goes when its holder does. */
static struct sockaddr_un address_of(const struct device *device)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1, "cordon-%s", device->name);
	return address;
}

static int run_action(const struct device *device, const struct strings *words,
		      struct gui_request *request, struct error *err)
{
	for (const struct handler *it = device->handlers; it->name; it++) {
		if (words->count <= it->words || strcmp(it->name, words->items[0]) != 0)
			continue;
		request->words = words->items + 1;
		request->constants = it->constants;
		if (request_check(request, "the actions ahead of this one", err) < 0 ||
		    device->prepare(request, err) < 0)
			return -1;
		return it->run(request, err);
	}
	return fail(err, ERR_UNAVAILABLE,
		    "another version of Cordon started the %s; stop the sandbox", device->name);
}

static void serve_caller(const struct device *device, int caller)
{
	auto_message struct message message = { 0 }, reply = { .type = MSG_DONE };
	auto_strings struct strings words = { 0 };
	auto_buffer struct buffer result = { 0 };
	struct timeval timeout = clock_interval(START_WAIT_MS);
	struct error err;

	if (setsockopt(caller, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)) < 0 ||
	    TEMP_FAILURE_RETRY(message_receive(caller, &message)) <= 0)
		return;

	struct gui_request request = { NULL, message_get_number(&message, UINT64_MAX), caller,
				       &result };
	message_get_list(&message, &words);
	if (message.malformed)
		return;
	if (run_action(device, &words, &request, &err) == 0) {
		message_put_span(&reply, buffer_span(&result));
		message_send(caller, &reply);
		return;
	}
	message_send_error(caller, &err);
	if (device->recover && (err.code == ETIMEDOUT || err.code == ECANCELED))
		device->recover();
}

static int serve(const struct device *device, struct error *err)
{
	auto_fd int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	struct sockaddr_un address = address_of(device);

	if (bind(listener, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    listen(listener, SOMAXCONN) < 0)
		return errno == EADDRINUSE ? 0 : /* another was started at the same moment */
					     fail(err, errno, "cannot listen for orders");
	for (;;) {
		if (device->idle)
			device->idle(listener);

		auto_fd int caller = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
		if (caller < 0 && errno != EINTR && errno != ECONNABORTED)
			return fail(err, errno, "cannot accept an order");
		while (waitpid(-1, NULL, WNOHANG) > 0)
			continue;
		if (caller >= 0)
			serve_caller(device, caller);
	}
}

/* JSON shows where it ends, so a request that its writer's death cut short is not run. */
static int read_request(struct message *message, uint64_t *ret_deadline, struct error *err)
{
	json_auto_t *object = json_loadf(stdin, 0, NULL);
	auto_strings struct strings words = { 0 };

	json_to_strings(json_object_get(object, "words"), &words);
	if (words.count == 0)
		return fail(err, ERR_INVALID,
			    "the order is incomplete; use 'cordon browser' or 'desktop'");
	*ret_deadline = clock_milliseconds() + json_number(object, "timeout_ms");
	message_put_number(message, *ret_deadline);
	message_put_list(message, words.items);
	return 0;
}

static int connect_to_server(const struct device *device)
{
	struct sockaddr_un address = address_of(device);

	for (int waited = 0; waited < START_WAIT_MS; waited += RETRY_MS) {
		auto_fd int server = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);

		if (connect(server, (struct sockaddr *)&address, sizeof(address)) == 0)
			return take_fd(&server);
		poll(NULL, 0, RETRY_MS);
	}
	return -1;
}

static int relay(const struct device *device, struct error *err)
{
	auto_message struct message message = { .type = MSG_EXEC }, reply = { 0 };
	struct gui_request request = { 0 };

	if (read_request(&message, &request.deadline, err) < 0)
		return -1;

	auto_fd int server = connect_to_server(device);
	if (server < 0)
		return EXIT_NOT_FOUND;
	request.deadline += GUI_GRACE_MS;
	if (message_send(server, &message) == 0 &&
	    poll(&(struct pollfd){ server, POLLIN }, 1, request_time_left(&request)) == 0)
		return fail(err, ERR_UNAVAILABLE,
			    "timed out waiting for the actions ahead of this one; try again, or "
			    "with a longer timeout");
	if (message_receive(server, &reply) <= 0)
		return fail(err, ERR_UNAVAILABLE,
			    "the %s was ended meanwhile; the next action starts it again",
			    device->name);
	if (reply.type == MSG_ERROR) {
		message_get_error(&reply, err);
		return -1;
	}
	if (fd_write_all(STDOUT_FILENO, message_get_span(&reply)) < 0)
		return fail(err, errno, "cannot write the result");
	return 0;
}

int main(int argc, char **argv)
{
	static const struct device *const devices[] = { &browser_device, &desktop_device };
	bool serves = argc == 3 && strcmp(argv[1], "serve") == 0;
	struct error err;
	int result =
		fail(&err, ERR_INVALID, "This program is started by cordon; run 'cordon --help'.");

	signal(SIGPIPE, SIG_IGN);
	for (size_t i = 0; argc > 2 && i < COUNT(devices); i++)
		if (strcmp(argv[1 + serves], devices[i]->name) == 0)
			result = serves ? serve(devices[i], &err) : relay(devices[i], &err);
	if (result < 0)
		fprintf(stderr, "%s\n", err.text);
	_exit(result < 0 ? 1 : result); /* LeakSanitizer, at exit, would need ptrace */
}
