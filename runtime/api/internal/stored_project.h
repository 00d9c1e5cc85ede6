/* Opens the project of a sandbox that exists, as its record and its policy describe it. */
#pragma once

#include "runtime/host/project/project.h"
#include "runtime/host/store/sandbox.h"

/* Adds the paths, from the workspace's top, that the policy's mounts cover. */
void stored_project_mount_points(const struct policy *policy, struct strings *points);

/* A damaged policy keeps nobody from their work, but a mount point then looks like a new folder. */
int stored_project_open(const struct sandbox *sandbox, struct project *project, struct error *err);

/* The project's folder on the host. Fails if the sandbox has no project. */
int stored_project_path(const struct sandbox *sandbox, char **ret_path, struct error *err);
