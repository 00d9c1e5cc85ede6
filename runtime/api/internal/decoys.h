/* Credentials that open nothing. They are new for each run, so whatever sends one has stolen it. */
#pragma once

#include "runtime/lib/isolate/namespaces.h"
#include "runtime/lib/wire/inspection_facts.h"

/* Each lists in `facts` the decoys that it makes. */
void decoys_make_variables(struct inspection_facts *facts, struct strings *variables);
int decoys_plant_files(struct inspection_facts *facts, int home, struct identity owner,
		       struct error *err);
