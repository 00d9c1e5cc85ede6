#include "runtime/lib/wire/channel.h"

#include <errno.h>
#include <sys/queue.h>
#include <sys/socket.h>

#include "runtime/lib/base/fd.h"

struct queued {
	struct message message;
	STAILQ_ENTRY(queued) link;
};

struct channel {
	int socket;
	struct event *readable, *writable;
	STAILQ_HEAD(, queued) queue;
	size_t queue_length;
	const struct channel_handlers *handlers;
	void *owner;
};

bool channel_receive(struct channel *channel)
{
	auto_message struct message message = { 0 };
	int got = message_receive(channel->socket, &message);

	if (got > 0) {
		channel->handlers->received(channel->owner, &message);
	} else if (got == 0 || errno != EAGAIN) {
		int cause = got == 0 ? 0 : errno;

		event_del(channel->readable);
		channel->handlers->closed(channel->owner, cause, &message);
	}
	return got > 0;
}

static void on_readable(int socket, short what, void *channel)
{
	channel_receive(channel);
}

static void dequeue(struct channel *channel)
{
	struct queued *first = STAILQ_FIRST(&channel->queue);

	STAILQ_REMOVE_HEAD(&channel->queue, link);
	channel->queue_length--;
	message_free(&first->message);
	free(first);
}

/* False if the message has to wait. After any other failure the reader finds the socket ended. */
static bool try_send(struct channel *channel, const struct message *message)
{
	if (message_send(channel->socket, message) == 0)
		return true;
	if (errno == EAGAIN)
		return false;
	shutdown(channel->socket, SHUT_RDWR);
	return true;
}

static void on_writable(int socket, short what, void *argument)
{
	struct channel *channel = argument;

	while (!STAILQ_EMPTY(&channel->queue)) {
		if (!try_send(channel, &STAILQ_FIRST(&channel->queue)->message))
			return;
		dequeue(channel);
	}
	event_drop(&channel->writable);
}

struct channel *channel_new(struct event_base *loop, int socket,
			    const struct channel_handlers *handlers, void *owner)
{
	struct channel *channel = xcalloc(1, sizeof(*channel));

	fd_set_nonblocking(socket);
	channel->socket = socket;
	channel->handlers = handlers;
	channel->owner = owner;
	channel->readable = event_watch(loop, socket, EV_READ, on_readable, channel);
	STAILQ_INIT(&channel->queue);
	return channel;
}

void channel_send(struct channel *channel, struct message *message)
{
	if (channel->queue_length == CHANNEL_QUEUE_MAX) {
		shutdown(channel->socket, SHUT_RDWR);
	} else if (channel->queue_length > 0 || !try_send(channel, message)) {
		struct queued *queued = xcalloc(1, sizeof(*queued));

		queued->message = *message;
		*message = (struct message){ 0 };
		STAILQ_INSERT_TAIL(&channel->queue, queued, link);
		channel->queue_length++;
		if (!channel->writable)
			channel->writable =
				event_watch(event_get_base(channel->readable), channel->socket,
					    EV_WRITE, on_writable, channel);
	}
	message_free(message);
}

void channel_free(struct channel *channel)
{
	if (!channel)
		return;
	while (!STAILQ_EMPTY(&channel->queue))
		dequeue(channel);
	event_drop(&channel->readable);
	event_drop(&channel->writable);
	close_fd(&channel->socket);
	free(channel);
}
