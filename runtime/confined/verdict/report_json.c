/* The report is written an item at a time: as one value, a million events would take gigabytes. */
#include "runtime/confined/verdict/describe.h"
#include "runtime/confined/verdict/report.h"

static void print_item(FILE *out, json_t *item, bool is_first)
{
	auto_buffer struct buffer text = { 0 };

	json_write(&text, item, 0);
	json_decref(item);
	fprintf(out, "%s\n  %.*s", is_first ? "" : ",", (int)buffer_length(&text) - 1,
		buffer_text(&text));
}

static void print_warnings(FILE *out, const struct timeline *timeline,
			   const struct findings *findings)
{
	for (size_t i = 0; i < findings->warnings.count; i++) {
		const struct warning *warning = &findings->warnings.items[i];
		bool is_accepted = warning->severity == VERDICT_SAFE;
		json_t *item = must(json_pack(
			"{s:s, s:s, s:b, s:o, s:[]}", "rule", warning->rule, "severity",
			verdict_names[is_accepted ? VERDICT_SUSPICIOUS : warning->severity],
			"accepted", is_accepted, "message",
			json_from_span(span_of(warning->message)), "evidence"));

		for (size_t j = 0; j < warning->evidence_count; j++)
			json_array_append_new(json_object_get(item, "evidence"),
					      describe_step(timeline, warning->evidence[j]));
		print_item(out, item, i == 0);
	}
}

static void print_section(FILE *out, const struct timeline *timeline, enum section section,
			  const char *name)
{
	size_t printed = 0;

	fprintf(out, "],\n \"%s\": [", name);
	for (uint32_t i = 1; i <= timeline->count; i++)
		if (timeline->steps[i].section == section)
			print_item(out, describe_step(timeline, i), printed++ == 0);
}

static void print_processes(FILE *out, const struct timeline *timeline)
{
	fputs("],\n \"processes\": [", out);
	for (uint32_t i = 1; i < timeline->process_count; i++) {
		const struct process *process = &timeline->processes[i];
		json_t *item = must(json_pack(
			"{s:I, s:o, s:o}", "pid", (json_int_t)process->pid, "parent",
			process->parent ? json_integer(timeline->processes[process->parent].pid) :
					  json_null(),
			"exit_code",
			process->exit ? json_integer(timeline->steps[process->exit].event->number) :
					json_null()));
		json_auto_t *last =
			process->program ? describe_step(timeline, process->program) : NULL;
		json_t *programs = json_member_array(item, "programs");

		json_object_set(item, "argv", json_object_get(last, "argv"));
		for (uint32_t step = process->program; step && timeline->steps[step].process == i;
		     step = timeline->steps[step].program)
			json_array_insert_new(programs, 0, describe_step(timeline, step));
		print_item(out, item, i == 1);
	}
}

/* clang-format off */
const struct coverage report_coverage[] = {
	{ "kernel", "Seen from the kernel's side",
	  { "files", "programs", "libraries and modules that are files", "DNS names and datagrams",
	    "connections, requests and streams" } },
	{ "hooks", "Seen by hooks, which code can evade",
	  { "variables read through getenv, Python's os.environ or Node's process.env",
	    "the names of modules that Python and Node import", "code that Python or Node evaluates" } },
	{ "unseen", "Not seen",
	  { "variables read by a shell, by Perl, by a static program, or by code that avoids the hooks",
	    "what the program encrypts itself, or sends in TLS over a raw connection outside a honeypot",
	    "the true path of a call whose program changes it from another thread meanwhile",
	    "whatever it would do on another day, or with other input" } },
};
/* clang-format on */

static json_t *coverage_of(const struct timeline *timeline, const struct findings *findings)
{
	static const char *const purposes[PURPOSES] = { "as given", "setup",    "mcp",
							"module",   "import",   "arguments",
							"example",  "fragment", "forced" };
	const struct inspection_facts *facts = timeline->facts;
	json_t *object = must(
		json_pack("{s:s, s:s, s:b, s:o, s:o}", "mode", inspection_names[facts->mode],
			  "target", facts->target, "complete", findings->gaps.count == 0, "gaps",
			  json_from_strings(&findings->gaps), "runs", facts_runs_json(facts)));
	auto_free char *meaning = report_meaning(timeline, findings);

	for (size_t i = 0; i < facts->runs.count; i++)
		json_put_text(json_array_get(json_object_get(object, "runs"), i), "purpose",
			      purposes[timeline->plan->attempts.items[i].purpose]);
	json_object_set_new(object, "meaning", json_from_span(span_of(meaning)));
	json_object_set_new(object, "missing", json_from_strings(&findings->missing));
	json_object_set_new(object, "notes", json_from_strings(&findings->notes));
	json_object_set_new(object, "accepted", json_from_strings(findings->accepted));
	json_put_number(object, "setup_events", timeline->setup_count);
	json_put_number(object, "duration_ms", facts->duration_ms);
	json_put_number(object, "events", timeline->count);
	json_put_number(object, "folded", timeline->seen[SECTION_FOLDED]);
	json_put_number(object, "lost", timeline->lost);
	for (size_t i = 0; i < COUNT(report_coverage); i++)
		for (const char *const *item = report_coverage[i].items; *item; item++)
			json_array_append_new(json_member_array(object, report_coverage[i].key),
					      json_string(*item));
	return object;
}

void report_json(FILE *out, const struct timeline *timeline, const struct findings *findings)
{
	fprintf(out, "{\"verdict\": \"%s\",\n \"warnings\": [", verdict_names[findings->verdict]);
	print_warnings(out, timeline, findings);
	print_section(out, timeline, SECTION_FILESYSTEM, "filesystem");
	print_section(out, timeline, SECTION_ENVIRONMENT, "environment");
	print_section(out, timeline, SECTION_NETWORK, "network");
	print_processes(out, timeline);
	print_section(out, timeline, SECTION_IMPORTS, "imports");
	fputs("],\n \"coverage\":", out);
	print_item(out, coverage_of(timeline, findings), true);
	fputs("}\n", out);
}
