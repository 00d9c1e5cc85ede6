/*
 * Says which setting of a container keeps Cordon from making a sandbox, in the words of Docker,
 * Podman and Kubernetes. It only explains: nothing here decides what a sandbox may do.
 */
#pragma once

#include <stdbool.h>

#include "runtime/lib/base/error.h"

enum container_setting { CONTAINER_PROC, CONTAINER_SECCOMP, CONTAINER_APPARMOR };

/* Adds the setting to a recorded error as its remedy, and returns -1. */
int container_advise(enum container_setting setting, struct error *err);

/* Whether the caller is under a seccomp filter, and whether that forbids user namespaces. */
bool container_has_filter(void);
bool container_filters_namespaces(void);

/* The AppArmor profile that a container has put the caller under, or NULL. The caller frees it. */
char *container_apparmor_profile(void);

/* In a sandbox's new namespaces: fails, naming them, if a filter refuses calls that Cordon needs.
 */
int container_check_calls(struct error *err);
