/* The report on one screen: what does not fit is counted. */
#include <errno.h>

#include "runtime/confined/verdict/argv.h"
#include "runtime/confined/verdict/describe.h"
#include "runtime/confined/verdict/report.h"
#include "runtime/lib/base/text.h"
#include "runtime/lib/wire/sensitive_paths.h"

enum { WARNING_LINES = 11, NAMES_MAX = 12, PAYLOADS_MAX = 5, LABEL_WIDTH = 11 };

struct screen {
	FILE *out;
	const struct timeline *timeline;
	size_t width;
};

/* Prints at most `most` lines of it, broken at spaces. Returns how many. */
static int print_lines(const struct screen *screen, const char *label, int indent, const char *text,
		       int most)
{
	auto_buffer struct buffer safe = { 0 };
	size_t room = screen->width - (size_t)indent;
	int count = 0;

	text_escape(&safe, span_first(span_of(text), 4 * screen->width));
	for (struct span rest = buffer_span(&safe); rest.length > 0 && count < most; count++) {
		bool is_cut = rest.length > room && count + 1 == most;
		struct span line = span_first(rest, is_cut ? room - 3 : room);
		const char *space =
			rest.length > room && !is_cut ? memrchr(line.data, ' ', line.length) : NULL;

		line.length = space && space > line.data + room / 2 ? (size_t)(space - line.data) :
								      line.length;
		while (line.length < rest.length && (rest.data[line.length] & 0xc0) == 0x80)
			line.length--;
		fprintf(screen->out, "%-*s%.*s%s\n", indent, count ? "" : label, SPAN_ARGS(line),
			is_cut ? "..." : "");
		rest = span_trim(span_after(rest, line.length));
	}
	return count;
}

static void print_step(const struct screen *screen, uint32_t number)
{
	auto_free char *line = describe_line(screen->timeline, number);

	print_lines(screen, "", 6, line, 1);
}

/* A theft is shown by its first reading and its sending, and other warnings as room allows. */
static void print_warnings(const struct screen *screen, const struct findings *findings)
{
	static const char *const marks[] = { "  ok", "  !", "  !!" };
	size_t count = findings->warnings.count,
	       total = findings->counts[VERDICT_SAFE] + findings->counts[VERDICT_SUSPICIOUS] +
		       findings->counts[VERDICT_DANGEROUS],
	       shown = 0;
	int left = WARNING_LINES - (findings->accepted->count > 0) - (findings->notes.count > 0);

	for (; shown < count && left > 0; shown++) {
		const struct warning *warning = &findings->warnings.items[shown];
		bool is_theft = warning->severity == VERDICT_DANGEROUS;
		size_t first = 0, last = warning->evidence_count - 1;

		left -= print_lines(screen, marks[warning->severity], 5, warning->message, 2);
		if (warning->evidence_count == 0 || left < (is_theft ? 2 : (int)(count - shown)))
			continue;
		while (is_theft && first < last &&
		       screen->timeline->steps[warning->evidence[first]].event->type == TRACE_EXEC)
			first++;
		print_step(screen, warning->evidence[first]);
		left--;
		if (last > first && (is_theft || left >= (int)(count - shown))) {
			print_step(screen, warning->evidence[last]);
			left--;
		}
	}
	if (total > shown)
		fprintf(screen->out, "     and %zu more\n", total - shown);
}

struct name_list {
	struct strings names;
	size_t count;
};

static void add_name(struct name_list *list, const char *name)
{
	if (list->names.count < NAMES_MAX && strings_contain(&list->names, name))
		return;
	if (list->count++ < NAMES_MAX)
		strings_add(&list->names, name);
}

static void print_names(const struct screen *screen, const char *label, struct name_list *list,
			const char *otherwise)
{
	auto_buffer struct buffer line = { 0 };
	size_t shown = 0;

	for (; shown < list->names.count &&
	       (shown == 0 || buffer_length(&line) + strlen(list->names.items[shown]) + 16 <
				      screen->width - LABEL_WIDTH);
	     shown++)
		buffer_printf(&line, "%s%.*s", shown ? ", " : "",
			      (int)(screen->width - LABEL_WIDTH - 14), list->names.items[shown]);
	if (list->count > shown)
		buffer_printf(&line, " and %zu more", list->count - shown);
	print_lines(screen, label, LABEL_WIDTH, list->count ? buffer_text(&line) : otherwise, 1);
	strings_free(&list->names);
}

static void print_list(const struct screen *screen, const char *label, const struct strings *texts)
{
	struct name_list list = { 0 };

	for (size_t i = 0; i < texts->count; i++)
		add_name(&list, texts->items[i]);
	print_names(screen, label, &list, "");
}

