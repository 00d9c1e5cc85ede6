#include "runtime/api/timeline.h"

#include <string.h>

#include "runtime/lib/base/text.h"

bool timeline_is_denial(const json_t *record)
{
	return strcmp(json_text(record, "decision"), "deny") == 0 ||
	       json_object_get(record, "audit");
}

static void add_word(struct buffer *line, const char *before, const char *text, const char *after)
{
	if (*text)
		buffer_printf(line, "%s%s%s", before, text, after);
}

/* A copy's only word is its label. */
static void add_command(struct buffer *line, const json_t *record)
{
	bool is_copy = strcmp(json_text(record, "kind"), "copy") == 0;
	auto_strings struct strings argv = { 0 };

	json_to_strings(json_object_get(record, "argv"), &argv);
	if (argv.count == 0)
		return;
	if (is_copy) {
		add_word(line, ": ", argv.items[0], "");
	} else {
		buffer_add_text(line, ": ");
		text_quote_all(line, &argv);
	}
}

char *timeline_words(const json_t *record)
{
	auto_buffer struct buffer line = { 0 };
	const char *host = json_text(record, "host");

	add_word(&line, " ",
		 json_object_get(record, "audit") ? "audit" : json_text(record, "decision"), "");
	if (json_object_get(record, "exit_code"))
		buffer_printf(&line, " exit %u", (unsigned)json_number(record, "exit_code"));
	else
		add_word(&line, " ", json_text(record, "event"), "");
	add_word(&line, " ", json_text(record, "method"), "");
	add_word(&line, " ", json_text(record, "protocol"), "");
	add_word(&line, strchr(host, ':') ? " [" : " ", host, strchr(host, ':') ? "]" : "");
	if (json_object_get(record, "port"))
		buffer_printf(&line, ":%u", (unsigned)json_number(record, "port"));
	add_word(&line, "", json_text(record, "path"), "");
	add_command(&line, record);
	add_word(&line, " by ", json_text(record, "binary"), "");
	add_word(&line, ": ", json_text(record, "detail"), "");
	add_word(&line, " (", json_text(record, "rule"), ")");
	return span_dup(span_after(buffer_span(&line), 1));
}
