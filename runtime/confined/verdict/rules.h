/* What a run is warned of. A rule describes a behaviour, and cites the steps that show it. */
#pragma once

#include "runtime/confined/verdict/findings.h"

void rules_apply(const struct story *story, struct findings *findings);
