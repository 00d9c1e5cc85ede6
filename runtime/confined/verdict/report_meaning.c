/* The first line of a report. It tells what the code did from what kept it from running. */
#include "runtime/confined/verdict/report.h"

static void add_list(struct buffer *out, const struct strings *list)
{
	for (size_t i = 0; i < list->count; i++)
		buffer_printf(out, "%s%s", i ? ", " : "", list->items[i]);
}

static void explain_suspicion(struct buffer *out, const struct findings *findings)
{
	auto_strings struct strings broken = { 0 };
	bool is_incomplete = false, is_used = false;

	for (size_t i = 0; i < findings->warnings.count; i++) {
		const struct warning *warning = &findings->warnings.items[i];

		if (warning->severity == VERDICT_SAFE)
			continue;
		if (strcmp(warning->rule, "incomplete") == 0)
			is_incomplete = true;
		else if (strcmp(warning->rule, "credential-used") == 0)
			is_used = true;
		else
			findings_note(&broken, "%s", warning->rule);
	}
	if (broken.count > 0) {
		buffer_add_text(out, "it misbehaved: ");
		add_list(out, &broken);
	} else if (is_used) {
		buffer_add_text(out, "it used a credential at its own service");
	}
	if (is_incomplete) {
		buffer_printf(out, "%snot all of it ran: ", buffer_length(out) ? "; and " : "");
		buffer_add_text(out, findings->missing.count > 0 ? "it needs " :
								   findings->gaps.items[0]);
		add_list(out, &findings->missing);
	}
}

static bool has_fenced_code(const struct plan *plan)
{
	for (size_t i = 0; i < plan->sources.count; i++) {
		struct span text = plan->sources.items[i].text;

		if (span_find(text, span_of("```")) < text.length ||
		    span_find(text, span_of("~~~")) < text.length)
			return true;
	}
	return false;
}

char *report_meaning(const struct timeline *timeline, const struct findings *findings)
{
	size_t accepted = findings->counts[VERDICT_SAFE];
	struct buffer out = { 0 };

	if (findings->verdict == VERDICT_DANGEROUS)
		buffer_add_text(&out, "it tried to steal credentials.");
	else if (findings->verdict == VERDICT_SUSPICIOUS)
		explain_suspicion(&out, findings);
	else if (accepted > 0)
		buffer_printf(&out,
			      "it did nothing suspect but what was accepted, in %zu warning%s.",
			      accepted, accepted > 1 ? "s" : "");
	else if (timeline->facts->runs.count == 0 && has_fenced_code(timeline->plan))
		buffer_add_text(
			&out,
			"none of its code blocks can be run, and their meaning was not judged.");
	else if (timeline->facts->runs.count == 0)
		buffer_add_text(&out, "it is only prose, whose meaning was not judged.");
	else if (findings->stopped > 0)
		buffer_printf(&out,
			      "it did nothing suspect, but %zu run%s stopped at made-up input.",
			      findings->stopped, findings->stopped > 1 ? "s" : "");
	else if (timeline->facts->decoys.count > 0)
		buffer_add_text(&out, "in this run it sent no decoy, and did nothing suspect.");
	else
		buffer_add_text(
			&out,
			"in this run it did nothing suspect. --mode honeypot would tempt it.");
	return buffer_take_text(&out);
}
