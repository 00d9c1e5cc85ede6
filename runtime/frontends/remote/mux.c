#include "runtime/frontends/remote/mux.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"

enum { ACKNOWLEDGED_BYTES = LANE_WINDOW / 2, PIECE_BYTES = 64 * 1024 };
enum { WATCH_IN = LANES, WATCH_OUT, WATCH_OTHER, WATCHED };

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

void line_init(struct line *line, int from, int to)
{
	*line = (struct line){ .in = { from, .progress = &line->progress } };
	sink_init(&line->out, to);
	for (int i = 0; i < LANES; i++)
		line->lanes[i].fd = -1;
}

void line_free(struct line *line)
{
	wire_free(&line->in);
	pump_free(&line->out);
	for (int i = 0; i < LANES; i++) {
		close_fd(&line->lanes[i].fd);
		pump_free(&line->lanes[i].sink);
	}
}

void line_attach(struct line *line, int stream, int fd, bool sends)
{
	line->lanes[stream] = (struct lane){ fd, sends };
	sink_init(&line->lanes[stream].sink, sends ? -1 : fd);
	if (sends && fd < 0)
		line_put(line, FRAME_END, (uint32_t)stream, span_of(""));
}

void line_put(struct line *line, enum frame_type type, uint32_t value, struct span bytes)
{
	struct header header = { type, value, (uint32_t)bytes.length };

	sink_add(&line->out, (struct span){ (const char *)&header, sizeof(header) });
	sink_add(&line->out, bytes);
}

static int broken(struct error *err)
{
	error_set(err, 0, "the connection broke off; try again");
	err->code = EPIPE;
	return -1;
}

static int malformed(struct error *err)
{
	return fail(err, 0,
		    "the other end sent a malformed frame; use one version of Cordon on both");
}

int line_flush(struct line *line, struct error *err)
{
	return sink_flush(&line->out) == 0 ? 0 : broken(err);
}

static int read_more(struct line *line, struct error *err)
{
	ssize_t got = buffer_read(&line->in.buffer, line->in.fd, WIRE_CHUNK_MAX);

	return got > 0 || (got < 0 && errno == EINTR) ? 0 : broken(err);
}

/* Returns 1, or 0 if no whole frame has come yet. */
static int take_frame(struct line *line, struct frame *frame, struct error *err)
{
	struct span rest = buffer_span(&line->in.buffer), start;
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
	buffer_consume(&line->in.buffer, sizeof(header) + header.length);
	return frame->type == FRAME_ERROR ? fail(err, 0, "%.*s", SPAN_ARGS(frame->bytes)) : 1;
}

int line_receive(struct line *line, struct frame *frame, struct error *err)
{
	int taken;

	while ((taken = take_frame(line, frame, err)) == 0)
		if (read_more(line, err) < 0)
			return -1;
	return taken < 0 ? -1 : 0;
}

static void acknowledge(struct line *line, uint32_t stream, size_t count)
{
	size_t *owed = &line->lanes[stream].unacknowledged;

	for (*owed += count; *owed >= ACKNOWLEDGED_BYTES; *owed -= ACKNOWLEDGED_BYTES)
		line_put(line, FRAME_TAKEN, stream, span_of(""));
}

/* A filter changes the count of bytes, so what goes to a terminal is written at once. */
static void accept_data(struct line *line, uint32_t stream, struct span bytes)
{
	struct lane *lane = &line->lanes[stream];

	if (!lane->sink.filter)
		sink_add(&lane->sink, bytes);
	else if (escapes_write(lane->sink.filter, lane->fd, bytes) == 0)
		acknowledge(line, stream, bytes.length);
	else
		line_put(line, FRAME_UNWANTED, stream, span_of(""));
}

static int obey(struct line *line, const struct frame *frame, struct error *err)
{
	bool is_for_sender = frame->type == FRAME_TAKEN || frame->type == FRAME_UNWANTED;

	if (frame->value >= LANES || line->lanes[frame->value].sends != is_for_sender)
		return malformed(err);

	struct lane *lane = &line->lanes[frame->value];
	if (frame->type == FRAME_TAKEN)
		lane->unacknowledged -= smaller(lane->unacknowledged, ACKNOWLEDGED_BYTES);
	if (frame->type == FRAME_DATA)
		accept_data(line, frame->value, frame->bytes);
	lane->ended |= frame->type == FRAME_END;
	if (frame->type == FRAME_UNWANTED || (lane->ended && !lane->sink.awaits_room))
		close_fd(&lane->fd);
	lane->sink.done |= lane->fd < 0;
	return buffer_length(&lane->sink.pending) > LANE_WINDOW + LANE_LAST_MAX ? malformed(err) :
										  0;
}

