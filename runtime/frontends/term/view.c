#include "runtime/frontends/term/view.h"

#include <inttypes.h>
#include <string.h>

#include "runtime/api/timeline.h"
#include "runtime/frontends/term/screen.h"
#include "runtime/lib/base/text.h"

enum { NAME_COLUMNS = 18, TIME_AT = 11, TIME_COLUMNS = 8, PATH_ROWS = 3 };

static const struct column {
	const char *heading, *key;
	int width;
	struct short_text (*figure)(uint64_t number);
} columns[] = {
	{ "SANDBOX", "name", NAME_COLUMNS },
	{ "STATUS", "status", 7 },
	{ "CMDS", "commands", 5 },
	{ "CPU", "cpu_ms", 7, elapsed_text },
	{ "PEAK MEM", "peak_memory_bytes", 8, size_text },
	{ "IN", "bytes_in", 7, size_text },
	{ "OUT", "bytes_out", 7, size_text },
	{ "AGENT", "agent", 13 },
	{ "AWAKE", "running_ms", 7, elapsed_text },
	{ "PROFILE", "profile", 20 },
};

size_t view_find(const json_t *items, const char *key, const char *value)
{
	size_t i = 0;

	while (i < json_array_size(items) &&
	       (!value || strcmp(json_text(json_array_get(items, i), key), value) != 0))
		i++;
	return i;
}

/* Cuts up to so many rows off the top. */
static struct area take_rows(struct area *rest, int count)
{
	struct area taken = *rest;

	taken.rows = count < rest->rows ? count : rest->rows;
	rest->row += taken.rows;
	rest->rows -= taken.rows;
	return taken;
}

/* Cuts a cell off the left, and the space after it. */
static struct area take_columns(struct area *rest, int count)
{
	struct area taken = *rest;

	taken.columns = count;
	rest->column += count + 1;
	rest->columns -= count + 1;
	return taken;
}

/* With a NULL sandbox, the headings. A column that does not fit is left out. */
static void draw_sandbox(struct area row, const json_t *sandbox, enum style style)
{
	paint(row, style, "%s", "");
	for (const struct column *column = columns;
	     column < columns + COUNT(columns) &&
	     (column == columns || row.columns >= column->width);
	     column++) {
		struct area cell = take_columns(&row, column->width);
		uint64_t number = json_number(sandbox, column->key);

		if (!sandbox)
			paint(cell, style, "%s", column->heading);
		else if (!json_is_integer(json_object_get(sandbox, column->key)))
			paint(cell, style, "%s", json_text(sandbox, column->key));
		else if (column->figure)
			paint(cell, style, "%s", column->figure(number).text);
		else
			paint(cell, style, "%" PRIu64, number);
	}
}

static void draw_sandboxes(struct area *rest, const struct view *view, const json_t *sandboxes)
{
	size_t count = json_array_size(sandboxes),
	       picked = view_find(sandboxes, "name", view->sandbox);
	size_t room = smaller(count, (size_t)rest->rows / 3);
	size_t first = picked < count && picked >= room ? picked + 1 - room : 0;

	if (room == 0)
		return;
	draw_sandbox(take_rows(rest, 1), NULL, STYLE_BAR);
	for (size_t i = first; i < first + room; i++) {
		const json_t *sandbox = json_array_get(sandboxes, i);
		bool runs = strcmp(json_text(sandbox, "status"), "running") == 0;

		draw_sandbox(take_rows(rest, 1), sandbox,
			     i == picked ? STYLE_BAR :
			     runs        ? STYLE_PLAIN :
					   STYLE_DIM);
	}
	if (count > room)
		paint(take_rows(rest, 1), STYLE_DIM, "and %zu more", count - room);
}

/* Takes what the text needs, up to `most` rows. False if that was too few. */
static bool draw_wrapped(struct area *rest, int most, enum style style, const char *text)
{
	struct area spare = *rest;
	int used = paint(take_rows(&spare, most), style, "%s", text);

	take_rows(rest, used < 0 ? most : used);
	return used >= 0;
}

