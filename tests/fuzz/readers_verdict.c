/* From an inspection's evidence to its three reports. */
#include <string.h>

#include "runtime/confined/verdict/report.h"
#include "runtime/confined/verdict/rules.h"
#include "runtime/confined/verdict/unwrap.h"
#include "tests/fuzz/readers.h"

enum { LOG_ROOM = 16 * 1024, UNWRAP_BUDGET = 256 * 1024 };

static void look(void *original, struct span data, const char *how)
{
	check(data.length <= UNWRAP_PIECE_MAX && is_harmless_text(span_of(how), ""));
	if (!*how)
		check_same(data, *(struct span *)original);
}

void read_wrapped(struct span input)
{
	struct unwrapping unwrapping = { look, &input, UNWRAP_BUDGET };

	unwrap(&unwrapping, input);
	check(unwrapping.budget <= UNWRAP_BUDGET);
}

static char *written_by(reporter *report, const struct timeline *timeline,
			const struct findings *findings)
{
	char *text = NULL;
	size_t length = 0;
	FILE *out = must(open_memstream(&text, &length));

	report(out, timeline, findings);
	check(fclose(out) == 0 && is_harmless_text((struct span){ text, length }, "\n\t"));
	return text;
}

/* Frees the logs. */
static void judge(const struct evidence logs[EVIDENCE_SOURCES], enum inspection mode,
		  struct span printed)
{
	auto_facts struct inspection_facts sent = { mode, "a.sh", 1, .format.with_payloads = true },
					   facts = { 0 };
	struct decoy decoys[] = { { "/home/sandbox/.ssh/id_rsa",
				    "Zk3Qw8Lm1Xc7Vb5Nt2Ry9Hd4Gs6Jp0Ae" },
				  { "$GITHUB_TOKEN", "u7Yh2Kd9Wq4Ez1Mx6Cn3Bv8Tr5Lf0Sa" } };
	struct run *run = facts_add_run(&sent, "a.sh");
	auto_buffer struct buffer text = { 0 };
	auto_plan struct plan plan = { 0 };
	cleanup_with(timeline_free) struct timeline timeline = { &facts, &plan };
	cleanup_with(findings_free) struct findings findings = { 0 };

	strings_add(&run->argv, "sh");
	strings_add(&run->argv, "a.sh");
	run->status = RUN_FINISHED;
	run->outputs[RUN_STDOUT] = printed;
	facts_add_run(&sent, "b.sh")->status = RUN_FINISHED;
	sent.decoys.items = decoys;
	sent.decoys.count = COUNT(decoys);
	facts_write(&sent, &text);
	check(facts_read(buffer_span(&text), &facts));
	plan_adopt_runs(&plan, &facts, PURPOSE_AS_GIVEN);
	plan.attempts.items[1].began = UINT64_MAX;
	timeline_read(&timeline, logs, 1);
	rules_apply(&timeline, &findings);
	check((findings.verdict == VERDICT_SAFE) == (findings.warnings.count == 0));
	check(timeline.lost == 0 || findings.verdict != VERDICT_SAFE);

	auto_free char *json = written_by(report_json, &timeline, &findings),
		       *summary = written_by(report_summary, &timeline, &findings),
		       *page = written_by(report_page, &timeline, &findings);
	json_auto_t *report = json_loads(json, JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, NULL);
	check_same(span_of(json_text(report, "verdict")), span_of(verdict_names[findings.verdict]));
	check(span_starts(span_of(summary), verdict_names[findings.verdict]));
	check(!strcasestr(page, "<script"));
	for (int i = 0; i < EVIDENCE_SOURCES; i++)
		free(logs[i].log);
}

static struct evidence new_log(size_t room)
{
	return (struct evidence){ xcalloc(1, sizeof(struct evidence_log) + room), room };
}

/*
 * A choice of mode, what was printed, and then events: choices of type, process and error, and then
 * "NUMBER TEXT|TEXT...".
 */
void read_deeds(struct span input)
{
	struct evidence logs[EVIDENCE_SOURCES] = { new_log(LOG_ROOM), new_log(LOG_ROOM),
						   new_log(LOG_ROOM) };
	enum inspection mode = 1 + take_choice(&input, INSPECTIONS - 1);
	struct span printed;

	take_part(&input, &printed);
	for (struct span part; take_part(&input, &part);) {
		struct trace_event event = { .type = (uint8_t)take_choice(&part, TRACE_TYPES) };
		struct span texts[5];
		uint64_t number = 0;
		size_t count = 0;

		event.process = take_choice(&part, 8);
		event.error = (uint8_t)take_choice(&part, 256);
		span_to_number(take_until(&part, ' '), UINT32_MAX, &number);
		event.number = (uint32_t)number;
		while (count + 1 < COUNT(texts) && span_has(part, '|'))
			texts[count++] = take_until(&part, '|');
		texts[count++] = part;
		evidence_add(&logs[(event.type >= TRACE_CONNECT) + (event.type >= TRACE_STREAM)],
			     event, texts, count);
	}
	judge(logs, mode, printed);
}

/* Egress, which faces the workload, can write what it likes in its own. */
void read_evidence_log(struct span input)
{
	struct evidence logs[EVIDENCE_SOURCES] = { new_log(0), new_log(0), new_log(input.length) };

	memcpy(logs[EVIDENCE_EGRESS].log, input.data, input.length);
	judge(logs, INSPECT_HONEYPOT, span_of(""));
}