enum { RAN, NOT_RUN, PROGRAMS, READ, CHANGED, REFUSED, VARIABLES, NETWORK, NAME_LISTS };

static void list_step(const struct timeline *timeline, uint32_t number, struct name_list *lists)
{
	const struct step *step = &timeline->steps[number];
	const struct trace_event *event = step->event;
	auto_buffer struct buffer name = { 0 };

	if (step->section == SECTION_PROCESSES) {
		add_name(&lists[PROGRAMS], leaf_of(trace_text(event, 1)));
	} else if (step->section == SECTION_FILESYSTEM && event->type != TRACE_LIST &&
		   event->type != TRACE_STAT &&
		   !(event->type == TRACE_READ && event->error == ENOENT)) {
		add_name(&lists[event->error              ? REFUSED :
				event->type == TRACE_READ ? READ :
							    CHANGED],
			 describe_path(event->text).text);
	} else if (step->section == SECTION_ENVIRONMENT &&
		   (variable_is_sensitive(trace_text(event, 1)) || *trace_text(event, 1) == '*')) {
		add_name(&lists[VARIABLES],
			 *trace_text(event, 1) == '*' ? "all at once" : trace_text(event, 1));
	} else if (step->section == SECTION_NETWORK) {
		add_name(&lists[NETWORK],
			 trace_dns_name(event, &name) ? buffer_text(&name) : event->text);
	}
}

static void print_activity(const struct screen *screen)
{
	static const char *const labels[NAME_LISTS][2] = {
		{ "Ran", "" },          { "Not run", "" },         { "Programs", "none" },
		{ "Read", "no files" }, { "Changed", "no files" }, { "Failed on", "" },
		{ "Variables", "" },    { "Network", "not used" },
	};
	struct name_list lists[NAME_LISTS] = { 0 };
	const struct inspection_facts *facts = screen->timeline->facts;

	for (const struct run *run = facts->runs.items; run < facts->runs.items + facts->runs.count;
	     run++)
		if (*run->script)
			add_name(&lists[run->status == RUN_NOT_RUN ? NOT_RUN : RAN], run->script);
	for (uint32_t i = 1; i <= screen->timeline->count; i++)
		list_step(screen->timeline, i, lists);
	for (int i = 0; i < NAME_LISTS; i++)
		print_names(screen, labels[i][0], &lists[i], labels[i][1]);
}

static void print_payloads(const struct screen *screen)
{
	const struct timeline *timeline = screen->timeline;
	size_t count = 0;

	for (uint32_t i = 1; i <= timeline->count; i++) {
		if (timeline->steps[i].section != SECTION_NETWORK)
			continue;

		struct span payload = describe_payload(timeline, i);
		if ((payload.length == 0 && timeline->steps[i].event->type != TRACE_REQUEST) ||
		    count++ >= PAYLOADS_MAX)
			continue;

		auto_free char *action = describe_action(timeline, i);
		auto_buffer struct buffer text = { 0 };
		text_escape(&text, payload);
		print_lines(screen, count == 1 ? "Sent" : "", LABEL_WIDTH, action, 1);
		print_lines(screen, "", LABEL_WIDTH + 2, buffer_text(&text), 2);
	}
	if (count > PAYLOADS_MAX)
		fprintf(screen->out, "%*sand %zu more\n", LABEL_WIDTH, "", count - PAYLOADS_MAX);
}

void report_summary(FILE *out, const struct timeline *timeline, const struct findings *findings)
{
	static const char *const colours[] = { "\033[1;32m", "\033[1;33m", "\033[1;31m" };
	const struct inspection_facts *facts = timeline->facts;
	bool is_coloured = facts->format.is_coloured;
	struct screen screen = { out, timeline,
				 facts->format.width < 60 ? 60 :
							    smaller(facts->format.width, 200) };
	const char *verdict = verdict_names[findings->verdict];
	auto_free char *meaning = report_meaning(timeline, findings);

	fprintf(out, "%s%s%s: ", is_coloured ? colours[findings->verdict] : "", verdict,
		is_coloured ? "\033[0m" : "");
	print_lines(&(struct screen){ out, timeline, screen.width - strlen(verdict) - 2 }, "", 0,
		    meaning, 1);
	print_warnings(&screen, findings);
	fputc('\n', out);
	print_activity(&screen);
	print_list(&screen, "Accepted", findings->accepted);
	print_list(&screen, "Notes", &findings->notes);
	if (facts->format.with_payloads)
		print_payloads(&screen);
	fprintf(out, "%-*s%s, %s; --html FILE or --json shows everything\n", LABEL_WIDTH, "Mode",
		inspection_names[facts->mode], elapsed_text(facts->duration_ms).text);
}
