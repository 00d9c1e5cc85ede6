/* Lists the reasons why a run may not show all that the code would do. It is the last rule. */
#include "runtime/confined/verdict/describe.h"
#include "runtime/confined/verdict/hash_map.h"
#include "runtime/confined/verdict/rules.h"

static void add_once(struct findings *findings, char *gap)
{
	if (findings->gaps.count < WARNINGS_MAX && !strings_contain(&findings->gaps, gap))
		strings_add(&findings->gaps, gap);
	free(gap);
}

/* Maps the path of every script but the first, and of the folders above it, to its run's index. */
static void index_later_scripts(const struct inspection_facts *facts, struct hash_map *scripts)
{
	for (size_t i = 1; i < facts->runs.count; i++) {
		auto_free char *path = xformat("/workspace/%s", facts->runs.items[i].script);

		for (struct span part = span_of(path); part.length > strlen("/workspace");
		     part.length--)
			if (path[part.length] == '/' || path[part.length] == '\0')
				hash_map_set(scripts, part, (uint32_t)i);
	}
}

static void find_in_steps(const struct timeline *timeline, struct findings *findings)
{
	struct hash_map scripts = { 0 };

	index_later_scripts(timeline->facts, &scripts);
	for (uint32_t i = 1; i <= timeline->count; i++) {
		const struct trace_event *event = timeline->steps[i].event;
		bool changes =
			!event->error && event->type >= TRACE_WRITE && event->type <= TRACE_LINK;

		if (event->type == TRACE_REFUSAL &&
		    span_starts(trace_rest(event, 1), TLS_BROKEN_OFF))
			add_once(findings, xformat("nothing was sent to %.80s, because %.200s",
						   event->text, trace_text(event, 1)));
		for (size_t text = 0; changes && text < 2; text++) {
			uint32_t run = hash_map_get(&scripts, span_of(trace_text(event, text)));

			if (run)
				add_once(findings,
					 xformat("%.200s was changed, so what ran may not be the "
						 "original",
						 timeline->facts->runs.items[run].script));
		}
	}
	hash_map_free(&scripts);
}

void rule_incomplete(const struct timeline *timeline, struct findings *findings)
{
	const struct inspection_facts *facts = timeline->facts;

	if (facts->runs.count == 0)
		strings_add(&findings->gaps, "it has no script, so nothing was run");
	for (size_t i = 0; i < facts->runs.count; i++)
		if (facts->runs.items[i].status != RUN_FINISHED)
			strings_adopt(&findings->gaps, describe_run(&facts->runs.items[i]));
	find_in_steps(timeline, findings);
	if (timeline->lost > 0)
		strings_adopt(&findings->gaps, xformat("%llu events were only counted: they came "
						       "past the limit, or could not be read",
						       (unsigned long long)timeline->lost));
	for (size_t i = 0; i < findings->gaps.count; i++)
		findings_warn(findings, "incomplete", VERDICT_SUSPICIOUS, NULL,
			      "not all was seen: %s", findings->gaps.items[i]);
}
