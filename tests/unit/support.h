/* What the unit tests share. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail /* Cordon has its own */

#include "policy/policy.h"

#define expect(condition, ...)                     \
	do {                                       \
		if (!(condition)) {                \
			print_error(__VA_ARGS__);  \
			print_error("\n");         \
			_fail(__FILE__, __LINE__); \
		}                                  \
	} while (0)

/* Reads "p.ini" in /policies, with /home/user for ~. Nothing is looked up on the host. */
struct policy *policy_try(struct span text, struct strings *problems);
struct policy *policy_of(const char *text) never_null;

/* The same numbers on every run. */
uint32_t random_below(uint32_t bound);

/* Up to `most` of the pieces, picked at random and joined. `pieces` ends in NULL. */
void random_text(struct buffer *out, const char *const *pieces, uint32_t most);
