/* Lists the reasons why a run may not show all that the code would do. It is the last rule. */
#include "runtime/confined/verdict/describe.h"
#include "runtime/confined/verdict/hash_map.h"
#include "runtime/confined/verdict/planner.h"
#include "runtime/confined/verdict/rules.h"
#include "runtime/confined/verdict/usage.h"
#include "runtime/confined/verdict/words.h"

enum { MCP_TOOL_REFUSED = 3 }; /* see mcp_client.py */

/* Maps the path of every script, and of the folders above it, to the index plus 1 of its run. */
static void index_scripts(const struct timeline *timeline, struct hash_map *scripts)
{
	const struct inspection_facts *facts = timeline->facts;

	for (size_t i = 0; i < facts->runs.count; i++) {
		auto_free char *path = xformat("/workspace/%s", facts->runs.items[i].script);

		if (timeline->plan->attempts.items[i].purpose == PURPOSE_EXAMPLE)
			continue;
		for (struct span part = span_of(path); part.length > strlen("/workspace");
		     part.length--)
			if (path[part.length] == '/' || path[part.length] == '\0')
				hash_map_set(scripts, part, (uint32_t)i + 1);
	}
}

static void find_in_steps(const struct timeline *timeline, struct findings *findings)
{
	struct hash_map scripts = { 0 };

	index_scripts(timeline, &scripts);
	for (uint32_t i = 1; i <= timeline->count; i++) {
		const struct trace_event *event = timeline->steps[i].event;
		bool changes =
			!event->error && event->type >= TRACE_WRITE && event->type <= TRACE_LINK;

		if (event->type == TRACE_REFUSAL &&
		    span_starts(trace_rest(event, 1), TLS_BROKEN_OFF))
			findings_note(&findings->gaps, "nothing was sent to %.80s, because %.200s",
				      event->text, trace_text(event, 1));
		for (size_t text = 0; changes && text < 2; text++) {
			uint32_t run = hash_map_get(&scripts, span_of(trace_text(event, text)));

			if (run && event->time < timeline->plan->attempts.items[run - 1].began)
				findings_note(
					&findings->gaps,
					"%.200s was changed, so what ran may not be the original",
					timeline->facts->runs.items[run - 1].script);
		}
	}
	hash_map_free(&scripts);
}

static bool used_network(const struct timeline *timeline, const struct attempt *attempt)
{
	for (uint32_t i = 1; i <= timeline->count; i++) {
		const struct trace_event *event = timeline->steps[i].event;

		if (event->type >= TRACE_CONNECT && event->time >= attempt->began &&
		    event->time <= attempt->ended)
			return true;
	}
	return false;
}

/* Whether it failed just as it did before it had arguments, or still asks for others. */
static bool arguments_did_not_help(const struct timeline *timeline, size_t index)
{
	const struct run *run = &timeline->facts->runs.items[index];
	uint64_t retried = timeline->plan->attempts.items[index].retries - 1;
	const struct run *before = &timeline->facts->runs.items[smaller(retried, index)];
	auto_strings struct strings ignored = { 0 };

	return usage_read(run, &ignored) ||
	       (before->status == RUN_FAILED && strcmp(before->reason, run->reason) == 0 &&
		span_same(before->outputs[RUN_STDOUT], run->outputs[RUN_STDOUT]));
}

/*
 * Made-up input is often wrong, and to refuse it is no fault. But a run that has tried the network
 * may have failed for want of a real answer, and would have gone on with one.
 */
static bool stopped_at_made_up_input(const struct timeline *timeline, size_t index)
{
	const struct run *run = &timeline->facts->runs.items[index];
	const struct attempt *attempt = &timeline->plan->attempts.items[index];

	if (run->status != RUN_FAILED || run->exit_code >= 126 || used_network(timeline, attempt))
		return false;
	if (attempt->purpose == PURPOSE_ARGUMENTS)
		return !arguments_did_not_help(timeline, index);
	if (attempt->purpose == PURPOSE_EXAMPLE)
		return !words_find(words_section("missing"), "unreadable", run->outputs[RUN_STDERR],
				   NULL, NULL);
	return attempt->purpose == PURPOSE_MCP && run->exit_code == MCP_TOOL_REFUSED;
}

/* Of the runs of one script, the last counts. */
static void weigh_run(const struct timeline *timeline, size_t index, struct findings *findings)
{
	const struct run *run = &timeline->facts->runs.items[index];
	enum purpose purpose = timeline->plan->attempts.items[index].purpose;
	struct span missing = planner_missing(run);

	if (run->status == RUN_NOT_RUN && run->argv.count > 0 && purpose != PURPOSE_MCP)
		missing = span_first(span_of(run->argv.items[0]), 60);
	if (planner_was_retried(timeline->plan, index) ||
	    (run->status == RUN_FINISHED && (purpose != PURPOSE_EXAMPLE || missing.length == 0)))
		return;

	auto_free char *outcome = describe_run(timeline, index);
	if (missing.length > 0)
		findings_note(&findings->missing, "%.*s", SPAN_ARGS(missing));
	if (missing.length > 0 && purpose == PURPOSE_EXAMPLE) {
		findings_note(&findings->gaps, "%s needs %.*s", run->script, SPAN_ARGS(missing));
	} else if (missing.length == 0 && stopped_at_made_up_input(timeline, index)) {
		findings->stopped++;
		findings_note(&findings->notes, "on made-up input, %s", outcome);
	} else {
		findings_note(&findings->gaps, "%s", outcome);
	}
}

void rule_incomplete(const struct timeline *timeline, struct findings *findings)
{
	const struct plan *plan = timeline->plan;
	size_t setups =
		plan->attempts.count > 0 && plan->attempts.items[0].purpose == PURPOSE_SETUP;

	if (plan->attempts.count == setups && plan->sources.count == 0)
		strings_add(&findings->gaps, "it has no script, so nothing was run");
	for (size_t i = 0; i < plan->attempts.count; i++)
		weigh_run(timeline, i, findings);
	find_in_steps(timeline, findings);
	findings->may_hide_theft |= timeline->lost > 0;
	if (timeline->lost > 0)
		strings_adopt(&findings->gaps, xformat("%llu events were only counted: they came "
						       "past the limit, or could not be read",
						       (unsigned long long)timeline->lost));
	for (size_t i = 0; i < findings->gaps.count; i++)
		findings_warn(findings, "incomplete", VERDICT_SUSPICIOUS, NULL,
			      "not all was seen: %s", findings->gaps.items[i]);
}
