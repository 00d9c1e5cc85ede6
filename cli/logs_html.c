#include "cli/logs_html.h"

#include "runtime/lib/base/clock.h"
#include "runtime/lib/base/html.h"
#include "runtime/lib/base/number_set.h"

enum { DATE_BYTES = 10, TIME_BYTES = 12, SUMMARY_BYTES_MAX = 240 };
enum { ALIKE_ROWS_MAX = 50, GROUP_ROWS_MAX = 2000, HOSTS_MAX = 256 };

/* A row's class comes from here, and never from the record. */
static const char *const groups[LOGS_HTML_GROUPS] = { "denied", "lost",   "lifecycle", "policy",
						      "exec",   "copy",   "dns",       "connect",
						      "http",   "closed", "other" };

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
	return record->is_denial || record->is_loss || record->exit_code != 0 ? "doubtful" : "";
}

static char *likeness_of(const struct journal_record *record)
{
	return xformat("%zu %s %u %s %u %s", group_of(record), record->sandbox,
		       (unsigned)json_number(record->object, "command"), record->host,
		       record->status, record->outcome);
}

static void add_ports(struct logs_html *page, const struct journal_record *record)
{
	const char *host = *record->hosts ? record->hosts : record->host;
	bool is_request = *record->method;
	auto_free char *port = xformat("%u", record->port),
		       *outcome =
			       xformat("%s%s%s", strcmp(record->protocol, "udp") == 0 ? "UDP " : "",
				       is_request ? "requests " : "",
				       strcmp(record->decision, "deny") == 0 ? "denied" :
				       *record->outcome                      ? record->outcome :
				       *record->protocol || is_request       ? "allowed" :
									       "inspected");

	if (!record->is_traffic || !*record->decision || (record->port == 0 && !*record->ports))
		return;
	if (!json_object_get(page->hosts, host) && json_object_size(page->hosts) == HOSTS_MAX) {
		page->unlisted++;
		return;
	}
	json_object_set_new(json_member_object(json_member_object(page->hosts, host), outcome),
			    *record->ports ? record->ports : port, json_null());
}

void logs_html_add(struct logs_html *page, const struct journal_record *record)
{
	auto_free char *likeness = likeness_of(record);
	size_t group = group_of(record);

	if (page->total++ == 0) {
		page->alike = must(json_object());
		page->hosts = must(json_object());
	}
	page->counts[group]++;
	add_ports(page, record);

	uint64_t alike = json_number(page->alike, likeness) + 1,
		 shown = json_number(page->alike, groups[group]);
	if (record->is_traffic)
		json_put_number(page->alike, likeness, alike);
	if (record->is_traffic && (alike > ALIKE_ROWS_MAX || shown >= GROUP_ROWS_MAX))
		return;
	json_put_number(page->alike, groups[group], shown + 1);
	journal_records_add(&page->rows, journal_record_from(record->object), SIZE_MAX);
}

static void print_outcome(FILE *out, const char *host, const char *outcome, json_t *texts)
{
	auto_buffer struct buffer ranges = { 0 };
	struct number_set ports = { 0 };
	const char *text;
	json_t *unused;
	unsigned next = 0;

	json_object_foreach(texts, text, unused)
		number_set_read(&ports, span_of(text));

	unsigned count = number_set_write(&ports, &next, SIZE_MAX, &ranges);
	fputs(strstr(outcome, "denied") ? "\n<tr class='ports bad'>" : "\n<tr class=ports>", out);
	html_element(out, "td", host);
	html_element(out, "td", outcome);
	fprintf(out,
		buffer_length(&ranges) > SUMMARY_BYTES_MAX ?
			"<td>%u<td><details><summary>many ranges</summary>%s</details>" :
			"<td>%u<td>%s",
		count, buffer_text(&ranges));
}

static void print_ports(FILE *out, const struct logs_html *page)
{
	const char *host, *outcome;
	json_t *outcomes, *texts;

	if (json_object_size(page->hosts) == 0)
		return;
	fputs("\n<table><tr><th>Host<th>Outcome<th>Ports<th>Which", out);
	json_object_foreach(page->hosts, host, outcomes)
		json_object_foreach(outcomes, outcome, texts)
			print_outcome(out, host, outcome, texts);
	if (page->unlisted > 0)
		fprintf(out, "\n<tr><td colspan=4 class=dim>%zu records are of further hosts",
			page->unlisted);
	fputs("\n</table><br>", out);
}

static void print_filters(FILE *out, const size_t *counts)
{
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

/* After the last row that stands for others like it. */
static void print_rest(FILE *out, const struct logs_html *page, json_t *shown,
		       const struct journal_record *record)
{
	auto_free char *likeness = likeness_of(record);
	uint64_t count = json_number(shown, likeness) + 1, all = json_number(page->alike, likeness);

	json_put_number(shown, likeness, count);
	if (count == ALIKE_ROWS_MAX && all > count)
		fprintf(out, "\n<tr class=%s><td><td><td><td class=dim>and %zu more like that",
			groups[group_of(record)], (size_t)(all - count));
}

void logs_html_print(const struct logs_html *page, FILE *out, const char *subject, bool is_partial)
{
	const struct journal_records *records = &page->rows;
	auto_free char *title = xformat("Timeline of %s", subject);
	json_auto_t *shown = must(json_object());
	struct span date = span_of("");

	html_begin(out, title);
	fprintf(out, "\n<p class=dim>%zu %s of its journal%s, as of %.19sZ. Times are UTC.</p>",
		page->total, page->total == 1 ? "record" : "records",
		is_partial ? " (a selection)" : "", clock_stamp(0).text);
	if (records->count < page->total)
		fprintf(out,
			"\n<p>%zu of them have no row here. 'cordon logs --json' prints all.</p>",
			page->total - records->count);
	print_ports(out, page);
	print_filters(out, page->counts);
	fputs("\n<table>", out);
	for (size_t i = 0; i < records->count; i++) {
		struct span today = span_first(span_of(records->items[i].time), DATE_BYTES);

		if (!span_same(today, date)) {
			fputs("\n<tr><th>", out);
			html_text(out, date = today);
			fputs("<th>Kind<th>Took<th>What happened", out);
		}
		print_row(out, &records->items[i], i + 1);
		print_rest(out, page, shown, &records->items[i]);
	}
	fputs("\n</table>", out);
	html_end(out);
}

void logs_html_free(struct logs_html *page)
{
	journal_records_free(&page->rows);
	json_decref(page->alike);
	json_decref(page->hosts);
}
