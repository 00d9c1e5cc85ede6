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

static char *written_by(void (*report)(FILE *, const struct story *, const struct findings *),
			const struct story *story, const struct findings *findings)
{
	char *text = NULL;
	size_t length = 0;
	FILE *out = must(open_memstream(&text, &length));

	report(out, story, findings);
	check(fclose(out) == 0 && is_harmless_text((struct span){ text, length }, "\n\t"));
	return text;
}

/* Frees the logs. */
static void judge(const struct evidence logs[WITNESSES], const char *mode, struct span printed)
{
	json_auto_t *facts = must(json_pack(
		"{s:s, s:s, s:i, s:b, s:[{s:s, s:s}, {s:s, s:s}], s:[{s:s, s:[ss], s:s, s:o}, "
		"{s:s, s:s}]}",
		"mode", mode, "target", "a.sh", "duration_ms", 1, "payloads", true, "decoys",
		"name", "/home/sandbox/.ssh/id_rsa", "secret", "Zk3Qw8Lm1Xc7Vb5Nt2Ry9Hd4Gs6Jp0Ae",
		"name", "$GITHUB_TOKEN", "secret", "u7Yh2Kd9Wq4Ez1Mx6Cn3Bv8Tr5Lf0Sa", "runs",
		"script", "a.sh", "argv", "sh", "a.sh", "status", "finished", "stdout",
		json_from_span(printed), "script", "b.sh", "status", "finished"));
	cleanup_with(story_free) struct story story = { facts };
	cleanup_with(findings_free) struct findings findings = { 0 };

	story_read(&story, logs);
	rules_apply(&story, &findings);
	check((findings.verdict == VERDICT_SAFE) == (findings.warnings.count == 0));
	check(story.lost == 0 || findings.verdict != VERDICT_SAFE);

	auto_free char *json = written_by(report_json, &story, &findings),
		       *summary = written_by(report_summary, &story, &findings),
		       *page = written_by(report_page, &story, &findings);
	json_auto_t *report = json_loads(json, JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, NULL);
	check_same(span_of(json_text(report, "verdict")), span_of(verdict_names[findings.verdict]));
	check(span_starts(span_of(summary), verdict_names[findings.verdict]));
	check(!strcasestr(page, "<script"));
	for (int i = 0; i < WITNESSES; i++)
		free(logs[i].log);
}

static struct evidence new_log(size_t room)
{
	return (struct evidence){ xcalloc(1, sizeof(struct evidence_log) + room), room };
}

/*
 * A choice of mode, what was printed, and then deeds: choices of type, process and error, and then
 * "NUMBER TEXT|TEXT...".
 */
void read_deeds(struct span input)
{
	struct evidence logs[WITNESSES] = { new_log(LOG_ROOM), new_log(LOG_ROOM),
					    new_log(LOG_ROOM) };
	const char *mode = inspection_names[1 + take_choice(&input, INSPECTIONS - 1)];
	struct span printed;

	take_part(&input, &printed);
	for (struct span part; take_part(&input, &part);) {
		struct deed deed = { .type = (uint8_t)take_choice(&part, DEED_TYPES) };
		struct span texts[5];
		uint64_t number = 0;
		size_t count = 0;

		deed.process = take_choice(&part, 8);
		deed.error = (uint8_t)take_choice(&part, 256);
		span_to_number(take_until(&part, ' '), UINT32_MAX, &number);
		deed.number = (uint32_t)number;
		while (count + 1 < COUNT(texts) && span_has(part, '|'))
			texts[count++] = take_until(&part, '|');
		texts[count++] = part;
		evidence_add(&logs[(deed.type >= DEED_CONNECT) + (deed.type >= DEED_STREAM)], deed,
			     texts, count);
	}
	judge(logs, mode, printed);
}

/* Egress, which faces the workload, can write what it likes in its own. */
void read_evidence_log(struct span input)
{
	struct evidence logs[WITNESSES] = { new_log(0), new_log(0), new_log(input.length) };

	memcpy(logs[WITNESS_EGRESS].log, input.data, input.length);
	judge(logs, "honeypot", span_of(""));
}
