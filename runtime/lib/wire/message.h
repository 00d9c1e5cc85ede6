/*
 * Messages between Cordon's processes, over SOCK_SEQPACKET, with descriptors attached. A receiver
 * trusts nothing in one: each getter checks its bounds, and one that fails marks the message
 * malformed and returns an empty value, so a handler reads all its fields and then checks once.
 * protocol.h lists the types and their fields.
 */
#pragma once

#include "runtime/lib/base/buffer.h"
#include "runtime/lib/wire/protocol.h"

enum {
	MESSAGE_VERSION = 6,
	MESSAGE_FDS_MAX = 8,
	MESSAGE_INLINE_MAX = 64 * 1024, /* a longer body travels in a sealed memfd */
	MESSAGE_BODY_MAX = 16 << 20,
};

struct message {
	uint16_t type;
	uint32_t id; /* what the message is about: a command, a connection */
	struct buffer body;
	int fds[MESSAGE_FDS_MAX + 1]; /* the spare is for FD_BODY */
	uint8_t fd_names[MESSAGE_FDS_MAX + 1];
	size_t fd_count;
	size_t body_read;
	bool lost_fds; /* the receiver had no room for some */
	bool malformed;
};

void message_free(struct message *message);
#define auto_message cleanup_with(message_free)

void message_put_number(struct message *message, uint64_t number);
void message_put_span(struct message *message, struct span span);
void message_put_text(struct message *message, const char *text);   /* NULL is sent as "" */
void message_put_list(struct message *message, char *const *items); /* ends in NULL */

void message_put_error(struct message *message, const struct error *err);

/* For names that come in a row, such as those of the three standard streams. */
#define fd_name_after(first, places) ((enum fd_name)((first) + (places)))

/* The first takes `fd`, and the second a duplicate. One that is -1 makes message_send fail. */
void message_put_fd(struct message *message, enum fd_name name, int fd);
void message_copy_fd(struct message *message, enum fd_name name, int fd);

/* Spans and texts point into the message. */
uint64_t message_get_number(struct message *message, uint64_t most);
struct span message_get_span(struct message *message);
const char *message_get_text(struct message *message) never_null;
void message_get_list(struct message *message, struct strings *list);

void message_get_error(struct message *message, struct error *err);

/* The caller then owns it. For the second it is no fault if the sender left it out: that gives -1.
 */
int message_take_fd(struct message *message, enum fd_name name);
int message_take_optional_fd(struct message *message, enum fd_name name);

int message_socket_pair(int *ret_ours, int *ret_theirs, struct error *err);

/* Returns 0, or -1 with errno. Whether it blocks is up to the socket. */
int message_send(int socket, const struct message *message);
int message_send_error(int socket, const struct error *err);

/*
 * Replaces *message. Returns 1, 0 once the peer has gone, or -1 with errno: EPROTONOSUPPORT
 * if the peer speaks another version, in which case the type is still filled in.
 */
int message_receive(int socket, struct message *message);
