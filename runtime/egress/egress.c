#include "runtime/egress/egress.h"

#include <unistd.h>

#include "runtime/base/protocol.h"

enum { NOTES_BYTES_MAX = 32 * 1024 };

void egress_report(const struct egress *egress, const struct message *message)
{
	if (message_send(egress->reports, message) < 0)
		_exit(1);
}

static void send_notes(int fd, short what, void *argument)
{
	struct egress *egress = argument;

	if (buffer_length(&egress->notes.body) == 0)
		return;
	egress->notes.type = MSG_NOTE;
	egress_report(egress, &egress->notes);
	buffer_truncate(&egress->notes.body, 0);
}

void egress_note(struct egress *egress, uint32_t command, const struct note *note)
{
	if (!egress->notes_due)
		egress->notes_due = must(event_new(egress->loop, -1, 0, send_notes, egress));
	message_put_number(&egress->notes, command);
	note_put(&egress->notes, note);
	if (note->verdict == NOTE_DENIED || buffer_length(&egress->notes.body) > NOTES_BYTES_MAX)
		send_notes(-1, 0, egress);
	else
		event_active(egress->notes_due, 0, 0);
}

bool egress_stand_in(struct egress *egress, const struct host *name, struct address *address)
{
	auto_message struct message message = { .type = MSG_NAME };

	message_put_span(&message, span_of(name->text));
	egress_report(egress, &message);
	if (message_receive(egress->reports, &message) <= 0)
		_exit(1);
	*address = address_from_v4((uint32_t)message_get_number(&message, UINT32_MAX));
	return !message.malformed;
}