/* The host has lines of its own, so that no path can pass for it or push it off the screen. */
static bool draw_request(struct area *rest, const struct view *view, const json_t *waiting)
{
	size_t index = view_find(waiting, "id", view->request);
	const json_t *request = json_array_get(waiting, index);

	if (!request)
		return false;

	const char *host = json_text(request, "host"), *protocol = json_text(request, "protocol");
	auto_free char *what =
		xformat(strchr(host, ':') ? "%s: %s%s%s to [%s]:%u" : "%s: %s%s%s to %s:%u",
			json_text(request, "sandbox"), json_text(request, "method"),
			*protocol && *json_text(request, "method") ? " " : "", protocol, host,
			(unsigned)json_number(request, "port"));
	auto_free char *path = xformat("path %s", json_text(request, "path")),
		       *binary = xformat("from %s", json_text(request, "binary"));

	if (rest->rows > 1)
		paint(take_rows(rest, 1), STYLE_BAR, "WAITING FOR APPROVAL  %zu of %zu", index + 1,
		      json_array_size(waiting));

	bool is_whole = draw_wrapped(rest, rest->rows, STYLE_URGENT, what);
	if (*json_text(request, "path"))
		draw_wrapped(rest, PATH_ROWS, STYLE_PLAIN, path);
	draw_wrapped(rest, 1, STYLE_PLAIN, binary);
	draw_wrapped(rest, 1, STYLE_DIM, json_text(request, "detail"));
	return is_whole;
}

static void draw_records(struct area rest, const struct view *view, const struct board *board)
{
	if (rest.rows < 2)
		return;
	paint(take_rows(&rest, 1), STYLE_BAR, "%s of %s, in UTC",
	      view->denied_only ? "DENIALS" : "JOURNAL",
	      view->sandbox ? view->sandbox : "every sandbox");

	json_auto_t *records =
		board_records(board, view->sandbox, view->denied_only, (size_t)rest.rows);
	const json_t *record;
	size_t index, widest = 0;

	json_array_foreach(records, index, record)
		if (strlen(json_text(record, "sandbox")) > widest)
			widest = smaller(strlen(json_text(record, "sandbox")), NAME_COLUMNS);
	json_array_foreach(records, index, record) {
		struct span time = span_after(span_of(json_text(record, "time")), TIME_AT);
		auto_free char *words = timeline_words(record);
		struct area row = take_rows(&rest, 1);

		paint(take_columns(&row, TIME_COLUMNS), STYLE_DIM, "%.*s",
		      SPAN_ARGS(span_first(time, TIME_COLUMNS)));
		paint(take_columns(&row, (int)widest), STYLE_PLAIN, "%s",
		      json_text(record, "sandbox"));
		paint(row,
		      timeline_is_denial(record)     ? STYLE_BAD :
		      *json_text(record, "decision") ? STYLE_GOOD :
						       STYLE_PLAIN,
		      "%-9s %s", json_text(record, "kind"), words);
	}
}

bool view_draw(const struct view *view, const struct board *board)
{
	struct area rest = paint_blank(), keys = rest;

	take_rows(&keys, --rest.rows);
	if (*view->notice.text && rest.rows > 2)
		paint((struct area){ --rest.rows, 0, 1, rest.columns }, STYLE_URGENT, "%s",
		      view->notice.text);
	if (!view->request || rest.rows > 10)
		draw_sandboxes(&rest, view, board->sandboxes);

	bool is_whole = draw_request(&rest, view, board->waiting);
	draw_records(rest, view, board);
	if (view->request && !is_whole)
		paint(keys, STYLE_BAR, "too small to answer  q quit");
	else
		paint(keys, STYLE_BAR, "%sq quit  arrows sandbox  d denials",
		      view->takes_answer ? "y approve  a always  n reject  tab next  " : "");
	return is_whole;
}
