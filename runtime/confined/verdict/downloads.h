/*
 * The rules on code that comes from the network: a download that is run, and a shell that a socket
 * feeds.
 */
#pragma once

#include "runtime/confined/verdict/findings.h"

void fetched_find(const struct story *story, struct findings *findings);
