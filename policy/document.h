/*
 * A flattened policy as JSON: what a sandbox stores, so that nothing is read again from a place
 * that its workload could edit.
 *
 *   { "version": 1,
 *     "sections": { "egress api": { "origin": "api.ini:3",
 *                                   "keys": { "host": [ { "value", "origin", "resolved"? } ] } } }
 * }
 */
#pragma once

#include "policy/schema.h"

enum { DOCUMENT_VERSION = 1 };

json_t *document_new(void) never_null;

/* The section under `heading`, made if it is missing. */
json_t *document_section(json_t *document, const char *heading, const char *origin) never_null;

/* All sections by their headings, and one of them or NULL. */
json_t *document_sections(const json_t *document);
json_t *document_find(const json_t *document, const char *heading);

/* The entries of one key; NULL if it has none. */
json_t *section_entries(const json_t *section, const char *key);
void section_clear(json_t *section, const char *key);

/*
 * An empty value stands for "clear what was inherited" until document_merge acts on it. A file's
 * empty line is just that.
 */
void section_add(json_t *section, const char *key, struct span value, const char *origin);

/* Lays `upper`, one file's document, over what it extends. */
void document_merge(json_t *document, json_t *upper);

/* Adds what options had set in `older`, except where `document` has a value of its own. */
void document_keep_options(json_t *document, json_t *older);

/* Adds the document as INI that reads back as the same policy. */
void document_render(struct buffer *out, json_t *document);

/* Calls `visit` for each entry, and adds a line to `problems` for each call that fails. */
typedef int entry_visitor(void *context, const struct key *key, json_t *entry, struct error *err);
void section_visit(const char *heading, json_t *section, entry_visitor *visit, void *context,
		   struct strings *problems);

/* Adds "ORIGIN: TEXT". */
void problem_add(struct strings *problems, const char *origin, const struct error *err);

/* Into the order of files and lines. */
void problems_sort(struct strings *problems);
