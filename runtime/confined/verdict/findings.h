/* The warnings about a run, and the verdict that they add up to. */
#pragma once

#include "runtime/confined/verdict/timeline.h"

extern const char *const verdict_names[];

enum { WARNINGS_MAX = 200, EVIDENCE_MAX = 40 }; /* of each severity, and of each warning */

struct warning {
	const char *rule, *message;
	enum verdict severity;           /* VERDICT_SAFE if its rule is accepted */
	uint32_t evidence[EVIDENCE_MAX]; /* steps, in order */
	size_t evidence_count;
};

struct findings {
	enum verdict verdict;
	LIST(struct warning) warnings; /* the worst first, and then in the order of the rules */
	size_t counts[VERDICT_DANGEROUS + 1];
	const struct strings *accepted; /* rules */
	struct strings gaps;            /* why the run does not show everything */
	struct strings missing;         /* the modules and programs that some of them come from */
	struct strings notes;           /* what else limits the verdict, without changing it */
	struct strings used;            /* the decoy variables that went to their own service */
	size_t stopped;                 /* runs that failed on made-up input */
	bool may_hide_theft; /* some evidence was not searched, which cannot be accepted */
	struct arena arena;
};

/* Adds a warning, or adds the steps to one that has this message already. `steps` ends in 0. */
void findings_warn(struct findings *findings, const char *rule, enum verdict severity,
		   const uint32_t *steps, const char *format, ...) printf_like(5, 6);
#define STEPS(...) ((const uint32_t[]){ __VA_ARGS__, 0 })

/* Adds a text to one of the lists, once, and while that has room. */
void findings_note(struct strings *list, const char *format, ...) printf_like(2, 3);

void findings_free(struct findings *findings);
