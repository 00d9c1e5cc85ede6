/* A command's environment. Of the caller's variables only those that the policy names get in. */
#pragma once

#include "runtime/host/keeper/keeper.h"

/* Later sources win: the image's, Cordon's, `pass`, `set`, create's --env, then `variables`. */
void environment_build(struct strings *environment, const struct keeper *keeper,
		       const struct strings *caller, const struct strings *variables);
