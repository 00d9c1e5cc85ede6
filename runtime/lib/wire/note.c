#include "runtime/lib/wire/note.h"

#include <inttypes.h>

#include "runtime/lib/base/clock.h"

static const char *const kinds[] = {
	[NOTE_DNS] = "dns",
	[NOTE_CONNECT] = "connect",
	[NOTE_HTTP] = "http",
	[NOTE_CLOSED] = "closed",
};

static const char *const field_names[NOTE_FIELDS] = {
	[NOTE_HOST] = "host",       [NOTE_METHOD] = "method",     [NOTE_PATH] = "path",
	[NOTE_BINARY] = "binary",   [NOTE_RULE] = "rule",         [NOTE_DETAIL] = "detail",
	[NOTE_FIX] = "fix",         [NOTE_PROTOCOL] = "protocol", [NOTE_ADDRESS] = "address",
	[NOTE_OUTCOME] = "outcome",
};

void note_address(struct note *note, const struct destination *to)
{
	note->port = to->port;
	note->fields[NOTE_HOST] = to->host.text;
	note->fields[NOTE_BINARY] = to->programs.count > 0 ? to->programs.items[0] : NULL;
}

void note_put(struct message *message, const struct note *note)
{
	message_put_number(message, note->kind);
	message_put_number(message, note->verdict);
	message_put_number(message, note->port);
	for (int i = 0; i < NOTE_FIELDS; i++)
		message_put_text(message, note->fields[i]);
	message_put_number(message, note->command);
	message_put_number(message, note->status);
	message_put_number(message, note->has_sizes);
	message_put_number(message, note->bytes_in);
	message_put_number(message, note->bytes_out);
	for (int i = 0; i < NOTE_PARTS; i++)
		message_put_span(message, note->parts[i]);
}

void note_get(struct message *message, struct note *note)
{
	note->kind = (enum note_kind)message_get_number(message, COUNT(kinds) - 1);
	note->verdict = (enum note_verdict)message_get_number(message, NOTE_AUDITED);
	note->port = (uint16_t)message_get_number(message, UINT16_MAX);
	for (int i = 0; i < NOTE_FIELDS; i++)
		note->fields[i] = message_get_text(message);
	note->command = (uint32_t)message_get_number(message, UINT32_MAX);
	note->status = (uint16_t)message_get_number(message, UINT16_MAX);
	note->has_sizes = message_get_number(message, 1);
	note->bytes_in = message_get_number(message, INT64_MAX);
	note->bytes_out = message_get_number(message, INT64_MAX);
	for (int i = 0; i < NOTE_PARTS; i++)
		note->parts[i] = span_first(message_get_span(message), NOTE_PART_MAX);
}

static void write_member(struct buffer *out, const char *name, const char *text)
{
	buffer_add_text(out, ",\"");
	buffer_add_text(out, name);
	buffer_add_text(out, "\":");
	json_write_text(out, span_first(span_of(text), NOTE_TEXT_MAX));
}

static void write_number(struct buffer *out, const char *name, uint64_t number)
{
	buffer_printf(out, ",\"%s\":%" PRIu64, name, number);
}

/* Making an object first would cost the keeper a sixth of what egress spends on a request. */
void note_write(struct buffer *out, const struct note *note)
{
	buffer_add_text(out, "{\"time\":");
	json_write_text(out, span_of(clock_stamp(0).text));
	write_member(out, "kind", kinds[note->kind]);
	if (note->kind != NOTE_CLOSED)
		write_member(out, "decision", note->verdict == NOTE_DENIED ? "deny" : "allow");
	if (note->verdict == NOTE_AUDITED)
		buffer_add_text(out, ",\"audit\":true");
	for (int i = 0; i < NOTE_FIELDS; i++) {
		if (note->fields[i] && *note->fields[i])
			write_member(out, field_names[i], note->fields[i]);
		if (i == NOTE_HOST && note->port != 0)
			write_number(out, "port", note->port);
	}
	if (note->command != 0)
		write_number(out, "command", note->command);
	if (note->status != 0)
		write_number(out, "status", note->status);
	if (note->has_sizes) {
		write_number(out, "bytes_in", note->bytes_in);
		write_number(out, "bytes_out", note->bytes_out);
	}
	buffer_add_text(out, "}\n");
}

json_t *note_record(const struct note *note)
{
	auto_buffer struct buffer line = { 0 };

	note_write(&line, note);
	return must(json_loads(buffer_text(&line), 0, NULL));
}

json_t *note_parts(const struct note *note)
{
	static const char *const names[NOTE_PARTS] = { "query", "request_headers", "request_body",
						       "response_headers", "response_body" };
	json_t *parts = NULL;

	for (int i = 0; i < NOTE_PARTS; i++)
		if (note->parts[i].length > 0)
			json_put_bytes(parts = parts ? parts : must(json_object()), names[i],
				       note->parts[i]);
	return parts;
}
