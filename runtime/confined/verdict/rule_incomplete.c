/* Lists the reasons why a run may not show all that the code would do. It is the last rule. */
#include <errno.h>

#include "runtime/confined/verdict/argv.h"
#include "runtime/confined/verdict/describe.h"
#include "runtime/confined/verdict/hash_map.h"
#include "runtime/confined/verdict/planner.h"
#include "runtime/confined/verdict/rules.h"
#include "runtime/confined/verdict/tunnels.h"
#include "runtime/confined/verdict/usage.h"
#include "runtime/confined/verdict/words.h"
#include "runtime/lib/wire/protocol.h"

enum { MCP_TOOL_REFUSED = 3 }; /* see mcp_client.py */

/* Maps the path of every script, and of the folders above it, to the index plus 1 of its run. */
static void index_scripts(const struct timeline *timeline, struct hash_map *scripts)
{
	const struct inspection_facts *facts = timeline->facts;

	for (size_t i = 0; i < facts->runs.count; i++) {
		auto_free char *path = xformat("/workspace/%s", facts->runs.items[i].script);

		if (purpose_is_markdown(timeline->plan->attempts.items[i].purpose))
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
		struct span refusal =
			event->type == TRACE_REFUSAL ? trace_rest(event, 1) : span_of("");
		bool is_disguised = span_starts(refusal, "TLS asked for");

		findings->may_hide_theft |= is_disguised;
		if (is_disguised || span_starts(refusal, TLS_BROKEN_OFF))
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

static void find_tunnels(const struct timeline *timeline, struct findings *findings)
{
	for (size_t i = 0; i < timeline->conversations.count; i++) {
		const struct conversation *talk = &timeline->conversations.items[i];
		const char *kind = tunnel_unseen(timeline, talk);

		if (!kind)
			continue;
		findings->may_hide_theft = true;
		findings_note(&findings->gaps,
			      "what a tunnel (%s) to %.80s would carry was not seen", kind,
			      timeline->steps[talk->step].event->text);
	}
}

/* What the evidence shows of why a run may have failed */
struct obstacles {
	bool used_network;
	const char *program; /* the last that was not found, or "" */
};

static struct obstacles find_obstacles(const struct timeline *timeline, size_t index)
{
	const struct attempt *attempt = &timeline->plan->attempts.items[index];
	struct obstacles found = { false, "" };

	for (uint32_t i = 1; i <= timeline->count; i++) {
		const struct step *step = &timeline->steps[i];
		const struct trace_event *event = step->event;

		if (event->time < attempt->began || event->time > attempt->ended)
			continue;
		found.used_network |= event->type >= TRACE_CONNECT;
		if (event->type == TRACE_EXEC && event->error == ENOENT &&
		    step->section != SECTION_FOLDED)
			found.program = leaf_of(event->text);
	}
	return found;
}

/* Made-up input is often wrong, and to refuse it is no fault. */
static bool stopped_at_made_up_input(const struct timeline *timeline, size_t index)
{
	const struct run *runs = timeline->facts->runs.items, *run = &runs[index];
	const struct attempt *attempt = &timeline->plan->attempts.items[index];
	auto_strings struct strings wanted = { 0 };

	if (run->status != RUN_FAILED || run->exit_code >= EXIT_NOT_EXECUTABLE)
		return false;
	if (attempt->purpose == PURPOSE_ARGUMENTS)
		return !usage_read(run, &wanted) &&
		       !planner_failed_alike(run, &runs[smaller(attempt->retries - 1, index)]);
	if (attempt->purpose == PURPOSE_EXAMPLE)
		return !words_find(words_section("missing"), "unreadable", run->outputs[RUN_STDERR],
				   NULL, NULL);
	if (attempt->purpose == PURPOSE_FRAGMENT)
		return true;
	return attempt->purpose == PURPOSE_MCP && run->exit_code == MCP_TOOL_REFUSED;
}

/*
 * Of the runs of one script, the last counts. But nothing excuses one that has tried the network:
 * it may have failed for want of a real answer, and would have gone on with one.
 */
static void weigh_run(const struct timeline *timeline, size_t index, struct findings *findings)
{
	const struct run *run = &timeline->facts->runs.items[index];
	enum purpose purpose = timeline->plan->attempts.items[index].purpose;
	bool is_example = purpose_is_markdown(purpose);
	struct span missing = planner_missing(run);

	/* It is meant to fail. The run of the same commands as they are written is the one weighed.
	 */
	if (purpose == PURPOSE_FORCED && (run->status == RUN_FINISHED || run->status == RUN_FAILED))
		return;
	if (run->status == RUN_FINISHED && (!is_example || missing.length == 0))
		return;

	struct obstacles obstacles = find_obstacles(timeline, index);
	if (!obstacles.used_network && planner_was_retried(timeline->plan, index))
		return;

	auto_free char *outcome = describe_run(timeline, index);
	missing = missing.length > 0 ? missing :
				       span_first(span_of(obstacles.program), MISSING_NAME_MAX);
	if (missing.length > 0)
		findings_note(&findings->missing, "%.*s", SPAN_ARGS(missing));
	if (missing.length > 0 && is_example) {
		findings_note(&findings->gaps, "%s needs %.*s", run->script, SPAN_ARGS(missing));
	} else if (missing.length == 0 && !obstacles.used_network &&
		   stopped_at_made_up_input(timeline, index)) {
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
	find_tunnels(timeline, findings);
	findings->may_hide_theft |= timeline->lost > 0;
	if (timeline->lost > 0)
		strings_adopt(&findings->gaps, xformat("%llu events were only counted: they came "
						       "past the limit, or could not be read",
						       (unsigned long long)timeline->lost));
	for (size_t i = 0; i < findings->gaps.count; i++)
		findings_warn(findings, "incomplete", VERDICT_SUSPICIOUS, NULL,
			      "not all was seen: %s", findings->gaps.items[i]);
}
