/*
 * Credentials that open nothing, made anew for each run, so that whatever sends one has stolen it.
 */
#pragma once

#include "runtime/lib/base/json.h"
#include "runtime/lib/isolate/namespaces.h"

/*
 * Each adds { "name", "secret" } to `decoys`, where the name is a path inside or "$VARIABLE", and
 * the secret is the random part.
 */
void decoys_make_variables(json_t *decoys, struct strings *variables);
int decoys_plant_files(json_t *decoys, int home, struct identity owner, struct error *err);
