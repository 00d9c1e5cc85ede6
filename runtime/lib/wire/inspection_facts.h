/*
 * What the API knows of an inspection and the evidence does not show: what was run, how that ended,
 * and which decoys were planted. MSG_JUDGE carries it to cordon-verdict.
 */
#pragma once

#include "runtime/lib/base/json.h"
#include "runtime/lib/wire/evidence.h"

enum verdict { VERDICT_SAFE, VERDICT_SUSPICIOUS, VERDICT_DANGEROUS };

enum run_status { RUN_NOT_RUN, RUN_FINISHED, RUN_FAILED, RUN_TIMED_OUT };
extern const char *const run_status_names[];

/* The start of each stream, and the decoys that were printed after that */
enum { RUN_STDOUT, RUN_STDERR, RUN_PRINTED_LATER, RUN_OUTPUTS };

struct run {
	const char *script;  /* its path in the workspace, or "" for a command */
	const char *reason;  /* why it failed or was not run, or "" */
	struct strings argv; /* empty if it cannot be run */
	enum run_status status;
	uint64_t exit_code;
	struct span outputs[RUN_OUTPUTS];
};

struct decoy {
	const char *name;   /* a path inside, or "$VARIABLE" */
	const char *secret; /* the random part of its text */
};

struct report_format {
	bool as_json;
	bool with_payloads, is_coloured; /* these and the width are for the summary */
	uint64_t width;
};

struct inspection_facts {
	enum inspection mode;
	const char *target;
	uint64_t duration_ms;
	LIST(struct run) runs;
	LIST(struct decoy) decoys;
	struct report_format format;
	struct arena arena; /* holds the lists and their texts, except each argv */
};

/* The address lasts until the next one is added. */
struct run *facts_add_run(struct inspection_facts *facts, const char *script) never_null;

/* The runs as the JSON report shows them. */
json_t *facts_runs_json(const struct inspection_facts *facts) never_null;

/* To JSON and back, which replaces bytes that are not UTF-8. False if the text is not that. */
void facts_write(const struct inspection_facts *facts, struct buffer *out);
bool facts_read(struct span text, struct inspection_facts *facts);

void facts_free(struct inspection_facts *facts);
#define auto_facts cleanup_with(facts_free)
