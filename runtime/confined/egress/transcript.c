#include "runtime/confined/egress/transcript.h"

static void add_bounded(struct buffer *part, struct span piece, size_t most)
{
	buffer_add_span(part, span_first(piece, most - smaller(most, buffer_length(part))));
}

static void take_headers(struct buffer *part, const struct headers *headers)
{
	buffer_truncate(part, 0);
	for (size_t i = 0; i < headers->count; i++)
		buffer_printf(part, "%.*s: %.*s\n", SPAN_ARGS(headers->items[i].name),
			      SPAN_ARGS(headers->items[i].value));
	buffer_truncate(part, smaller(buffer_length(part), NOTE_PART_MAX));
}

void transcript_take_request(struct transcript *transcript, const struct flow *request,
			     bool headers)
{
	struct span path, query;

	buffer_truncate(&transcript->parts[NOTE_QUERY], 0);
	if (span_split(request->target, '?', &path, &query))
		add_bounded(&transcript->parts[NOTE_QUERY], query, NOTE_PART_MAX);
	if (headers)
		take_headers(&transcript->parts[NOTE_REQUEST_HEADERS], &request->headers);
}

void transcript_take_response(struct transcript *transcript, const struct flow *response)
{
	take_headers(&transcript->parts[NOTE_RESPONSE_HEADERS], &response->headers);
}

void transcript_take_body(struct transcript *transcript, enum note_part which, struct span piece)
{
	if (transcript->body_max > 0)
		add_bounded(&transcript->parts[which], piece, transcript->body_max);
}

void transcript_lend(const struct transcript *transcript, struct note *note)
{
	for (int i = 0; i < NOTE_PARTS; i++)
		note->parts[i] = buffer_span(&transcript->parts[i]);
}

void transcript_free(struct transcript *transcript)
{
	for (int i = 0; i < NOTE_PARTS; i++)
		buffer_free(&transcript->parts[i]);
}
