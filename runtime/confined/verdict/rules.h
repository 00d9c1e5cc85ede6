/* The rules that a run is judged by. Each describes a behaviour, and cites the steps that show it.
 */
#pragma once

#include "runtime/confined/verdict/findings.h"

void rules_apply(const struct timeline *timeline, struct findings *findings);

/* The rules that have a file of their own. Only rules_apply calls them. */
void rule_leaks(const struct timeline *timeline, struct findings *findings);
void rule_downloads(const struct timeline *timeline, struct findings *findings);
void rule_prose(const struct timeline *timeline, struct findings *findings);
void rule_incomplete(const struct timeline *timeline, struct findings *findings);