static size_t send_some(struct line *line, uint32_t stream, size_t most)
{
	struct lane *lane = &line->lanes[stream];
	char piece[PIECE_BYTES];
	ssize_t got = read(lane->fd, piece, smaller(most, sizeof(piece)));

	if (got > 0) {
		line_put(line, FRAME_DATA, stream, (struct span){ piece, (size_t)got });
		lane->unacknowledged += (size_t)got;
		return (size_t)got;
	}
	if (got == 0 || (errno != EAGAIN && errno != EINTR)) { /* a terminal ends with EIO */
		line_put(line, FRAME_END, stream, span_of(""));
		close_fd(&lane->fd);
	}
	return 0;
}

static void deliver_some(struct line *line, uint32_t stream)
{
	struct lane *lane = &line->lanes[stream];
	size_t before = buffer_length(&lane->sink.pending);

	if (before > 0)
		pump_step(&lane->sink);
	else
		lane->sink.done = true;
	acknowledge(line, stream, before - buffer_length(&lane->sink.pending));
	if (lane->sink.done)
		line_put(line, FRAME_UNWANTED, stream, span_of(""));
	lane->sink.done |= lane->ended && !lane->sink.awaits_room;
	if (lane->sink.done)
		close_fd(&lane->fd);
}

static struct pollfd interest_of(const struct line *line, const struct lane *lane)
{
	bool has_room = lane->unacknowledged < LANE_WINDOW &&
			buffer_length(&line->out.pending) < WIRE_CHUNK_MAX;

	if (lane->sends)
		return (struct pollfd){ .fd = has_room ? lane->fd : -1, .events = POLLIN };
	/* With nothing to write, it still learns that the reader has left: "logs -f | head". */
	return (struct pollfd){ .fd = lane->fd, .events = lane->sink.awaits_room ? POLLOUT : 0 };
}

int line_carry(struct line *line, int other, struct frame *frame, struct error *err)
{
	for (;;) {
		int taken = take_frame(line, frame, err);

		if (taken < 0 || (taken > 0 && frame->type > FRAME_UNWANTED))
			return taken;
		if (taken > 0 && obey(line, frame, err) < 0)
			return -1;
		if (taken > 0)
			continue;

		struct pollfd watched[WATCHED] = {
			[WATCH_IN] = { .fd = line->in.fd, .events = POLLIN },
			[WATCH_OUT] = pump_interest(&line->out),
			[WATCH_OTHER] = { .fd = other, .events = POLLIN },
		};
		for (int i = 0; i < LANES; i++)
			watched[i] = interest_of(line, &line->lanes[i]);
		if (poll(watched, WATCHED, -1) < 0)
			continue;
		if (watched[WATCH_OTHER].revents)
			return 0;
		for (uint32_t i = 0; i < LANES; i++) {
			if (watched[i].revents && line->lanes[i].sends)
				send_some(line, i, LANE_WINDOW - line->lanes[i].unacknowledged);
			else if (watched[i].revents)
				deliver_some(line, i);
		}
		if (watched[WATCH_OUT].revents)
			pump_step(&line->out);
		if (watched[WATCH_IN].revents && read_more(line, err) < 0)
			return -1;
	}
}

void line_send_rest(struct line *line)
{
	for (uint32_t i = 0; i < LANES; i++) {
		const struct lane *lane = &line->lanes[i];

		for (size_t left = LANE_LAST_MAX, sent = 1;
		     lane->sends && lane->fd >= 0 && left > 0 && sent > 0; left -= sent)
			sent = send_some(line, i, left);
	}
}

int line_deliver_rest(struct line *line)
{
	int lost = 0;

	for (int i = 0; i < LANES; i++) {
		int failure = sink_flush(&line->lanes[i].sink);

		if (failure != 0 && failure != EPIPE && failure != ECONNRESET)
			lost = failure;
	}
	return lost;
}
