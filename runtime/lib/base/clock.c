#include "runtime/lib/base/clock.h"

#include <stdio.h>
#include <time.h>

uint64_t clock_nanoseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

uint64_t clock_milliseconds(void)
{
	return clock_nanoseconds() / 1000000;
}

struct timeval clock_interval(uint64_t milliseconds)
{
	return (struct timeval){ .tv_sec = (time_t)(milliseconds / 1000),
				 .tv_usec = (suseconds_t)(milliseconds % 1000 * 1000) };
}

struct short_text clock_stamp(uint64_t milliseconds_ago)
{
	struct timeval now, ago = clock_interval(milliseconds_ago);
	struct short_text stamp;
	struct tm parts;

	gettimeofday(&now, NULL);
	timersub(&now, &ago, &now);
	gmtime_r(&now.tv_sec, &parts);

	size_t used = strftime(stamp.text, sizeof(stamp.text), "%Y-%m-%dT%H:%M:%S", &parts);
	snprintf(stamp.text + used, sizeof(stamp.text) - used, ".%06ldZ", (long)now.tv_usec);
	return stamp;
}
