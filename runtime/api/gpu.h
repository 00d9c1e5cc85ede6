/* What a policy has to grant for the host's NVIDIA or DRI devices to work inside. */
#pragma once

#include "runtime/lib/base/memory.h"

/* Adds device nodes, and the paths that their drivers read. Fails if the host has no GPU. */
int gpu_find(struct strings *devices, struct strings *readable, struct error *err);
