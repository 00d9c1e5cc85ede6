/* The report as a page: the verdict, the warnings, the process tree and the timeline. */

#include "runtime/confined/verdict/describe.h"
#include "runtime/confined/verdict/report.h"
#include "runtime/lib/base/html.h"

/* A step that a warning cites is shown even beyond these limits. */
enum { ROWS_MAX = 5000, PROCESSES_MAX = 2000, NESTING_MAX = 40, IMPORTS_MAX = 2000 };

static const char *const classes[] = { "good", "doubtful", "bad" };

struct page {
	FILE *out;
	const struct timeline *timeline;
	uint8_t *cited; /* by step, the worst verdict that it is evidence for */
};

static void print_warnings(struct page *page, const struct findings *findings)
{
	for (const struct warning *warning = findings->warnings.items;
	     warning < findings->warnings.items + findings->warnings.count; warning++) {
		fprintf(page->out, "\n<div class='card %s'>", classes[warning->severity]);
		html_element(page->out, "strong", warning->message);
		fprintf(page->out, " <span class=dim>%s%s</span><ol>", warning->rule,
			warning->severity == VERDICT_SAFE ? ", accepted" : "");
		for (size_t i = 0; i < warning->evidence_count; i++) {
			uint32_t step = warning->evidence[i];
			auto_free char *line = describe_line(page->timeline, step);

			if (page->cited[step] < warning->severity)
				page->cited[step] = (uint8_t)warning->severity;
			fprintf(page->out, "<li><a href=#e%u>", step);
			html_element(page->out, "code", line);
			fputs("</a>", page->out);
		}
		fputs("</ol></div>", page->out);
	}
}

static void print_run(FILE *out, const struct timeline *timeline, size_t index)
{
	const struct run *run = &timeline->facts->runs.items[index];
	auto_free char *outcome = describe_run(timeline, index),
		       *output = xformat("%.*s%.*s", SPAN_ARGS(run->outputs[RUN_STDOUT]),
					 SPAN_ARGS(run->outputs[RUN_STDERR]));

	fputs("<details>", out);
	html_element(out, "summary", outcome);
	html_element(out, "pre", *output ? output : "It printed nothing.");
	fputs("</details>", out);
}

static void print_children(const struct page *page, uint32_t parent, int depth)
{
	const struct timeline *timeline = page->timeline;

	fputs("<ul>", page->out);
	for (uint32_t i = parent + 1; i < smaller(timeline->process_count, PROCESSES_MAX); i++) {
		const struct process *process = &timeline->processes[i];

		if (process->parent != parent)
			continue;

		auto_free char *ran =
			process->program && timeline->steps[process->program].process == i ?
				describe_action(timeline, process->program) :
				NULL;
		auto_free char *line = xformat(
			"%.300s", ran ? span_after(span_of(ran), strlen("ran ")).data : "(a fork)");
		fprintf(page->out, "\n<li><span class=dim>%u</span> ", process->pid);
		html_element(page->out, "code", line);
		if (process->exit && timeline->steps[process->exit].event->number)
			fprintf(page->out, " <span class=dim>exit %u</span>",
				timeline->steps[process->exit].event->number);
		if (depth < NESTING_MAX)
			print_children(page, i, depth + 1);
	}
	fputs("</ul>", page->out);
}

static void print_row(const struct page *page, uint32_t number)
{
	const struct trace_event *event = page->timeline->steps[number].event;
	auto_free char *process = describe_process(page->timeline, number),
		       *what = describe_action(page->timeline, number);
	struct span payload = describe_payload(page->timeline, number),
		    headers = event->type == TRACE_REQUEST ? trace_rest(event, 3) : span_of("");
	uint32_t verdict = page->cited[number];

	fprintf(page->out, "\n<tr id=e%u class='%s'><td class=dim>%.1f</td>", number,
		verdict ? classes[verdict] : "", describe_milliseconds(page->timeline, number));
	html_element(page->out, "td", process);
	fputs("<td>", page->out);
	html_text(page->out, span_first(span_of(what), PAYLOAD_SHOWN_MAX));
	if (event->error)
		fprintf(page->out, " <span class=dim>%s</span>", strerror(event->error));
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
	for (uint32_t i = 1; i <= page->timeline->count; i++) {
		enum section section = page->timeline->steps[i].section;
		bool belongs = section > SECTION_FOLDED && (section == SECTION_IMPORTS) == imports;

		if ((!imports && page->cited[i]) || (belongs && !page->cited[i] && count++ < most))
			print_row(page, i);
	}
	fputs("</table>", page->out);
	if (count > most)
		fprintf(page->out, "<p class=dim>%zu more are in the JSON report.", count - most);
}

static void print_coverage(FILE *out, const struct timeline *timeline)
{
	fprintf(out,
		"\n<h2>Coverage</h2><p>%u events, of which %llu are folded away as repeats or as "
		"what every interpreter does.",
		timeline->count, (unsigned long long)timeline->seen[SECTION_FOLDED]);
	for (size_t i = 0; i < COUNT(report_coverage); i++) {
		fprintf(out, "<p>%s:<ul>", report_coverage[i].heading);
		for (const char *const *item = report_coverage[i].items; *item; item++)
			html_element(out, "li", *item);
		fputs("</ul>", out);
	}
}

void report_page(FILE *out, const struct timeline *timeline, const struct findings *findings)
{
	auto_free char *title = xformat("Inspection of %.200s", timeline->facts->target),
		       *meaning = report_meaning(timeline, findings);
	auto_free uint8_t *cited = xcalloc(timeline->count + 1, 1);
	struct page page = { out, timeline, cited };

	html_begin(out, title);
	fprintf(out, "\n<div class='banner %s'><strong>%s</strong>: ", classes[findings->verdict],
		verdict_names[findings->verdict]);
	html_text(out, span_of(meaning));
	fprintf(out, " <span class=dim>Mode: %s.</span></div>",
		inspection_names[timeline->facts->mode]);
	print_warnings(&page, findings);
	for (size_t i = 0; i < findings->notes.count; i++)
		html_element(out, "p", findings->notes.items[i]);
	fputs("\n<h2>What ran</h2>", out);
	for (size_t i = 0; i < timeline->facts->runs.count; i++)
		print_run(out, timeline, i);
	fputs("\n<h2>Processes</h2>", out);
	print_children(&page, 0, 0);
	if (timeline->process_count > PROCESSES_MAX)
		fprintf(out, "<p class=dim>%u more are in the JSON report.",
			timeline->process_count - PROCESSES_MAX);
	fputs("\n<h2>Timeline</h2>", out);
	print_rows(&page, false, ROWS_MAX);
	fprintf(out, "\n<h2>Libraries and modules</h2><details><summary>%llu loaded</summary>",
		(unsigned long long)timeline->seen[SECTION_IMPORTS]);
	print_rows(&page, true, IMPORTS_MAX);
	fputs("</details>", out);
	print_coverage(out, timeline);
	html_end(out);
}
