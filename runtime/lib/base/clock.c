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

uint64_t unix_milliseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

struct short_text clock_format(struct timespec moment, int digits)
{
	struct short_text stamp = { "" };
	struct tm parts;

	if (moment.tv_sec < 0 || !gmtime_r(&moment.tv_sec, &parts) || parts.tm_year > 9999 - 1900)
		return stamp;

	size_t used = strftime(stamp.text, sizeof(stamp.text), "%FT%T.", &parts);
	snprintf(stamp.text + used, sizeof(stamp.text) - used, "%09ld", moment.tv_nsec);
	memcpy(stamp.text + used + digits, "Z", sizeof("Z"));
	return stamp;
}

struct short_text unix_stamp(uint64_t milliseconds)
{
	struct timeval moment = clock_interval(milliseconds);

	return clock_format((struct timespec){ moment.tv_sec, moment.tv_usec * 1000 }, 3);
}

struct short_text clock_stamp(uint64_t milliseconds_ago)
{
	struct timeval now, ago = clock_interval(milliseconds_ago);

	gettimeofday(&now, NULL);
	timersub(&now, &ago, &now);
	return clock_format((struct timespec){ now.tv_sec, now.tv_usec * 1000 }, 6);
}
