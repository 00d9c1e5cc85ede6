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

static void print_warnings(FILE *out, const struct story *story, const struct findings *findings)
{
	for (size_t i = 0; i < findings->warnings.count; i++) {
		const struct warning *warning = &findings->warnings.items[i];
		json_t *item =
			must(json_pack("{s:s, s:s, s:o, s:[]}", "rule", warning->rule, "severity",
				       verdict_names[warning->severity], "message",
				       json_from_span(span_of(warning->message)), "evidence"));

		for (size_t j = 0; j < warning->evidence_count; j++)
			json_array_append_new(json_object_get(item, "evidence"),
					      describe_step(story, warning->evidence[j]));
		print_item(out, item, i == 0);
	}
}

static void print_section(FILE *out, const struct story *story, enum section section,
			  const char *name)
{
	size_t printed = 0;

	fprintf(out, "],\n \"%s\": [", name);
	for (uint32_t i = 1; i <= story->count; i++)
		if (story->steps[i].section == section)
			print_item(out, describe_step(story, i), printed++ == 0);
}

static void print_processes(FILE *out, const struct story *story)
{
	fputs("],\n \"processes\": [", out);
	for (uint32_t i = 1; i < story->actor_count; i++) {
		const struct actor *actor = &story->actors[i];
		json_t *item = must(json_pack(
			"{s:I, s:o, s:o}", "pid", (json_int_t)actor->pid, "parent",
			actor->parent ? json_integer(story->actors[actor->parent].pid) :
					json_null(),
			"exit_code",
			actor->exit ? json_integer(story->steps[actor->exit].deed->number) :
				      json_null()));
		json_auto_t *last = actor->program ? describe_step(story, actor->program) : NULL;
		json_t *programs = json_member_array(item, "programs");

		json_object_set(item, "argv", json_object_get(last, "argv"));
		for (uint32_t step = actor->program; step && story->steps[step].process == i;
		     step = story->steps[step].program)
			json_array_insert_new(programs, 0, describe_step(story, step));
		print_item(out, item, i == 1);
	}
}

json_t *report_coverage(const struct story *story, const struct findings *findings)
{
	return must(json_pack(
		"{s:O, s:O, s:b, s:o, s:O, s:O, s:I, s:I, s:I, s:[sssss], s:[sss], s:[ssss]}",
		"mode", json_object_get(story->facts, "mode"), "target",
		json_object_get(story->facts, "target"), "complete", findings->gaps.count == 0,
		"gaps", json_from_strings(&findings->gaps), "runs",
		json_object_get(story->facts, "runs"), "duration_ms",
		json_object_get(story->facts, "duration_ms"), "events", (json_int_t)story->count,
		"folded", (json_int_t)story->seen[SECTION_FOLDED], "lost", (json_int_t)story->lost,
		"kernel", "files", "programs", "libraries and modules that are files",
		"DNS names and datagrams", "connections, requests and streams", "hooks",
		"variables read through getenv, Python's os.environ or Node's process.env",
		"the names of modules that Python and Node import",
		"code that Python or Node evaluates", "unseen",
		"variables read by a shell, by Perl, by a static program, or by code that avoids "
		"the hooks",
		"what the program encrypts itself, or sends in TLS over a raw connection outside a "
		"honeypot",
		"the true path of a call whose program changes it from another thread meanwhile",
		"whatever it would do on another day, or with other input"));
}

void report_json(FILE *out, const struct story *story, const struct findings *findings)
{
	fprintf(out, "{\"verdict\": \"%s\",\n \"warnings\": [", verdict_names[findings->verdict]);
	print_warnings(out, story, findings);
	print_section(out, story, SECTION_FILESYSTEM, "filesystem");
	print_section(out, story, SECTION_ENVIRONMENT, "environment");
	print_section(out, story, SECTION_NETWORK, "network");
	print_processes(out, story);
	print_section(out, story, SECTION_IMPORTS, "imports");
	fputs("],\n \"coverage\":", out);
	print_item(out, report_coverage(story, findings), true);
	fputs("}\n", out);
}
