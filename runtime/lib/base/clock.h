/* The two clocks: one for deadlines, one for records. */
#pragma once

#include <sys/time.h>

#include "runtime/lib/base/text.h"

uint64_t clock_milliseconds(void);
uint64_t clock_nanoseconds(void);

uint64_t unix_milliseconds(void);

struct timeval clock_interval(uint64_t milliseconds);

/* As RFC 3339 in UTC, with 3, 6 or 9 digits after the point. Empty outside the years 1970 to 9999.
 */
struct short_text clock_format(struct timespec moment, int digits);

struct short_text unix_stamp(uint64_t milliseconds);

/* A moment in the past with microseconds, as records have it. Such stamps sort as text. */
struct short_text clock_stamp(uint64_t milliseconds_ago);
