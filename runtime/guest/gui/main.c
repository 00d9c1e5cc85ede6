/* cordon-pilot: both ends of the socket that carries orders. See pilot.h. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/guest/gui/task.h"
#include "runtime/lib/base/clock.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/json.h"
#include "runtime/lib/wire/message.h"
#include "runtime/lib/wire/protocol.h"

enum { START_PATIENCE_MS = 2000, RETRY_MS = 5 };

/* An abstract name belongs to the sandbox's network namespace, and goes when its holder does. */
static struct sockaddr_un address_of(const struct device *device)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1, "cordon-%s", device->name);
	return address;
}

static int obey(const struct device *device, const struct strings *words, struct order *order,
		struct error *err)
{
	for (const struct maneuver *it = device->maneuvers; it->name; it++) {
		if (words->count <= it->words || strcmp(it->name, words->items[0]) != 0)
			continue;
		order->words = words->items + 1;
		if (order_check(order, "the actions ahead of this one", err) < 0 ||
		    device->prepare(order, err) < 0)
			return -1;
		return it->run(order, err);
	}
	return fail(err, 0, "another version of Cordon started the %s; stop the sandbox",
		    device->name);
}

static void attend(const struct device *device, int caller)
{
	auto_message struct message request = { 0 }, reply = { .type = MSG_DONE };
	auto_strings struct strings words = { 0 };
	auto_buffer struct buffer result = { 0 };
	struct timeval patience = clock_interval(START_PATIENCE_MS);
	struct error err;

	if (setsockopt(caller, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) < 0 ||
	    TEMP_FAILURE_RETRY(message_receive(caller, &request)) <= 0)
		return;

	struct order order = { NULL, message_get_number(&request, UINT64_MAX), caller, &result };
	message_get_list(&request, &words);
	if (request.malformed)
		return;
	if (obey(device, &words, &order, &err) == 0) {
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
			attend(device, caller);
	}
}

/* JSON shows where it ends, so an order that its writer's death cut short is not obeyed. */
static int read_order(struct message *request, uint64_t *ret_deadline, struct error *err)
{
	json_auto_t *order = json_loadf(stdin, 0, NULL);
	auto_strings struct strings words = { 0 };

	json_to_strings(json_object_get(order, "words"), &words);
	if (words.count == 0)
		return fail(err, 0, "the order is incomplete; use 'cordon browser' or 'desktop'");
	*ret_deadline = clock_milliseconds() + json_number(order, "timeout_ms");
	message_put_number(request, *ret_deadline);
	message_put_list(request, words.items);
	return 0;
}

static int reach(const struct device *device)
{
	struct sockaddr_un address = address_of(device);

	for (int waited = 0; waited < START_PATIENCE_MS; waited += RETRY_MS) {
		auto_fd int server = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);

		if (connect(server, (struct sockaddr *)&address, sizeof(address)) == 0)
			return take_fd(&server);
		poll(NULL, 0, RETRY_MS);
	}
	return -1;
}

static int relay(const struct device *device, struct error *err)
{
	auto_message struct message request = { .type = MSG_EXEC }, reply = { 0 };
	struct order order = { 0 };

	if (read_order(&request, &order.deadline, err) < 0)
		return -1;

	auto_fd int server = reach(device);
	if (server < 0)
		return EXIT_NOT_FOUND;
	order.deadline += PILOT_GRACE_MS;
	if (message_send(server, &request) == 0 &&
	    poll(&(struct pollfd){ server, POLLIN }, 1, order_time_left(&order)) == 0)
		return fail(err, 0,
			    "timed out waiting for the actions ahead of this one; try again, or "
			    "with a longer timeout");
	if (message_receive(server, &reply) <= 0)
		return fail(err, 0, "the %s was ended meanwhile; the next action starts it again",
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
	int result = fail(&err, 0, "This program is started by cordon; run 'cordon --help'.");

	signal(SIGPIPE, SIG_IGN);
	for (size_t i = 0; argc > 2 && i < COUNT(devices); i++)
		if (strcmp(argv[1 + serves], devices[i]->name) == 0)
			result = serves ? serve(devices[i], &err) : relay(devices[i], &err);
	if (result < 0)
		fprintf(stderr, "%s\n", err.text);
	_exit(result < 0 ? 1 : result); /* LeakSanitizer, at exit, would need ptrace */
}
