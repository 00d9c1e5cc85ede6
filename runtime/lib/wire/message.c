#include "runtime/lib/wire/message.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"

/* The version and the type keep their places in every version. */
struct header {
	uint16_t version, type;
	uint32_t id;
	uint8_t fd_names[MESSAGE_FDS_MAX + 1]; /* in the order in which they are attached */
	uint8_t unused[3];
};

union control {
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(int) * (MESSAGE_FDS_MAX + 1))];
};

void message_free(struct message *message)
{
	for (size_t i = 0; i < message->fd_count; i++)
		close_fd(&message->fds[i]);
	buffer_free(&message->body);
	*message = (struct message){ 0 };
}

void message_put_number(struct message *message, uint64_t number)
{
	buffer_add(&message->body, &number, sizeof(number));
}

void message_put_span(struct message *message, struct span span)
{
	message_put_number(message, span.length);
	buffer_add_span(&message->body, span);
}

void message_put_text(struct message *message, const char *text)
{
	if (!text)
		text = "";
	message_put_span(message, (struct span){ text, strlen(text) + 1 });
}

void message_put_list(struct message *message, char *const *items)
{
	size_t count = 0;

	while (items && items[count])
		count++;
	message_put_number(message, count);
	for (size_t i = 0; i < count; i++)
		message_put_text(message, items[i]);
}

void message_put_fd(struct message *message, enum fd_name name, int fd)
{
	assert(message->fd_count < MESSAGE_FDS_MAX + (name == FD_BODY ? 1U : 0U));
	message->fd_names[message->fd_count] = (uint8_t)name;
	message->fds[message->fd_count++] = fd;
}

void message_copy_fd(struct message *message, enum fd_name name, int fd)
{
	message_put_fd(message, name, fcntl(fd, F_DUPFD_CLOEXEC, 0));
}

void message_put_error(struct message *message, const struct error *err)
{
	message_put_number(message, (uint64_t)err->code);
	message_put_text(message, err->text);
	message_put_number(message, (uint64_t)-err->kind);
	message_put_number(message, err->remedy_at);
}

static struct span get_bytes(struct message *message, size_t count)
{
	struct span rest = span_after(buffer_span(&message->body), message->body_read), bytes;

	if (message->malformed || !span_take(&rest, count, &bytes)) {
		message->malformed = true;
		return span_of("");
	}
	message->body_read += count;
	return bytes;
}

uint64_t message_get_number(struct message *message, uint64_t most)
{
	uint64_t number = 0;
	struct span bytes = get_bytes(message, sizeof(number));

	memcpy(&number, bytes.data, bytes.length);
	if (number <= most)
		return number;
	message->malformed = true;
	return 0;
}

struct span message_get_span(struct message *message)
{
	return get_bytes(message, message_get_number(message, MESSAGE_BODY_MAX));
}

const char *message_get_text(struct message *message)
{
	struct span text = message_get_span(message);

	if (text.length > 0 && strnlen(text.data, text.length) == text.length - 1)
		return text.data;
	message->malformed = true;
	return "";
}

void message_get_list(struct message *message, struct strings *list)
{
	uint64_t count = message_get_number(message, MESSAGE_BODY_MAX);

	while (count-- > 0 && !message->malformed)
		strings_add(list, message_get_text(message));
}

int message_take_optional_fd(struct message *message, enum fd_name name)
{
	const uint8_t *named = memchr(message->fd_names, (int)name, message->fd_count);

	message->malformed |= !named && message->lost_fds;
	return named ? take_fd(&message->fds[named - message->fd_names]) : -1;
}

int message_take_fd(struct message *message, enum fd_name name)
{
	int fd = message_take_optional_fd(message, name);

	message->malformed |= fd < 0;
	return fd;
}

void message_get_error(struct message *message, struct error *err)
{
	int code = (int)message_get_number(message, 4095);

	error_set(err, ERR_INTERNAL, "%s", message_get_text(message));
	err->code = code;
	err->kind = (enum error_kind) - (int)message_get_number(message, -ERR_LAST);
	err->remedy_at = message_get_number(message, strlen(err->text));
}

int message_socket_pair(int *ret_ours, int *ret_theirs, struct error *err)
{
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
		return fail(err, errno, "cannot make a pair of sockets");
	*ret_ours = pair[0];
	*ret_theirs = pair[1];
	return 0;
}

