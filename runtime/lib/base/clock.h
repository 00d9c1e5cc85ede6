/* The two clocks: one for deadlines, one for records. */
#pragma once

#include <sys/time.h>

#include "runtime/lib/base/text.h"

uint64_t clock_milliseconds(void);
uint64_t clock_nanoseconds(void);

struct timeval clock_interval(uint64_t milliseconds);

/* A moment in the past as RFC 3339 in UTC with microseconds, so that stamps sort as text. */
struct short_text clock_stamp(uint64_t milliseconds_ago);
