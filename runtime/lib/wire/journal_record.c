#include "runtime/lib/wire/journal_record.h"

#include <inttypes.h>

#include "runtime/lib/base/text.h"

struct journal_record journal_record_from(json_t *object)
{
	struct journal_record record = {
		.time = json_text(object, "time"),
		.kind = json_text(object, "kind"),
		.event = json_text(object, "event"),
		.detail = json_text(object, "detail"),
		.decision = json_text(object, "decision"),
		.host = json_text(object, "host"),
		.protocol = json_text(object, "protocol"),
		.method = json_text(object, "method"),
		.path = json_text(object, "path"),
		.binary = json_text(object, "binary"),
		.rule = json_text(object, "rule"),
		.fix = json_text(object, "fix"),
		.port = (uint16_t)json_number(object, "port"),
		.address = json_text(object, "address"),
		.outcome = json_text(object, "outcome"),
		.status = (uint16_t)json_number(object, "status"),
		.ports = json_text(object, "ports"),
		.hosts = json_text(object, "hosts"),
		.count = json_number(object, "count"),
		.query = json_text(object, "query"),
		.body = json_text(object, "request_body"),
		.is_audited = json_object_get(object, "audit"),
		.has_ended = json_object_get(object, "exit_code"),
		.exit_code = json_number(object, "exit_code"),
		.duration_ms = json_number(object, "duration_ms"),
		.id = json_text(object, "id"),
		.sandbox = json_text(object, "sandbox"),
		.object = json_incref(object),
	};

	record.is_denial = record.is_audited || strcmp(record.decision, "deny") == 0;
	record.is_traffic = *record.decision || strcmp(record.kind, "closed") == 0;
	record.is_loss =
		strcmp(record.kind, "lost") == 0 || json_object_get(object, "may_hold_denials");
	json_to_strings(json_object_get(object, "argv"), &record.argv);
	return record;
}

void journal_record_free(struct journal_record *record)
{
	strings_free(&record->argv);
	json_decref(take_pointer(&record->object));
}

static void add_word(struct buffer *line, const char *before, const char *text, const char *after)
{
	if (*text)
		buffer_printf(line, "%s%s%s", before, text, after);
}

static void add_ranges(struct buffer *line, const char *before, const char *ranges)
{
	enum { SHOWN_MAX = 60 };
	size_t length = smaller(strlen(ranges), SHOWN_MAX);

	length += strcspn(ranges + length, ",");
	if (length > 0)
		buffer_printf(line, "%s%.*s%s", before, (int)length, ranges,
			      ranges[length] ? ",..." : "");
}

char *journal_record_words(const struct journal_record *record)
{
	auto_buffer struct buffer line = { 0 };
	bool is_ipv6 = strchr(record->host, ':');

	add_word(&line, " ", record->is_audited ? "audit" : record->decision, "");
	if (record->has_ended)
		buffer_printf(&line, " exit %u", (unsigned)record->exit_code);
	else
		add_word(&line, " ", record->event, "");
	add_word(&line, " ", record->method, "");
	add_word(&line, " ", record->protocol, "");
	add_word(&line, is_ipv6 ? " [" : " ", record->host, is_ipv6 ? "]" : "");
	add_ranges(&line, " ", record->hosts);
	add_ranges(&line, ":", record->ports);
	if (record->port != 0)
		buffer_printf(&line, ":%u", record->port);
	buffer_add_text(&line, record->path);
	if (record->status != 0 && !record->is_denial)
		buffer_printf(&line, " %u", record->status);
	add_word(&line, " ", record->outcome, "");
	if (record->count != 0)
		buffer_printf(&line,
			      record->is_loss ? " %" PRIu64 " record%s" :
						" (%" PRIu64 " attempt%s)",
			      record->count, record->count == 1 ? "" : "s");
	if (record->argv.count > 0 && strcmp(record->kind, "copy") == 0) {
		add_word(&line, ": ", record->argv.items[0], "");
	} else if (record->argv.count > 0) {
		buffer_add_text(&line, ": ");
		text_quote_all(&line, &record->argv);
	}
	add_word(&line, " by ", record->binary, "");
	add_word(&line, ": ", record->detail, "");
	add_word(&line, ", by ", json_text(record->object, "by"), "");
	add_word(&line, " (", record->rule, ")");
	return span_dup(span_after(buffer_span(&line), 1));
}

void journal_records_add(struct journal_records *list, struct journal_record record, size_t kept)
{
	/* Half of them go at once, so that a record is moved only once. */
	if (list->count / 2 >= kept && kept > 0) {
		for (size_t i = 0; i < kept; i++)
			journal_record_free(&list->items[i]);
		list->count -= kept;
		memmove(list->items, list->items + kept, list->count * sizeof(record));
	}
	list->items = xreallocarray(list->items, list->count + 1, sizeof(record));
	list->items[list->count++] = record;
}

void journal_records_read(struct journal_records *list, const json_t *array)
{
	for (size_t i = 0; i < json_array_size(array); i++)
		journal_records_add(list, journal_record_from(json_array_get(array, i)), SIZE_MAX);
}

json_t *journal_records_json(const struct journal_records *list)
{
	json_t *array = must(json_array());

	for (size_t i = 0; i < list->count; i++)
		json_array_append(array, list->items[i].object);
	return array;
}

void journal_records_free(struct journal_records *list)
{
	while (list->count > 0)
		journal_record_free(&list->items[--list->count]);
	free(take_pointer(&list->items));
}
