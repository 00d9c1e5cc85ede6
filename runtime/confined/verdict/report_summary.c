/* The report on one screen: what does not fit is counted. */
#include <errno.h>
#include <string.h>

#include "runtime/confined/verdict/argv.h"
#include "runtime/confined/verdict/describe.h"
#include "runtime/confined/verdict/report.h"
#include "runtime/lib/base/text.h"
#include "runtime/lib/wire/sensitive_paths.h"

enum { WARNING_LINES = 11, NAMES_MAX = 12, PAYLOADS_MAX = 5, LABEL_WIDTH = 11 };

struct screen {
	FILE *out;
	const struct story *story;
	size_t width;
};

const char *report_meaning(const struct story *story, const struct findings *findings)
{
	if (findings->verdict == VERDICT_DANGEROUS)
		return "it tried to steal credentials.";
	if (findings->verdict == VERDICT_SUSPICIOUS &&
	    findings->warnings.count == findings->gaps.count)
		return "nothing bad was seen, but the run was not whole.";
	if (findings->verdict == VERDICT_SUSPICIOUS)
		return "it did things that deserve a look.";
	return json_array_size(json_object_get(story->facts, "decoys")) ?
		       "in this run it sent no decoy, and did nothing suspect." :
		       "in this run it did nothing suspect. --mode honeypot would tempt it.";
}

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
	auto_free char *actor = describe_actor(screen->story, number),
		       *deed = describe_deed(screen->story, number);
	auto_free char *line = xformat("%s %s", actor, deed);

	print_lines(screen, "", 6, line, 1);
}

/*
 * A theft is shown from its first reading to its sending, and the rest by as much as there is room
 * for.
 */
