#include "runtime/confined/egress/egress.h"

#include <unistd.h>

#include "runtime/lib/base/clock.h"
#include "runtime/lib/wire/protocol.h"

enum { NOTES_BYTES_MAX = 32 * 1024, WINDOW_MS = 10, FLOOD_NOTES = 16 };

void egress_report(const struct egress *egress, const struct message *message)
{
	if (message_send(egress->reports, message) < 0)
		_exit(1);
}

void egress_send_notes(struct egress *egress)
{
	if (buffer_length(&egress->notes.body) == 0)
		return;
	egress->notes.type = MSG_NOTE;
	egress_report(egress, &egress->notes);
	buffer_truncate(&egress->notes.body, 0);
}

static void on_notes_due(int fd, short what, void *egress)
{
	egress_send_notes(egress);
}

void egress_note(struct egress *egress, const struct note *note)
{
	bool is_first = buffer_length(&egress->notes.body) == 0;
	uint64_t now = clock_milliseconds();

	if (now >= egress->window_end) {
		egress->window_end = now + WINDOW_MS;
		egress->notes_in_window =
			egress->notes_in_window > 2 * FLOOD_NOTES ? FLOOD_NOTES : 0;
	}
	egress->notes_in_window++;
	note_put(&egress->notes, note);
	if (note->verdict == NOTE_DENIED || note->fields[NOTE_FIX] ||
	    egress->notes_in_window <= FLOOD_NOTES ||
	    buffer_length(&egress->notes.body) > NOTES_BYTES_MAX)
		egress_send_notes(egress);
	else if (is_first)
		event_after(egress->loop, &egress->notes_due, WINDOW_MS, on_notes_due, egress);
}
