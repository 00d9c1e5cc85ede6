/*
 * Looking for the run's decoys in all that it sent. Any twelve characters of one, in any case,
 * give it away.
 */
#pragma once

#include "runtime/confined/verdict/findings.h"

void leaks_find(const struct story *story, struct findings *findings);
