/* The report as a page: the verdict, the warnings, the process tree and the timeline. */
#include <string.h>

#include "runtime/confined/verdict/describe.h"
#include "runtime/confined/verdict/hash_map.h"
#include "runtime/confined/verdict/report.h"
#include "runtime/lib/base/html.h"

/* Cited steps are shown beyond these. */
enum { ROWS_MAX = 5000, PROCESSES_MAX = 2000, NESTING_MAX = 40, IMPORTS_MAX = 2000 };

static const char *const classes[] = { "good", "doubtful", "bad" };

struct page {
	FILE *out;
	const struct story *story;
	struct map cited; /* by step, the worst verdict that it is evidence for */
};

static void print_warnings(struct page *page, const struct findings *findings)
{
	for (const struct warning *warning = findings->warnings.items;
	     warning < findings->warnings.items + findings->warnings.count; warning++) {
		fprintf(page->out, "\n<div class='card %s'>", classes[warning->severity]);
		html_element(page->out, "strong", warning->message);
		fprintf(page->out, " <span class=dim>%s</span><ol>", warning->rule);
		for (size_t i = 0; i < warning->evidence_count; i++) {
			uint32_t step = warning->evidence[i];
			auto_free char *actor = describe_actor(page->story, step),
				       *deed = describe_deed(page->story, step);
			auto_free char *line = xformat("%s %.300s", actor, deed);

			if (map_get(&page->cited, step) < warning->severity)
				map_set(&page->cited, step, warning->severity);
			fprintf(page->out, "<li><a href=#e%u>", step);
			html_element(page->out, "code", line);
			fputs("</a>", page->out);
		}
		fputs("</ol></div>", page->out);
	}
}

static void print_runs(const struct page *page)
{
	const json_t *run;
	size_t index;

	fputs("\n<h2>What ran</h2>", page->out);
	json_array_foreach(json_object_get(page->story->facts, "runs"), index, run) {
		auto_free char *outcome = describe_run(run),
			       *output = xformat("%s%s", json_text(run, "stdout"),
						 json_text(run, "stderr"));

		fputs("<details>", page->out);
		html_element(page->out, "summary", outcome);
		html_element(page->out, "pre", *output ? output : "It printed nothing.");
		fputs("</details>", page->out);
	}
}

static void print_children(const struct page *page, uint32_t parent, int depth)
{
	const struct story *story = page->story;

	fputs("<ul>", page->out);
	for (uint32_t i = parent + 1; i < smaller(story->actor_count, PROCESSES_MAX); i++) {
		const struct actor *actor = &story->actors[i];

		if (actor->parent != parent)
			continue;

		auto_free char *ran = actor->program && story->steps[actor->program].process == i ?
					      describe_deed(story, actor->program) :
					      NULL;
		auto_free char *line = xformat(
			"%.300s", ran ? span_after(span_of(ran), strlen("ran ")).data : "(a fork)");
		fprintf(page->out, "\n<li><span class=dim>%u</span> ", actor->pid);
		html_element(page->out, "code", line);
		if (actor->exit && story->steps[actor->exit].deed->number)
			fprintf(page->out, " <span class=dim>exit %u</span>",
				story->steps[actor->exit].deed->number);
		if (depth < NESTING_MAX)
			print_children(page, i, depth + 1);
	}
	fputs("</ul>", page->out);
}

static void print_row(const struct page *page, uint32_t number)
{
	const struct deed *deed = page->story->steps[number].deed;
	auto_free char *actor = describe_actor(page->story, number),
		       *what = describe_deed(page->story, number);
	struct span payload = describe_payload(page->story, number),
		    headers = deed->type == DEED_REQUEST ? deed_rest(deed, 3) : span_of("");
	uint32_t verdict = map_get(&page->cited, number);

	fprintf(page->out, "\n<tr id=e%u class='%s'><td class=dim>%.1f</td>", number,
		verdict ? classes[verdict] : "", describe_milliseconds(page->story, number));
	html_element(page->out, "td", actor);
	fputs("<td>", page->out);
	html_text(page->out, span_first(span_of(what), PAYLOAD_SHOWN_MAX));
	if (deed->error)
		fprintf(page->out, " <span class=dim>%s</span>", strerror(deed->error));
	if (headers.length + payload.length == 0)
		return;
	fprintf(page->out, "<details%s><summary class=dim>what was sent</summary><pre>",
		verdict ? " open" : "");
	html_text(page->out, span_first(headers, PAYLOAD_SHOWN_MAX));
	fputs(headers.length ? "\n" : "", page->out);
	html_text(page->out, payload);
	fputs("</pre></details>", page->out);
}

static void print_rows(const struct page *page, bool imports, size_t most)
{
	size_t count = 0;

	fputs("<table><tr><th>ms<th>Process<th>What it did", page->out);
	for (uint32_t i = 1; i <= page->story->count; i++) {
		enum section section = page->story->steps[i].section;
		bool belongs = section > SECTION_FOLDED && (section == SECTION_IMPORTS) == imports;

		if ((!imports && map_get(&page->cited, i)) ||
		    (belongs && !map_get(&page->cited, i) && count++ < most))
			print_row(page, i);
	}
	fputs("</table>", page->out);
	if (count > most)
		fprintf(page->out, "<p class=dim>%zu more are in the JSON report.", count - most);
}

static void print_coverage(const struct page *page, const struct findings *findings)
{
	static const char *const lists[][2] = { { "kernel", "Seen from the kernel's side" },
						{ "hooks", "Seen by hooks, which code can evade" },
						{ "unseen", "Not seen" } };
	json_auto_t *coverage = report_coverage(page->story, findings);
	const json_t *item;
	size_t index;

	fprintf(page->out,
		"\n<h2>Coverage</h2><p>%u events, of which %llu are folded away as repeats or as "
		"what every interpreter does.",
		page->story->count, (unsigned long long)page->story->seen[SECTION_FOLDED]);
	for (size_t i = 0; i < COUNT(lists); i++) {
		fprintf(page->out, "<p>%s:<ul>", lists[i][1]);
		json_array_foreach(json_object_get(coverage, lists[i][0]), index, item)
			html_element(page->out, "li", json_string_value(item));
		fputs("</ul>", page->out);
	}
}

void report_page(FILE *out, const struct story *story, const struct findings *findings)
{
	auto_free char *title = xformat("Inspection of %.200s", json_text(story->facts, "target"));
	struct page page = { out, story };

	html_begin(out, title);
	fprintf(out,
		"\n<div class='banner %s'><strong>%s</strong>: %s <span class=dim>Mode: "
		"%s.</span></div>",
		classes[findings->verdict], verdict_names[findings->verdict],
		report_meaning(story, findings), json_text(story->facts, "mode"));
	print_warnings(&page, findings);
	print_runs(&page);
	fputs("\n<h2>Processes</h2>", out);
	print_children(&page, 0, 0);
	if (story->actor_count > PROCESSES_MAX)
		fprintf(out, "<p class=dim>%u more are in the JSON report.",
			story->actor_count - PROCESSES_MAX);
	fputs("\n<h2>Timeline</h2>", out);
	print_rows(&page, false, ROWS_MAX);
	fprintf(out, "\n<h2>Libraries and modules</h2><details><summary>%llu loaded</summary>",
		(unsigned long long)story->seen[SECTION_IMPORTS]);
	print_rows(&page, true, IMPORTS_MAX);
	fputs("</details>", out);
	print_coverage(&page, findings);
	html_end(out);
	map_free(&page.cited);
}
