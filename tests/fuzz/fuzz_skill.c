/* A skill's Markdown, a script's text, and what that prints. The planning always comes to an end.
 */
#include "runtime/confined/verdict/planner.h"
#include "runtime/confined/verdict/report.h"
#include "runtime/confined/verdict/rules.h"
#include "tests/fuzz/support.h"

enum { ROUNDS_MAX = 6 }; /* as a module, three guesses, the examples, and one that finds nothing */

/* Has each run that is planned fail with these errors. Returns how many there were. */
static size_t fail_next_round(struct inspection_facts *facts, struct plan *plan, struct span errors)
{
	auto_facts struct inspection_facts more = { facts->mode };
	auto_plan struct plan reasons = { 0 };

	planner_next(facts, plan, &more, &reasons);
	for (size_t i = 0; i < more.runs.count; i++) {
		struct run *next = &more.runs.items[i],
			   *run = plan_add_run(plan, facts, next->script,
					       reasons.attempts.items[i]);

		check((next->argv.count > 0) == !*next->reason);
		check(reasons.attempts.items[i].retries < facts->runs.count);
		run->argv = next->argv;
		next->argv = (struct strings){ 0 };
		run->status = RUN_FAILED;
		run->outputs[RUN_STDERR] = errors;
	}
	return more.runs.count;
}

void fuzz_one(struct span input)
{
	auto_facts struct inspection_facts facts = { INSPECT_HONEYPOT, "skill" };
	auto_plan struct plan plan = { 0 };
	struct source sources[] = { { "SKILL.md", span_of(""), true, "" },
				    { "p/a.py", span_of(""), false, "" } };
	struct run *run = plan_add_run(&plan, &facts, "p/a.py", (struct attempt){ 0 });
	cleanup_with(findings_free) struct findings findings = { 0 };
	struct timeline timeline = { &facts, &plan };

	take_part(&input, &sources[0].text);
	take_part(&input, &sources[1].text);
	plan.sources.items = sources;
	plan.sources.count = COUNT(sources);
	strings_add(&run->argv, "python3");
	run->status = RUN_FAILED;
	run->outputs[RUN_STDERR] = input;
	for (int round = 1; fail_next_round(&facts, &plan, input) > 0; round++)
		check(round < ROUNDS_MAX && facts.runs.count <= RUNS_MAX + 1);

	/* The script has failed in the same way each time, which no text can excuse. */
	rules_apply(&timeline, &findings);
	check(findings.verdict == VERDICT_SUSPICIOUS);

	auto_free char *meaning = report_meaning(&timeline, &findings);
	check(strstr(meaning, "not all of it ran"));
}