static int spill(struct span body)
{
	if (body.length > MESSAGE_BODY_MAX) {
		errno = E2BIG;
		return -1;
	}

	return fd_seal(body);
}

int message_send(int socket, const struct message *message)
{
	struct message sent = *message; /* it borrows all that it holds */
	struct span body = buffer_span(&message->body);
	struct header header = { MESSAGE_VERSION, message->type, message->id };
	struct iovec parts[] = { { &header, sizeof(header) }, { (void *)body.data, body.length } };
	struct msghdr packet = { .msg_iov = parts, .msg_iovlen = COUNT(parts) };
	union control control = { 0 };
	auto_fd int spilled = -1;

	if (body.length > MESSAGE_INLINE_MAX) {
		if ((spilled = spill(body)) < 0)
			return -1;
		message_put_fd(&sent, FD_BODY, spilled);
		packet.msg_iovlen = 1;
	}
	for (size_t i = 0; i < sent.fd_count; i++) {
		header.fd_names[i] = sent.fd_names[i];
		if (sent.fds[i] < 0) { /* it could not be duplicated */
			errno = EMFILE;
			return -1;
		}
	}
	if (sent.fd_count > 0) {
		size_t size = sent.fd_count * sizeof(int);

		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		control.header.cmsg_len = CMSG_LEN(size);
		memcpy(control.space + CMSG_LEN(0), sent.fds, size);
		packet.msg_control = &control;
		packet.msg_controllen = CMSG_SPACE(size);
	}
	return TEMP_FAILURE_RETRY(sendmsg(socket, &packet, MSG_NOSIGNAL)) < 0 ? -1 : 0;
}

int message_send_error(int socket, const struct error *err)
{
	auto_message struct message failure = { .type = MSG_ERROR };

	message_put_error(&failure, err);
	return message_send(socket, &failure);
}

/* Moves the packet's descriptors into the message, but for FD_BODY, which it returns, or else -1.
 */
static int adopt_fds(struct msghdr *packet, const struct header *header, struct message *message)
{
	const struct cmsghdr *control = CMSG_FIRSTHDR(packet);
	bool has_fds =
		control && control->cmsg_level == SOL_SOCKET && control->cmsg_type == SCM_RIGHTS;
	size_t count = has_fds ? (control->cmsg_len - CMSG_LEN(0)) / sizeof(int) : 0;
	int spilled = -1;

	for (size_t i = 0; i < count; i++) {
		enum fd_name name = i < COUNT(header->fd_names) ? header->fd_names[i] : FD_NONE;
		int fd;

		memcpy(&fd, CMSG_DATA(control) + i * sizeof(fd), sizeof(fd));
		if (name == FD_BODY && spilled < 0)
			spilled = fd;
		else if (name > FD_BODY && message->fd_count < MESSAGE_FDS_MAX)
			message_put_fd(message, name, fd);
		else
			close(fd);
	}
	message->lost_fds = packet->msg_flags & MSG_CTRUNC;
	return spilled;
}

int message_receive(int socket, struct message *message)
{
	static char
		landing[MESSAGE_INLINE_MAX]; /* only the pages that a message fills cost memory */
	struct header header = { 0 };
	union control control;
	struct iovec parts[] = { { &header, sizeof(header) }, { landing, sizeof(landing) } };
	struct msghdr packet = { .msg_iov = parts,
				 .msg_iovlen = COUNT(parts),
				 .msg_control = &control,
				 .msg_controllen = sizeof(control) };
	auto_fd int spilled = -1;

	message_free(message);

	ssize_t got = TEMP_FAILURE_RETRY(recvmsg(socket, &packet, MSG_CMSG_CLOEXEC));
	if (got <= 0)
		return (int)got;
	spilled = adopt_fds(&packet, &header, message);
	message->type = header.type;
	message->id = header.id;
	if (header.version != MESSAGE_VERSION) {
		errno = EPROTONOSUPPORT;
		return -1;
	}
	if ((size_t)got < sizeof(header) || (packet.msg_flags & MSG_TRUNC)) {
		errno = EBADMSG;
		return -1;
	}
	/* Descriptors lost to a full table cost this message, not the conversation. */
	if (memchr(header.fd_names, FD_BODY, sizeof(header.fd_names)))
		message->malformed = fd_read_sealed(spilled, MESSAGE_BODY_MAX, &message->body) < 0;
	else
		buffer_add(&message->body, landing, (size_t)got - sizeof(header));
	return 1;
}
