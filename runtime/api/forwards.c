#include "runtime/api/forwards.h"

#include <errno.h>
#include <sys/socket.h>

#include "runtime/api/internal/link.h"
#include "runtime/api/internal/running.h"
#include "runtime/lib/base/fd.h"

int forwards_list(struct session *session, struct port_forwards *forwards, struct arena *arena,
		  struct error *err)
{
	json_auto_t *items = must(json_array());
	const json_t *item;
	size_t index;

	if (running_gather(session, NULL, "forwards", items, err) < 0)
		return -1;
	json_array_foreach(items, index, item)
		*list_append(arena, forwards) =
			(struct port_forward){ arena_copy_text(arena, json_text(item, "sandbox")),
					       arena_copy_text(arena, json_text(item, "address")),
					       json_number(item, "port"),
					       json_number(item, "sandbox_port") };
	return 0;
}

/* Of [ADDRESS:][HOSTPORT:]PORT, the host's part as ADDRESS:PORT. No address is made of digits
 * alone. */
static char *host_side(const char *where, uint64_t *ret_inside)
{
	const char *last = strrchr(where, ':');
	struct span before = span_first(span_of(where), last ? (size_t)(last - where) : 0);
	const char *middle = memrchr(before.data, ':', before.length);
	uint64_t port;

	if (!span_to_number(span_of(last ? last + 1 : where), UINT16_MAX, ret_inside))
		*ret_inside = 0;
	if (!span_to_number(span_after(before, middle ? (size_t)(middle + 1 - where) : 0),
			    UINT32_MAX, &port))
		return xformat(last ? "%s" : "127.0.0.1:%s", where);
	return xformat(middle ? "%.*s" : "127.0.0.1:%.*s", SPAN_ARGS(before));
}

static int listen_on(const char *where, uint64_t *ret_inside, struct error *err)
{
	auto_free char *whole = host_side(where, ret_inside);
	union socket_address local;
	struct host host;
	uint16_t port = 0;

	if (authority_parse(span_of(whole), &host, &port) && strcmp(host.text, "localhost") == 0)
		host = host_from_address(address_from_v4(INADDR_LOOPBACK));
	if (port == 0 || *ret_inside == 0 || !host.literal)
		return fail(err, ERR_INVALID,
			    "'%s' is not [ADDRESS:][HOSTPORT:]PORT; write it like 8080, 9000:8080 "
			    "or 127.0.0.2:8080",
			    where);

	int family = address_is_v4(host.address) ? AF_INET : AF_INET6;
	socklen_t length = address_to_socket(host.address, port, family, &local);
	auto_fd int fd = socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) < 0 ||
	    bind(fd, &local.any, length) < 0 || listen(fd, SOMAXCONN) < 0) {
		error_set(err, errno, "cannot listen on %s", whole);
		return fail_advising(err, "use another port of this machine, as in 18080:%u",
				     (unsigned)*ret_inside);
	}
	return take_fd(&fd);
}

int forwards_start(struct session *session, const char *where, bool detached, struct error *err)
{
	auto_message struct message order = { .type = MSG_FORWARD }, reply = { 0 };
	uint64_t inside;
	int listener = listen_on(where, &inside, err);

	if (listener < 0)
		return -1;
	message_put_number(&order, detached);
	message_put_number(&order, inside);
	message_put_fd(&order, FD_LISTENER, listener);
	return link_ask(session, true, &order, &reply, err) < 0 ? -1 : 0;
}

int forwards_wait(struct session *session, struct error *err)
{
	auto_message struct message reply = { 0 };

	return link_receive(session, &reply, err);
}

int forwards_stop(struct session *session, uint16_t port, struct error *err)
{
	auto_message struct message order = { .type = MSG_UNFORWARD };

	message_put_number(&order, port);
	return running_order(session, &order, err);
}

int forwards_visit(struct session *session, uint16_t port, int *ret_socket, struct error *err)
{
	auto_message struct message order = { .type = MSG_VISIT }, reply = { 0 };

	message_put_number(&order, port);
	if (link_ask(session, true, &order, &reply, err) < 0)
		return -1;
	if ((*ret_socket = message_take_optional_fd(&reply, FD_CALLER)) < 0)
		return fail(err, ERR_UNAVAILABLE,
			    "nothing listens on port %u in '%s'; start a server there", port,
			    session_name(session));
	return 0;
}
