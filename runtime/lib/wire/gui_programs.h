/* The optional programs behind the browser and the desktop. */
#pragma once

#include "runtime/lib/base/error.h"

/* Fails with the code ENOENT, in words that name the program's package. */
int needs_explain(const char *program, struct error *err);
