#include "runtime/confined/egress/exchange_notes.h"

#include "policy/explain.h"

struct note exchange_note(const struct exchange *exchange, enum note_verdict verdict,
			  const char *detail, const char *fix)
{
	struct note note = { NOTE_HTTP, verdict, .command = exchange->connection->command,
			     .fields = { [NOTE_METHOD] = exchange->request.method.data,
					 [NOTE_PATH] = exchange->judged.target.path,
					 [NOTE_PROTOCOL] =
						 exchange->judged.is_websocket ? "websocket" : NULL,
					 [NOTE_ADDRESS] = exchange->dialled.text,
					 [NOTE_RULE] = exchange->ruling.origin,
					 [NOTE_DETAIL] = detail,
					 [NOTE_FIX] = fix } };

	note_address(&note, &exchange->connection->to);
	return note;
}

static void send_note(struct exchange *exchange, struct note *note, bool is_over)
{
	struct egress *egress = exchange->connection->egress;
	const struct flow *response = &exchange->response;
	unsigned capture = egress->policy->audit.capture.value;

	if (is_over && exchange->sent_at) {
		note->has_sizes = true;
		note->bytes_out = exchange->bytes[SIDE_CLIENT];
		note->bytes_in = exchange->bytes[SIDE_SERVER];
	}
	if (exchange->state == EXCHANGE_SENT && response->has_head) {
		note->status = (uint16_t)response->status;
		if (capture != CAPTURE_NOTHING)
			transcript_take_response(&exchange->transcript, response);
	}
	if (capture != CAPTURE_NOTHING)
		transcript_lend(&exchange->transcript, note);
	if (capture != CAPTURE_BODIES)
		note->parts[NOTE_REQUEST_BODY] = span_of("");
	exchange->noted = is_over ? NOTED_OVER : NOTED_UNDER_WAY;
	egress_note(egress, note);
}

void exchange_note_denied(struct exchange *exchange, unsigned status, const char *detail,
			  const char *fix)
{
	struct note note = exchange_note(exchange, NOTE_DENIED, detail, fix);

	note.status = (uint16_t)status;
	send_note(exchange, &note, true);
}

static void note_allowed(struct exchange *exchange, const char *trouble, bool is_over)
{
	bool audited = exchange->ruling.reason != REASON_ALLOWED && !exchange->approved;
	auto_free char *detail =
		audited ? explain_ruling(&exchange->ruling, &exchange->judged) : NULL;

	if (exchange->trouble) /* which its remedy is for */
		trouble = exchange->trouble;
	if (!trouble && exchange->approved)
		trouble = "approved";

	struct note note =
		exchange_note(exchange, audited ? NOTE_AUDITED : NOTE_ALLOWED,
			      detail ? detail : trouble, detail ? NULL : exchange->remedy);
	send_note(exchange, &note, is_over);
}

void exchange_note_under_way(struct exchange *exchange)
{
	if (exchange->noted == NOTED_NOTHING && exchange->sent_at)
		note_allowed(exchange, NULL, false);
}

void exchange_note_over(struct exchange *exchange, const char *trouble)
{
	struct note closed = exchange_note(exchange, NOTE_ALLOWED, trouble, NULL);

	closed.kind = NOTE_CLOSED;
	closed.fields[NOTE_RULE] = NULL;
	if (exchange->noted == NOTED_UNDER_WAY)
		send_note(exchange, &closed, true);
	else if (exchange->noted == NOTED_NOTHING && exchange_is_passed(exchange))
		note_allowed(exchange, trouble, true);
}
