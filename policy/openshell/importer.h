/* What the parts of an import share: checking the YAML's shape, remarks, and adding values. */
#pragma once

#include "policy/document.h"
#include "policy/openshell/yaml.h"

enum { IMPORT_ENDPOINTS_MAX = 1000, IMPORT_VALUES_MAX = 20000 };

struct importer {
	const char *name; /* of the file */
	json_t *document;
	json_t *notes; /* from each text to the lines that it is about */
	struct strings *problems;
	size_t endpoints, values;
	json_t *unchecked; /* the headings of inspected sections that had no protocol */
	struct arena arena;
};

/* A key that a map may have. A table of them ends in a NULL name. */
struct field {
	const char *name;
	unsigned kinds;   /* beside null */
	const char *note; /* why it does not carry over, if it does not */
};

enum { AS_TEXT = 1 << NODE_TEXT, AS_LIST = 1 << NODE_LIST, AS_MAP = 1 << NODE_MAP };

void importer_note(struct importer *importer, unsigned line, const char *format, ...)
	printf_like(3, 4);
void importer_refuse(struct importer *importer, unsigned line, const char *format, ...)
	printf_like(3, 4);

/* Each is false after refusing what is wrong. */
bool importer_expect(struct importer *importer, const struct node *node, unsigned kinds);
bool importer_expect_fields(struct importer *importer, const struct node *map,
			    const struct field *fields);

/* Adds a value to an [egress] section, if it is one that a line of INI could hold. */
int importer_add(struct importer *importer, json_t *section, const char *key, const char *value,
		 unsigned line, struct error *err);

/* As importer_add, for what the policy cannot do without. */
void importer_need(struct importer *importer, json_t *section, const char *key, const char *value,
		   unsigned line);

/* endpoint.c: adds the section for one endpoint of `policy`. */
void import_endpoint(struct importer *importer, const struct node *policy,
		     const struct node *written);

/* rules.c: adds an inspected endpoint's access, rules and deny_rules. */
void import_rules(struct importer *importer, json_t *section, const struct node *endpoint);
