/* Bringing init to life, and opening the sandbox to clients once it is confined. */
#pragma once

#include "runtime/host/keeper/keeper.h"
#include "runtime/host/store/own_files.h"
#include "runtime/lib/isolate/grants.h"

/* Call first of all: init is a copy of this process. */
int launch_fork(struct keeper *keeper, char **argv, struct error *err);

/* Tells init what to build. Orders can follow at once; it reads them when it is ready. */
int launch_plan(struct keeper *keeper, const struct host_folders *host, struct error *err);
