#include "runtime/store/note.h"

#include "runtime/store/journal.h"

static const char *const kinds[] = {
	[NOTE_DNS] = "dns",
	[NOTE_CONNECT] = "connect",
	[NOTE_HTTP] = "http",
};

static const char *const field_names[NOTE_FIELDS] = {
	[NOTE_HOST] = "host",     [NOTE_METHOD] = "method",     [NOTE_PATH] = "path",
	[NOTE_BINARY] = "binary", [NOTE_RULE] = "rule",         [NOTE_DETAIL] = "detail",
	[NOTE_FIX] = "fix",       [NOTE_PROTOCOL] = "protocol",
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
}

void note_get(struct message *message, struct note *note)
{
	note->kind = (enum note_kind)message_get_number(message, COUNT(kinds) - 1);
	note->verdict = (enum note_verdict)message_get_number(message, NOTE_AUDITED);
	note->port = (uint16_t)message_get_number(message, UINT16_MAX);
	for (int i = 0; i < NOTE_FIELDS; i++)
		note->fields[i] = message_get_text(message);
}

json_t *note_record(const struct note *note)
{
	json_t *record = journal_record(kinds[note->kind], NULL);

	json_put_text(record, "decision", note->verdict == NOTE_DENIED ? "deny" : "allow");
	if (note->verdict == NOTE_AUDITED)
		json_object_set_new(record, "audit", json_true());
	for (int i = 0; i < NOTE_FIELDS; i++) {
		if (note->fields[i] && *note->fields[i])
			json_object_set_new(record, field_names[i],
					    json_from_span(span_first(span_of(note->fields[i]),
								      JOURNAL_TEXT_MAX)));
		if (i == NOTE_HOST && note->port != 0)
			json_put_number(record, "port", note->port);
	}
	return record;
}
