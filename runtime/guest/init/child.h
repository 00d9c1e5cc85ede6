/* A command between init's fork and its exec: its session, streams, tag, filter and folder. */
#pragma once

#include "runtime/lib/wire/message.h"

_Noreturn void child_main(int keeper, struct message *request);

void child_report_failure(int keeper, uint32_t command, const struct error *err);
