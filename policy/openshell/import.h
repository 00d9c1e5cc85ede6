/*
 * An OpenShell policy's bytes in, a document out. Pure. What cannot be carried over is a note if
 * leaving it out allows no more, and a problem if it was there to refuse something. A note on what
 * does allow more starts with "wider".
 */
#pragma once

#include "policy/reader.h"

/* By the first line that says anything, and failing that by the name. */
bool import_is_yaml(const struct policy_source *source);

/* As reader_read. The document has nothing but a version and [egress] sections. */
json_t *import_read(const struct policy_source *source, struct strings *notes,
		    struct strings *problems) never_null;

/* Adds the document as INI, beneath its notes as comments. */
void import_render(struct buffer *out, json_t *document, const struct strings *notes);
