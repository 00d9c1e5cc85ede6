/*
 * The one byte stream between two machines, and a command's three streams carried over it. Both
 * ends run this code, and neither trusts the other's frames. In order, it carries:
 *
 *   far to near   GREETING
 *   near to far   FRAME_REQUEST, and then the transfers that the command reads (see transfer.h)
 *   both ways     frames, while the command runs
 *   far to near   FRAME_EXIT, then FRAME_TRANSFER before each transfer that it wrote, then
 * FRAME_DONE
 *
 * A sender keeps no more than MUX_WINDOW of a stream unacknowledged. So the connection is always
 * read, and a stream that nobody reads holds up neither the others nor a signal.
 */
#pragma once

#include "runtime/lib/files/pump.h"
#include "runtime/lib/files/tree_stream.h"

/* Any change to the frames, the request or the wire raises the number. */
#define GREETING_START "\ncordon gateway "
#define GREETING GREETING_START "1\n"

enum {
	MUX_STREAMS = 3,
	MUX_WINDOW = 2 << 20,
	MUX_LAST_MAX = 2 << 20, /* what an ended command left in its pipe needs no window */
	FRAME_BYTES_MAX = 16 << 20,
};

/* The first four belong to the streams, and their `value` is the stream. */
enum frame_type {
	FRAME_DATA = 1, /* bytes */
	FRAME_END,      /* the stream has ended */
	FRAME_TAKEN,    /* half a window of it has been passed on */
	FRAME_UNWANTED, /* its reader has left */
	FRAME_REQUEST,  /* see request.h */
	FRAME_SIGNAL,   /* value: the signal */
	FRAME_RESIZE,   /* value: rows << 16 | columns */
	FRAME_EXIT,     /* value: the exit code */
	FRAME_TRANSFER, /* value: which of the request's */
	FRAME_DONE,
	FRAME_ERROR, /* text, at any time; nothing follows */
};

struct frame {
	uint32_t type, value;
	struct span bytes; /* until the next frame is read */
};

struct mux_stream {
	int fd; /* owned; -1 once it is closed */
	bool sends, ended;
	size_t unacknowledged;
	struct pump sink; /* unless it sends */
};

struct mux {
	struct wire in; /* which trees are read from too */
	struct progress progress;
	struct pump out;
	struct mux_stream streams[MUX_STREAMS];
};

/* Both descriptors are borrowed. */
void mux_init(struct mux *mux, int from, int to);
void mux_free(struct mux *mux);
#define auto_mux cleanup_with(mux_free)

/* Takes `fd`, which may be -1. A stream that this end `sends` is read from it. */
void mux_attach(struct mux *mux, int stream, int fd, bool sends);

void mux_put(struct mux *mux, enum frame_type type, uint32_t value, struct span bytes);

/* Both wait. They fail with the code EPIPE if the other end has gone. */
int mux_flush(struct mux *mux, struct error *err);
int mux_receive(struct mux *mux, struct frame *frame, struct error *err);

/* Carries the streams until a frame comes that is not theirs (1), or `other` is readable (0). */
int mux_carry(struct mux *mux, int other, struct frame *frame, struct error *err);

/* Queues what the streams that this end sends hold now, without waiting for more. */
void mux_send_rest(struct mux *mux);

/* Writes out what has been received. Returns the errno value of a write that lost some, or 0. */
int mux_deliver_rest(struct mux *mux);
