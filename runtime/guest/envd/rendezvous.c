#include "runtime/guest/envd/rendezvous.h"

#include <stddef.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/wire/message.h"
#include "runtime/lib/wire/protocol.h"

static socklen_t address_of(const char *kind, const char *id, struct sockaddr_un *address)
{
	*address = (struct sockaddr_un){ AF_UNIX };

	int length = snprintf(address->sun_path + 1, sizeof(address->sun_path) - 1,
			      "cordon-%.16s-%.64s", kind, id);
	return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

int rendezvous_listen(const char *kind, const char *id, int type)
{
	auto_fd int fd = socket(AF_UNIX, type | SOCK_CLOEXEC, 0);
	struct sockaddr_un address;
	socklen_t length = address_of(kind, id, &address);

	return fd < 0 || bind(fd, (struct sockaddr *)&address, length) < 0 ||
			       listen(fd, SOMAXCONN) < 0 ?
		       -1 :
		       take_fd(&fd);
}

int rendezvous_connect(const char *kind, const char *id, int type)
{
	auto_fd int fd = socket(AF_UNIX, type | SOCK_CLOEXEC, 0);
	struct sockaddr_un address;
	socklen_t length = address_of(kind, id, &address);

	return fd < 0 || connect(fd, (struct sockaddr *)&address, length) < 0 ? -1 : take_fd(&fd);
}

/* Without a call, it only asks for the description. */
static json_t *exchange(const struct call *call, const char *kind, const char *id)
{
	auto_fd int socket = rendezvous_connect(kind, id, SOCK_SEQPACKET);
	auto_message struct message order = { .type = MSG_TASK }, reply = { 0 };
	auto_free char *head = call ? must(json_dumps(call->head, JSON_COMPACT)) : NULL;

	message_put_text(&order, head);
	if (call)
		message_copy_fd(&order, FD_STDOUT, STDOUT_FILENO);
	if (socket < 0 || message_send(socket, &order) < 0 || message_receive(socket, &reply) <= 0)
		return NULL;
	return json_loads(message_get_text(&reply), 0, NULL);
}

bool rendezvous_hand_over(const struct call *call, const char *kind, const char *id)
{
	json_auto_t *description = exchange(call, kind, id);

	return description;
}

json_t *rendezvous_ask(const char *kind, const char *id)
{
	return exchange(NULL, kind, id);
}

int rendezvous_take(int listener, const json_t *description, struct call *call)
{
	auto_fd int socket = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
	auto_message struct message order = { 0 }, reply = { .type = MSG_DONE };
	auto_free char *text = must(json_dumps(description, JSON_COMPACT));

	if (socket < 0 || message_receive(socket, &order) <= 0)
		return -1;
	call_use_head(call, json_loads(message_get_text(&order), 0, NULL));
	message_put_text(&reply, text);
	message_send(socket, &reply);
	return message_take_optional_fd(&order, FD_STDOUT);
}
