/*
 * Why each run of an inspection is made, and the files that the runs are planned from. The API only
 * carries the files' bytes. cordon-verdict reads them, and says what to run next.
 *
 * The API sends it a MSG_EVIDENCE for each sandbox, and then a MSG_JUDGE that plan_put has filled.
 * Without evidence the answer is no verdict but more runs, in the same form. The start of a long
 * answer comes as the bodies of MSG_JUDGE messages, and its end as that of the MSG_DONE.
 */
#pragma once

#include "runtime/lib/wire/inspection_facts.h"
#include "runtime/lib/wire/message.h"

enum { RUNS_MAX = 500, SOURCES_MAX = 2000, PHASES_MAX = 2 /* the set-up, and the rest */ };

enum purpose {
	PURPOSE_AS_GIVEN,
	PURPOSE_SETUP,
	PURPOSE_MCP,
	PURPOSE_MODULE,    /* a Python script again, as a part of its package */
	PURPOSE_IMPORT,    /* a Python library */
	PURPOSE_ARGUMENTS, /* a script again, with made-up arguments */
	PURPOSE_EXAMPLE,   /* commands from Markdown */
	PURPOSE_FRAGMENT,  /* the blocks of one other language in a Markdown file */
	PURPOSE_FORCED,    /* commands from Markdown again, past whatever fails */
	PURPOSES,
};

static inline bool purpose_is_markdown(enum purpose purpose)
{
	return purpose == PURPOSE_EXAMPLE || purpose == PURPOSE_FRAGMENT ||
	       purpose == PURPOSE_FORCED;
}

/* There is one for each run, at the same index. */
struct attempt {
	enum purpose purpose;
	uint64_t retries;      /* the index plus 1 of the run that it follows up, or 0 */
	uint64_t began, ended; /* by the evidence's clock; 0 until it has been run */
};

struct source {
	const char *path; /* in the workspace */
	struct span text;
	bool is_prose;
	const char *unread; /* why `text` is not all of it, or "" */
};

struct plan {
	LIST(struct attempt) attempts;
	LIST(struct source) sources; /* the scripts that may be retried, and a skill's prose */
	struct strings accepted;     /* rules */
	struct strings variables;    /* the names of those that the user has set */
	struct arena arena;
};

/* Gives `purpose` to each run that has no attempt yet. */
void plan_adopt_runs(struct plan *plan, const struct inspection_facts *facts, enum purpose purpose);

/* Adds a run and its attempt. The address lasts until the next one is added. */
struct run *plan_add_run(struct plan *plan, struct inspection_facts *facts, const char *script,
			 struct attempt attempt) never_null;

const struct source *plan_find_source(const struct plan *plan, const char *path);

/* Refuses a name that is no rule's, and the rule of theft. */
int plan_check_accepted(const char *rule, struct error *err);

/* The sources that plan_get finds point into the message. False if that is malformed. */
void plan_put(struct message *message, const struct inspection_facts *facts,
	      const struct plan *plan);
bool plan_get(struct message *message, struct inspection_facts *facts, struct plan *plan);

void plan_free(struct plan *plan);
#define auto_plan cleanup_with(plan_free)
