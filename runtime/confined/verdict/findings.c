#include "runtime/confined/verdict/findings.h"

const char *const verdict_names[] = { "SAFE", "SUSPICIOUS", "DANGEROUS" };

static void cite(struct warning *warning, uint32_t step)
{
	size_t at = 0;

	while (at < warning->evidence_count && warning->evidence[at] < step)
		at++;
	if (warning->evidence_count == EVIDENCE_MAX ||
	    (at < warning->evidence_count && warning->evidence[at] == step))
		return;
	memmove(&warning->evidence[at + 1], &warning->evidence[at],
		(warning->evidence_count++ - at) * sizeof(step));
	warning->evidence[at] = step;
}

void findings_warn(struct findings *findings, const char *rule, enum verdict severity,
		   const uint32_t *steps, const char *format, ...)
{
	struct warning *warning = NULL;
	va_list arguments;

	va_start(arguments, format);
	auto_free char *message = xvformat(format, arguments);
	va_end(arguments);
	if (severity == VERDICT_SUSPICIOUS && strings_contain(findings->accepted, rule) &&
	    !(findings->may_hide_theft && strcmp(rule, "incomplete") == 0))
		severity = VERDICT_SAFE;
	findings->verdict = severity > findings->verdict ? severity : findings->verdict;
	for (size_t i = 0; !warning && i < findings->warnings.count; i++)
		if (strcmp(findings->warnings.items[i].message, message) == 0)
			warning = &findings->warnings.items[i];
	if (!warning && findings->counts[severity]++ >= WARNINGS_MAX)
		return;
	if (!warning) {
		size_t at = findings->warnings.count;

		list_append(&findings->arena, &findings->warnings)->severity = severity;
		for (; at > 0 && findings->warnings.items[at - 1].severity < severity; at--)
			findings->warnings.items[at] = findings->warnings.items[at - 1];
		warning = &findings->warnings.items[at];
		*warning = (struct warning){ rule, arena_copy_text(&findings->arena, message),
					     severity };
	}
	while (steps && *steps)
		cite(warning, *steps++);
}

void findings_note(struct strings *list, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	auto_free char *text = xvformat(format, arguments);
	va_end(arguments);
	if (list->count < WARNINGS_MAX && !strings_contain(list, text))
		strings_add(list, text);
}

void findings_free(struct findings *findings)
{
	strings_free(&findings->gaps);
	strings_free(&findings->missing);
	strings_free(&findings->notes);
	strings_free(&findings->used);
	arena_free(&findings->arena);
}
