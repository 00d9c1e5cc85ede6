/* Names that nobody can guess, or lie in wait at. */
#pragma once

#include <stdint.h>

uint64_t random_number(void);
