/* The programs behind the browser and the desktop, which a host need not have. */
#pragma once

#include "runtime/lib/base/error.h"

/* Fails with the code ENOENT, in words that name the program's package. */
int gui_program_missing(const char *program, struct error *err);
