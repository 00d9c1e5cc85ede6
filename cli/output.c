#include "cli/output.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "runtime/lib/base/text.h"

static char *escaped(const char *format, va_list arguments) printf_like(1, 0);

static char *escaped(const char *format, va_list arguments)
{
	auto_free char *text = xvformat(format, arguments);
	struct buffer safe = { 0 };

	text_escape(&safe, span_of(text));
	return buffer_take_text(&safe);
}

void output_message(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	auto_free char *text = escaped(format, arguments);
	va_end(arguments);
	fflush(stdout);
	fprintf(stderr, "cordon: %s\n", text);
}

void output_line(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	auto_free char *text = escaped(format, arguments);
	va_end(arguments);
	puts(text);
}

static int print_escaped(FILE *to, struct span text)
{
	auto_buffer struct buffer safe = { 0 };

	for (struct span plain; text.length > 0; text = span_after(text, plain.length + 1)) {
		plain = span_first(text, span_until(text, "\t\n"));
		text_escape(&safe, plain);
		buffer_add_span(&safe, span_first(span_after(text, plain.length), 1));
	}
	return fputs(buffer_text(&safe), to) < 0 ? -1 : 0;
}

int printer_take(void *argument, struct span piece)
{
	enum { LINE_MAX_HELD = 1 << 20 };
	struct printer *printer = argument;

	if (!isatty(fileno(printer->to)))
		return fwrite(piece.data, 1, piece.length, printer->to) == piece.length ? 0 : -1;
	buffer_add_span(&printer->line, piece);

	struct span held = buffer_span(&printer->line), whole = held;
	while (held.length < LINE_MAX_HELD && whole.length > 0 && !span_ends(whole, "\n"))
		whole.length--;

	int result = print_escaped(printer->to, whole);
	buffer_consume(&printer->line, whole.length);
	return result;
}

void printer_finish(struct printer *printer)
{
	print_escaped(printer->to, buffer_span(&printer->line));
	buffer_free(&printer->line);
}

int output_problems(const struct strings *problems, struct error *err)
{
	auto_buffer struct buffer text = { 0 };

	for (size_t i = 0; i < smaller(problems->count, PROBLEMS_SHOWN_MAX); i++) {
		text_escape(&text, span_of(problems->items[i]));
		buffer_add_byte(&text, '\n');
	}
	fputs(buffer_text(&text), stderr);
	return fail(err, ERR_INVALID, "the policy has %zu %s", problems->count,
		    problems->count == 1 ? "error" : "errors");
}

void output_json(json_t *value)
{
	auto_buffer struct buffer text = { 0 };

	json_write(&text, value, 0);
	json_decref(value);
	fputs(buffer_text(&text), stdout);
}

void output_json_member(const char *key, json_t *value)
{
	output_json(must(json_pack("{s:o}", key, value)));
}

char *output_words(const struct strings *words)
{
	struct buffer line = { 0 };

	text_quote_all(&line, words);
	return buffer_take_text(&line);
}

struct table table_new(const char *headings)
{
	struct table table = { 0 };

	for (struct span rest = span_of(headings), heading; span_next(&rest, " ", &heading);)
		strings_adopt(&table.cells, span_dup(heading));
	table.columns = table.cells.count;
	return table;
}

void table_add(struct table *table, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	strings_adopt(&table->cells, escaped(format, arguments));
	va_end(arguments);
}

void table_print(struct table *table)
{
	auto_free size_t *widths = xcalloc(table->columns, sizeof(*widths));
	char **cells = table->cells.items;

	for (size_t i = 0; i < table->cells.count; i++)
		if (strlen(cells[i]) > widths[i % table->columns])
			widths[i % table->columns] = strlen(cells[i]);
	for (size_t i = 0; i < table->cells.count; i++) {
		const char *cell = *cells[i] ? cells[i] : "-";

		if ((i + 1) % table->columns == 0)
			puts(cell);
		else
			printf("%-*s  ", (int)widths[i % table->columns], cell);
	}
	strings_free(&table->cells);
}

static void add_member(struct table *table, const json_t *row, struct span column)
{
	auto_free char *key = span_dup(column);
	const json_t *value = json_object_get(row, key);
	auto_strings struct strings list = { 0 };
	json_to_strings(value, &list);

	auto_free char *words = output_words(&list);
	uint64_t number = json_number(row, key);

	if (json_is_integer(value) && strstr(key, "bytes"))
		table_add(table, "%s", size_text(number).text);
	else if (json_is_integer(value) && span_ends(column, "_ms"))
		table_add(table, "%s", elapsed_text(number).text);
	else if (json_is_integer(value))
		table_add(table, "%" PRIu64, number);
	else
		table_add(table, "%.200s", json_is_array(value) ? words : json_text(row, key));
}

/* A cell shows its own unit. */
static char *headings_of(const char *columns)
{
	struct buffer headings = { 0 };

	for (struct span rest = span_of(columns), column; span_next(&rest, " ", &column);) {
		column.length -= span_ends(column, "_ms")    ? strlen("_ms") :
				 span_ends(column, "_bytes") ? strlen("_bytes") :
							       0;
		buffer_printf(&headings, "%.*s ", SPAN_ARGS(column));
	}

	char *text = buffer_take_text(&headings);
	text_upper(text);
	return text;
}

void output_rows(const char *key, json_t *rows, const char *columns, bool json)
{
	auto_free char *headings = headings_of(columns);
	const json_t *row;
	size_t index;

	if (json) {
		output_json_member(key, json_incref(rows));
		return;
	}

	struct table table = table_new(headings);
	json_array_foreach(rows, index, row)
		for (struct span rest = span_of(columns), column; span_next(&rest, " ", &column);)
			add_member(&table, row, column);
	table_print(&table);
}
