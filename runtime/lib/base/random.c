#include "runtime/lib/base/random.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

uint64_t random_number(void)
{
	uint64_t number;

	if (TEMP_FAILURE_RETRY(getrandom(&number, sizeof(number), 0)) != sizeof(number))
		abort();
	return number;
}
