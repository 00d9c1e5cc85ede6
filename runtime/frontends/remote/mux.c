#include "runtime/frontends/remote/mux.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"

enum { ACKNOWLEDGED_BYTES = MUX_WINDOW / 2, PIECE_BYTES = 64 * 1024 };
enum { WATCH_IN = MUX_STREAMS, WATCH_OUT, WATCH_OTHER, WATCHED };

struct header {
	uint32_t type, value, length;
};

/* Only the writing half of a pump is used here: its `pending` is filled from frames. */
static void sink_init(struct pump *sink, int to)
{
	pump_init(sink, -1, to);
	sink->done = to < 0;
}

static void sink_add(struct pump *sink, struct span bytes)
{
	if (!sink->done)
		buffer_add_span(&sink->pending, bytes);
	sink->awaits_room = buffer_length(&sink->pending) > 0;
}

static int sink_flush(struct pump *sink)
{
	while (!sink->done && sink->awaits_room) {
		struct pollfd room = pump_interest(sink);

		if (poll(&room, 1, -1) > 0)
			pump_step(sink);
	}
	return sink->failure;
}

void mux_init(struct mux *mux, int from, int to)
{
	*mux = (struct mux){ .in = { from, .progress = &mux->progress } };
	sink_init(&mux->out, to);
	for (int i = 0; i < MUX_STREAMS; i++)
		mux->streams[i].fd = -1;
}

void mux_free(struct mux *mux)
{
	wire_free(&mux->in);
	pump_free(&mux->out);
	for (int i = 0; i < MUX_STREAMS; i++) {
		close_fd(&mux->streams[i].fd);
		pump_free(&mux->streams[i].sink);
	}
}

void mux_attach(struct mux *mux, int stream, int fd, bool sends)
{
	mux->streams[stream] = (struct mux_stream){ fd, sends };
	sink_init(&mux->streams[stream].sink, sends ? -1 : fd);
	if (sends && fd < 0)
		mux_put(mux, FRAME_END, (uint32_t)stream, span_of(""));
}

void mux_put(struct mux *mux, enum frame_type type, uint32_t value, struct span bytes)
{
	struct header header = { type, value, (uint32_t)bytes.length };

	sink_add(&mux->out, (struct span){ (const char *)&header, sizeof(header) });
	sink_add(&mux->out, bytes);
}

static int broken(struct error *err)
{
	error_set(err, ERR_UNAVAILABLE, "the connection broke off; try again");
	err->code = EPIPE;
	return -1;
}

static int malformed(struct error *err)
{
	return fail(err, ERR_UNAVAILABLE,
		    "the other end sent a malformed frame; use one version of Cordon on both");
}

int mux_flush(struct mux *mux, struct error *err)
{
	return sink_flush(&mux->out) == 0 ? 0 : broken(err);
}

static int read_more(struct mux *mux, struct error *err)
{
	ssize_t got = buffer_read(&mux->in.buffer, mux->in.fd, WIRE_CHUNK_MAX);

	return got > 0 || (got < 0 && errno == EINTR) ? 0 : broken(err);
}

/* Returns 1, or 0 if no whole frame has come yet. */
static int take_frame(struct mux *mux, struct frame *frame, struct error *err)
{
	struct span rest = buffer_span(&mux->in.buffer), start;
	struct header header;

	if (!span_take(&rest, sizeof(header), &start))
		return 0;
	memcpy(&header, start.data, sizeof(header));
	if (header.type < FRAME_DATA || header.type > FRAME_ERROR ||
	    header.length > FRAME_BYTES_MAX)
		return malformed(err);
	*frame = (struct frame){ header.type, header.value };
	if (!span_take(&rest, header.length, &frame->bytes))
		return 0;
	buffer_consume(&mux->in.buffer, sizeof(header) + header.length);
	return frame->type == FRAME_ERROR ?
		       fail(err, ERR_UNAVAILABLE, "%.*s", SPAN_ARGS(frame->bytes)) :
		       1;
}

int mux_receive(struct mux *mux, struct frame *frame, struct error *err)
{
	int taken;

	while ((taken = take_frame(mux, frame, err)) == 0)
		if (read_more(mux, err) < 0)
			return -1;
	return taken < 0 ? -1 : 0;
}

static void acknowledge(struct mux *mux, uint32_t stream, size_t count)
{
	size_t *owed = &mux->streams[stream].unacknowledged;

	for (*owed += count; *owed >= ACKNOWLEDGED_BYTES; *owed -= ACKNOWLEDGED_BYTES)
		mux_put(mux, FRAME_TAKEN, stream, span_of(""));
}

/* A filter changes the count of bytes, so what goes to a terminal is written at once. */
static void accept_data(struct mux *mux, uint32_t stream, struct span bytes)
{
	struct mux_stream *carried = &mux->streams[stream];

	if (!carried->sink.filter)
		sink_add(&carried->sink, bytes);
	else if (escapes_write(carried->sink.filter, carried->fd, bytes) == 0)
		acknowledge(mux, stream, bytes.length);
	else
		mux_put(mux, FRAME_UNWANTED, stream, span_of(""));
}

