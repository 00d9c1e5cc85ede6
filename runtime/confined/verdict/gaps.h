/* The reasons why a run may not show all that the code would do. It goes last among the rules. */
#pragma once

#include "runtime/confined/verdict/findings.h"

void gaps_find(const struct story *story, struct findings *findings);
