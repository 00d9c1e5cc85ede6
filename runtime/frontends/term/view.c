#include "runtime/frontends/term/view.h"

#include <inttypes.h>
#include <stdio.h>

#include "runtime/frontends/term/screen.h"
#include "runtime/lib/base/text.h"

enum { NAME_COLUMNS = 18, TIME_AT = 11, TIME_COLUMNS = 8, PATH_ROWS = 3 };

static const char *const headings[] = { "SANDBOX", "STATUS", "CMDS",  "CPU",   "PEAK MEM",
					"IN",      "OUT",    "AGENT", "AWAKE", "PROFILE" };
static const int widths[COUNT(headings)] = { NAME_COLUMNS, 7, 5, 7, 8, 7, 7, 13, 7, 20 };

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

/* A column that does not fit is left out. */
static void draw_cells(struct area row, enum style style, const char *const *cells)
{
	screen_print(row, style, "%s", "");
	for (size_t i = 0; i < COUNT(widths) && (i == 0 || row.columns >= widths[i]); i++)
		screen_print(take_columns(&row, widths[i]), style, "%s", cells[i]);
}

static void draw_sandbox(struct area row, const struct sandbox_row *sandbox, enum style style)
{
	const struct sandbox_summary *summary = &sandbox->summary;
	const uint64_t *used = sandbox->used.of;
	struct short_text figures[MEASURES] = { 0 };

	if (summary->status != STATUS_READY) {
		for (int i = 0; i < MEASURES; i++)
			figures[i] = i == USED_CPU_MS || i == USED_RUNNING_MS ?
					     elapsed_text(used[i]) :
					     size_text(used[i]);
		snprintf(figures[USED_COMMANDS].text, sizeof(figures[0].text), "%" PRIu64,
			 used[USED_COMMANDS]);
	}
	draw_cells(row, style,
		   (const char *[]){ summary->name, status_name(summary->status),
				     figures[USED_COMMANDS].text, figures[USED_CPU_MS].text,
				     figures[USED_PEAK_MEMORY].text, figures[USED_BYTES_IN].text,
				     figures[USED_BYTES_OUT].text, summary->agent,
				     figures[USED_RUNNING_MS].text, summary->profile });
}

static void draw_sandboxes(struct area *rest, const struct view *view, const struct model *model)
{
	size_t count = model->sandboxes.count, picked = model_find_sandbox(model, view->sandbox);
	size_t room = smaller(count, (size_t)rest->rows / 3);
	size_t first = picked < count && picked >= room ? picked + 1 - room : 0;

	if (room == 0)
		return;
	draw_cells(take_rows(rest, 1), STYLE_BAR, headings);
	for (size_t i = first; i < first + room; i++) {
		const struct sandbox_row *sandbox = &model->sandboxes.items[i];
		enum style style =
			sandbox->summary.status == STATUS_RUNNING ? STYLE_PLAIN : STYLE_DIM;

		draw_sandbox(take_rows(rest, 1), sandbox, i == picked ? STYLE_BAR : style);
	}
	if (count > room)
		screen_print(take_rows(rest, 1), STYLE_DIM, "and %zu more", count - room);
}

/* Takes what the text needs, up to `most` rows. False if that was too few. */
static bool draw_wrapped(struct area *rest, int most, enum style style, const char *text)
{
	struct area spare = *rest;
	int used = screen_print(take_rows(&spare, most), style, "%s", text);

	take_rows(rest, used < 0 ? most : used);
	return used >= 0;
}

/* The host has lines of its own, so that no path can pass for it or push it off the screen. */
static bool draw_request(struct area *rest, const struct view *view, const struct model *model)
{
	size_t index = model_find_request(model, view->request);

	if (index == model->waiting.count)
		return false;

	const struct journal_record *request = &model->waiting.items[index];
	const char *always = json_text(request->object, "always");
	auto_free char *what = xformat(strchr(request->host, ':') ? "%s: %s%s%s to [%s]:%u" :
								    "%s: %s%s%s to %s:%u",
				       request->sandbox, request->method,
				       *request->protocol && *request->method ? " " : "",
				       request->protocol, request->host, request->port);
	auto_free char *path = xformat("path %s%s%s", request->path, *request->query ? "?" : "",
				       request->query),
		       *body = xformat("body %s", request->body),
		       *rule = xformat("always adds %s",
				       *always ? always : "nothing: no simple rule covers it"),
		       *binary = xformat("from %s", request->binary);

	if (rest->rows > 1)
		screen_print(take_rows(rest, 1), STYLE_BAR, "WAITING FOR APPROVAL  %zu of %zu",
			     index + 1, model->waiting.count);

	bool is_whole = draw_wrapped(rest, rest->rows, STYLE_URGENT, what);
	if (*request->path)
		draw_wrapped(rest, PATH_ROWS, STYLE_PLAIN, path);
	if (*request->body)
		draw_wrapped(rest, PATH_ROWS, STYLE_PLAIN, body);
	draw_wrapped(rest, 1, STYLE_PLAIN, binary);
	draw_wrapped(rest, PATH_ROWS, STYLE_PLAIN, rule);
	draw_wrapped(rest, 1, STYLE_DIM, request->detail);
	return is_whole;
}

static void draw_records(struct area rest, const struct view *view, const struct model *model)
{
	if (rest.rows < 2)
		return;
	screen_print(take_rows(&rest, 1), STYLE_BAR, "%s of %s, in UTC",
		     view->denied_only ? "DENIALS" : "JOURNAL",
		     view->sandbox ? view->sandbox : "every sandbox");

	auto_free const struct journal_record **latest =
		xcalloc((size_t)rest.rows + 1, sizeof(void *));
	size_t count = model_records(model, view->sandbox, view->denied_only, latest,
				     (size_t)rest.rows),
	       widest = 0;

	for (size_t i = 0; i < count; i++)
		if (strlen(latest[i]->sandbox) > widest)
			widest = smaller(strlen(latest[i]->sandbox), NAME_COLUMNS);
	while (count > 0) {
		const struct journal_record *record = latest[--count];
		struct span time = span_after(span_of(record->time), TIME_AT);
		auto_free char *words = journal_record_words(record);
		struct area row = take_rows(&rest, 1);

		screen_print(take_columns(&row, TIME_COLUMNS), STYLE_DIM, "%.*s",
			     SPAN_ARGS(span_first(time, TIME_COLUMNS)));
		screen_print(take_columns(&row, (int)widest), STYLE_PLAIN, "%s", record->sandbox);
		screen_print(row,
			     record->is_denial || record->is_loss ? STYLE_BAD :
			     *record->decision                    ? STYLE_GOOD :
								    STYLE_PLAIN,
			     "%-9s %s", record->kind, words);
	}
}

bool view_draw(const struct view *view, const struct model *model)
{
	struct area rest = screen_blank(), keys = rest;

	take_rows(&keys, --rest.rows);
	if (*view->notice.text && rest.rows > 2)
		screen_print((struct area){ --rest.rows, 0, 1, rest.columns }, STYLE_URGENT, "%s",
			     view->notice.text);
	if (!view->request || rest.rows > 10)
		draw_sandboxes(&rest, view, model);

	bool is_whole = draw_request(&rest, view, model);
	draw_records(rest, view, model);
	if (view->request && !is_whole)
		screen_print(keys, STYLE_BAR, "too small to answer  q quit");
	else
		screen_print(keys, STYLE_BAR, "%sq quit  arrows sandbox  d denials",
			     view->takes_answer ? "y approve  a always  n reject  tab next  " : "");
	return is_whole;
}