static int handle_stream_frame(struct mux *mux, const struct frame *frame, struct error *err)
{
	bool is_for_sender = frame->type == FRAME_TAKEN || frame->type == FRAME_UNWANTED;

	if (frame->value >= MUX_STREAMS || mux->streams[frame->value].sends != is_for_sender)
		return malformed(err);

	struct mux_stream *carried = &mux->streams[frame->value];
	if (frame->type == FRAME_TAKEN)
		carried->unacknowledged -= smaller(carried->unacknowledged, ACKNOWLEDGED_BYTES);
	if (frame->type == FRAME_DATA)
		accept_data(mux, frame->value, frame->bytes);
	carried->ended |= frame->type == FRAME_END;
	if (frame->type == FRAME_UNWANTED || (carried->ended && !carried->sink.awaits_room))
		close_fd(&carried->fd);
	carried->sink.done |= carried->fd < 0;
	return buffer_length(&carried->sink.pending) > MUX_WINDOW + MUX_LAST_MAX ? malformed(err) :
										   0;
}

static size_t send_some(struct mux *mux, uint32_t stream, size_t most)
{
	struct mux_stream *carried = &mux->streams[stream];
	char piece[PIECE_BYTES];
	ssize_t got = read(carried->fd, piece, smaller(most, sizeof(piece)));

	if (got > 0) {
		mux_put(mux, FRAME_DATA, stream, (struct span){ piece, (size_t)got });
		carried->unacknowledged += (size_t)got;
		return (size_t)got;
	}
	if (got == 0 || (errno != EAGAIN && errno != EINTR)) { /* a terminal ends with EIO */
		mux_put(mux, FRAME_END, stream, span_of(""));
		close_fd(&carried->fd);
	}
	return 0;
}

static void deliver_some(struct mux *mux, uint32_t stream)
{
	struct mux_stream *carried = &mux->streams[stream];
	size_t before = buffer_length(&carried->sink.pending);

	if (before > 0)
		pump_step(&carried->sink);
	else
		carried->sink.done = true;
	acknowledge(mux, stream, before - buffer_length(&carried->sink.pending));
	if (carried->sink.done)
		mux_put(mux, FRAME_UNWANTED, stream, span_of(""));
	carried->sink.done |= carried->ended && !carried->sink.awaits_room;
	if (carried->sink.done)
		close_fd(&carried->fd);
}

static struct pollfd interest_of(const struct mux *mux, const struct mux_stream *carried)
{
	bool has_room = carried->unacknowledged < MUX_WINDOW &&
			buffer_length(&mux->out.pending) < WIRE_CHUNK_MAX;

	if (carried->sends)
		return (struct pollfd){ .fd = has_room ? carried->fd : -1, .events = POLLIN };
	/* With nothing to write, it still learns that the reader has left: "logs -f | head". */
	return (struct pollfd){ .fd = carried->fd,
				.events = carried->sink.awaits_room ? POLLOUT : 0 };
}

int mux_carry(struct mux *mux, int other, struct frame *frame, struct error *err)
{
	for (;;) {
		int taken = take_frame(mux, frame, err);

		if (taken < 0 || (taken > 0 && frame->type > FRAME_UNWANTED))
			return taken;
		if (taken > 0 && handle_stream_frame(mux, frame, err) < 0)
			return -1;
		if (taken > 0)
			continue;

		struct pollfd watched[WATCHED] = {
			[WATCH_IN] = { .fd = mux->in.fd, .events = POLLIN },
			[WATCH_OUT] = pump_interest(&mux->out),
			[WATCH_OTHER] = { .fd = other, .events = POLLIN },
		};
		for (int i = 0; i < MUX_STREAMS; i++)
			watched[i] = interest_of(mux, &mux->streams[i]);
		if (poll(watched, WATCHED, -1) < 0)
			continue;
		if (watched[WATCH_OTHER].revents)
			return 0;
		for (uint32_t i = 0; i < MUX_STREAMS; i++) {
			if (watched[i].revents && mux->streams[i].sends)
				send_some(mux, i, MUX_WINDOW - mux->streams[i].unacknowledged);
			else if (watched[i].revents)
				deliver_some(mux, i);
		}
		if (watched[WATCH_OUT].revents)
			pump_step(&mux->out);
		if (watched[WATCH_IN].revents && read_more(mux, err) < 0)
			return -1;
	}
}

void mux_send_rest(struct mux *mux)
{
	for (uint32_t i = 0; i < MUX_STREAMS; i++) {
		const struct mux_stream *carried = &mux->streams[i];

		for (size_t left = MUX_LAST_MAX, sent = 1;
		     carried->sends && carried->fd >= 0 && left > 0 && sent > 0; left -= sent)
			sent = send_some(mux, i, left);
	}
}

int mux_deliver_rest(struct mux *mux)
{
	int lost = 0;

	for (int i = 0; i < MUX_STREAMS; i++) {
		int failure = sink_flush(&mux->streams[i].sink);

		if (failure != 0 && failure != EPIPE && failure != ECONNRESET)
			lost = failure;
	}
	return lost;
}
