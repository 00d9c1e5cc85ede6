#include "cli/logs_html.h"

#include "runtime/lib/base/clock.h"
#include "runtime/lib/base/html.h"

enum { DATE_BYTES = 10, TIME_BYTES = 12, SUMMARY_BYTES_MAX = 240 };

/* A row's class comes from here, and never from the record. */
static const char *const groups[] = { "denied", "lifecycle", "policy", "exec", "copy",
				      "dns",    "connect",   "http",   "other" };

static size_t group_of(const struct journal_record *record)
{
	size_t i = 1;

	if (record->is_denial)
		return 0;
	while (i < COUNT(groups) - 1 && strcmp(groups[i], record->kind) != 0)
		i++;
	return i;
}

static const char *colour_of(const struct journal_record *record)
{
	if (record->is_denial && !record->is_audited)
		return "bad";
	return record->is_denial || record->exit_code != 0 ? "doubtful" : "";
}

static void print_filters(FILE *out, const struct journal_records *records)
{
	size_t counts[COUNT(groups)] = { 0 };

	for (size_t i = 0; i < records->count; i++)
		counts[group_of(&records->items[i])]++;
	for (size_t i = 0; i < COUNT(groups); i++)
		if (counts[i] > 0)
			fprintf(out,
				"\n<style>#%s:not(:checked)~table .%s{display:none}</style>"
				"<input type=checkbox id=%s checked><label for=%s>%s "
				"<span class=dim>%zu</span></label>",
				groups[i], groups[i], groups[i], groups[i], groups[i], counts[i]);
}

static void print_fields(FILE *out, json_t *record)
{
	const char *key;
	json_t *value;

	fputs("<dl>", out);
	json_object_foreach(record, key, value) {
		auto_free char *dumped =
			json_is_string(value) ? NULL : must(json_dumps(value, JSON_ENCODE_ANY));

		html_element(out, "dt", key);
		html_element(out, "dd", dumped ? dumped : json_string_value(value));
	}
	fputs("</dl>", out);
}

static void print_row(FILE *out, const struct journal_record *record, size_t number)
{
	auto_free char *words = journal_record_words(record);
	struct span whole = span_of(words), shown = span_first(whole, SUMMARY_BYTES_MAX);

	while (shown.length > 0 && (words[shown.length] & 0xc0) == 0x80) /* within a character */
		shown.length--;
	fprintf(out, "\n<tr id=e%zu class='%s %s'><td class=dim><a href=#e%zu>", number,
		groups[group_of(record)], colour_of(record), number);
	html_text(out, span_first(span_after(span_of(record->time), DATE_BYTES + 1), TIME_BYTES));
	fputs("</a></td>", out);
	html_element(out, "td", record->kind);
	fprintf(out, "<td class=dim>%s</td><td><details><summary>",
		record->has_ended ? elapsed_text(record->duration_ms).text : "");
	html_text(out, shown);
	fputs(shown.length < whole.length ? "&hellip;</summary>" : "</summary>", out);
	print_fields(out, record->object);
	fputs("</details>", out);
}

void logs_html_print(FILE *out, const char *sandbox, const struct journal_records *records,
		     bool is_partial)
{
	auto_free char *title = xformat("Timeline of %s", sandbox);
	struct span date = span_of("");

	html_begin(out, title);
	fprintf(out, "\n<p class=dim>%zu %s of its journal%s, as of %.19sZ. Times are UTC.</p>",
		records->count, records->count == 1 ? "record" : "records",
		is_partial ? " (a selection)" : "", clock_stamp(0).text);
	print_filters(out, records);
	fputs("\n<table>", out);
	for (size_t i = 0; i < records->count; i++) {
		struct span today = span_first(span_of(records->items[i].time), DATE_BYTES);

		if (!span_same(today, date)) {
			fputs("\n<tr><th>", out);
			html_text(out, date = today);
			fputs("<th>Kind<th>Took<th>What happened", out);
		}
		print_row(out, &records->items[i], i + 1);
	}
	fputs("\n</table>", out);
	html_end(out);
}
