/*
 * One record of a sandbox's journal, as those who read it see it. A command's denials and the
 * requests that wait for approval have the same form. The workload chose much of the text, so
 * whoever shows it escapes it.
 */
#pragma once

#include "runtime/lib/base/json.h"

/* A text that does not apply is "". */
struct journal_record {
	const char *time, *kind, *event, *detail;

	const char *decision, *host, *protocol, *method, *path, *binary, *rule, *fix;
	const char *address, *outcome;
	uint16_t port, status;
	const char *ports, *hosts; /* the ranges of a folded sweep, in the place of one of each */
	uint64_t count;            /* of its attempts, or of the records that are lost */
	bool is_traffic, is_loss;
	bool is_audited; /* it was allowed only because its section is audited */
	bool is_denial;  /* it was denied, or audited */

	struct strings argv; /* of a command; a copy's only word is its label */
	bool has_ended;
	uint64_t exit_code, duration_ms;

	const char *sandbox;
	const char *id, *query, *body; /* of a request for approval */
	json_t *object;                /* the record as it was written, which owns the texts */
};

/* It takes a reference of its own to `object`. */
struct journal_record journal_record_from(json_t *object);
void journal_record_free(struct journal_record *record);
#define auto_journal_record cleanup_with(journal_record_free)

/* What happened, in a line for people, without its time and kind. */
char *journal_record_words(const struct journal_record *record) never_null;

struct journal_records {
	struct journal_record *items;
	size_t count;
};

/* Takes the record. Older ones may be dropped, but never one of the last `kept`. */
void journal_records_add(struct journal_records *list, struct journal_record record, size_t kept);

/* Adds the records of a JSON array, which may be NULL. */
void journal_records_read(struct journal_records *list, const json_t *array);
json_t *journal_records_json(const struct journal_records *list) never_null;

void journal_records_free(struct journal_records *list);
#define auto_journal_records cleanup_with(journal_records_free)