static void print_warnings(const struct screen *screen, const struct findings *findings)
{
	size_t count = findings->warnings.count,
	       total = findings->counts[VERDICT_SUSPICIOUS] + findings->counts[VERDICT_DANGEROUS],
	       shown = 0;
	int left = WARNING_LINES;

	for (; shown < count && left > 0; shown++) {
		const struct warning *warning = &findings->warnings.items[shown];
		bool is_theft = warning->severity == VERDICT_DANGEROUS;
		size_t first = 0, last = warning->evidence_count - 1;

		left -= print_lines(screen, is_theft ? "  !!" : "  !", 5, warning->message, 2);
		if (warning->evidence_count == 0 || left < (is_theft ? 2 : (int)(count - shown)))
			continue;
		while (is_theft && first < last &&
		       screen->story->steps[warning->evidence[first]].deed->type == DEED_EXEC)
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

struct tally {
	struct strings names;
	size_t count;
};

static void tally_add(struct tally *tally, const char *name)
{
	if (tally->names.count < NAMES_MAX && strings_contain(&tally->names, name))
		return;
	if (tally->count++ < NAMES_MAX)
		strings_add(&tally->names, name);
}

static void print_tally(const struct screen *screen, const char *label, struct tally *tally,
			const char *otherwise)
{
	auto_buffer struct buffer line = { 0 };
	size_t shown = 0;

	for (; shown < tally->names.count &&
	       (shown == 0 || buffer_length(&line) + strlen(tally->names.items[shown]) + 16 <
				      screen->width - LABEL_WIDTH);
	     shown++)
		buffer_printf(&line, "%s%.*s", shown ? ", " : "",
			      (int)(screen->width - LABEL_WIDTH - 14), tally->names.items[shown]);
	if (tally->count > shown)
		buffer_printf(&line, " and %zu more", tally->count - shown);
	print_lines(screen, label, LABEL_WIDTH, tally->count ? buffer_text(&line) : otherwise, 1);
	strings_free(&tally->names);
}

enum { RAN, NOT_RUN, PROGRAMS, READ, CHANGED, REFUSED, VARIABLES, NETWORK, TALLIES };

static void count_step(const struct story *story, uint32_t number, struct tally *tallies)
{
	const struct step *step = &story->steps[number];
	const struct deed *deed = step->deed;
	auto_buffer struct buffer name = { 0 };

	if (step->section == SECTION_PROCESSES) {
		tally_add(&tallies[PROGRAMS], leaf_of(deed_text(deed, 1)));
	} else if (step->section == SECTION_FILESYSTEM && deed->type != DEED_LIST &&
		   deed->type != DEED_LOOK && !(deed->type == DEED_READ && deed->error == ENOENT)) {
		tally_add(&tallies[deed->error             ? REFUSED :
				   deed->type == DEED_READ ? READ :
							     CHANGED],
			  describe_path(deed->text).text);
	} else if (step->section == SECTION_ENVIRONMENT &&
		   (places_variable_is_sensitive(deed_text(deed, 1)) ||
		    *deed_text(deed, 1) == '*')) {
		tally_add(&tallies[VARIABLES],
			  *deed_text(deed, 1) == '*' ? "all at once" : deed_text(deed, 1));
	} else if (step->section == SECTION_NETWORK && deed_dns_name(deed, &name)) {
		tally_add(&tallies[NETWORK], buffer_text(&name));
	} else if (step->section == SECTION_NETWORK) {
		tally_add(&tallies[NETWORK], deed->text);
	}
}

static void print_activity(const struct screen *screen)
{
	static const char *const labels[TALLIES][2] = {
		{ "Ran", "" },          { "Not run", "" },         { "Programs", "none" },
		{ "Read", "no files" }, { "Changed", "no files" }, { "Failed on", "" },
		{ "Variables", "" },    { "Network", "not used" },
	};
	struct tally tallies[TALLIES] = { 0 };
	const json_t *run;
	size_t index;

	json_array_foreach(json_object_get(screen->story->facts, "runs"), index, run)
		if (json_object_get(run, "script"))
			tally_add(&tallies[json_object_get(run, "exit_code") ? RAN : NOT_RUN],
				  json_text(run, "script"));
	for (uint32_t i = 1; i <= screen->story->count; i++)
		count_step(screen->story, i, tallies);
	for (int i = 0; i < TALLIES; i++)
		print_tally(screen, labels[i][0], &tallies[i], labels[i][1]);
}

static void print_payloads(const struct screen *screen)
{
	const struct story *story = screen->story;
	size_t count = 0;

	for (uint32_t i = 1; i <= story->count; i++) {
		if (story->steps[i].section != SECTION_NETWORK)
			continue;

		struct span payload = describe_payload(story, i);
		if ((payload.length == 0 && story->steps[i].deed->type != DEED_REQUEST) ||
		    count++ >= PAYLOADS_MAX)
			continue;

		auto_free char *deed = describe_deed(story, i);
		auto_buffer struct buffer text = { 0 };
		text_escape(&text, payload);
		print_lines(screen, count == 1 ? "Sent" : "", LABEL_WIDTH, deed, 1);
		print_lines(screen, "", LABEL_WIDTH + 2, buffer_text(&text), 2);
	}
	if (count > PAYLOADS_MAX)
		fprintf(screen->out, "%*sand %zu more\n", LABEL_WIDTH, "", count - PAYLOADS_MAX);
}

void report_summary(FILE *out, const struct story *story, const struct findings *findings)
{
	static const char *const colours[] = { "\033[1;32m", "\033[1;33m", "\033[1;31m" };
	bool is_coloured = json_is_true(json_object_get(story->facts, "colour"));
	struct screen screen = { out, story,
				 smaller(200,
					 60 + json_number(story->facts, "width") -
						 smaller(60, json_number(story->facts, "width"))) };
	const char *verdict = verdict_names[findings->verdict];

	fprintf(out, "%s%s%s: %s\n", is_coloured ? colours[findings->verdict] : "", verdict,
		is_coloured ? "\033[0m" : "", report_meaning(story, findings));
	print_warnings(&screen, findings);
	fputc('\n', out);
	print_activity(&screen);
	if (json_is_true(json_object_get(story->facts, "payloads")))
		print_payloads(&screen);
	fprintf(out, "%-*s%s, %s; --html FILE or --json shows everything\n", LABEL_WIDTH, "Mode",
		json_text(story->facts, "mode"),
		elapsed_text(json_number(story->facts, "duration_ms")).text);
}
