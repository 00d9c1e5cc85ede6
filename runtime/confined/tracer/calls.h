/* The system calls that FILTER_WATCH hands to the tracer, and what is recorded of each. */
#pragma once

#include <linux/seccomp.h>

#include "runtime/confined/tracer/tracee.h"

/* The errno value with which the call has to be refused, or 0. It goes by the registers alone. */
int calls_refusal(const struct seccomp_data *data);

/* It may forget the tracee. */
void calls_record(struct tracees *tracees, struct tracee *tracee, const struct seccomp_data *data);
