/*
 * What a policy's paths mean on this host, settled once, when the policy is loaded. A sandbox
 * starts from the results and never follows a link or reads a file again.
 */
#pragma once

#include "policy/document.h"

/* Fills in "resolved" for every entry that needs it. No grant may lie within `state_folder`. */
void lookup_resolve(json_t *document, const char *state_folder, struct strings *problems);

/* For a document that has been resolved, and has since gained `binary` entries. */
void lookup_resolve_programs(json_t *document);

/* The same for one entry of `tool`. */
int lookup_resolve_tool(json_t *entry, const char *state_folder, struct error *err);
