/*
 * Looking into a thread that is stopped in connect(). It is hostile, and its other threads still
 * run, so each thing is read once, and only the copy is used.
 */
#pragma once

#include "policy/address.h"
#include "runtime/lib/base/memory.h"

enum { ANCESTORS_MAX = 64 };

/* Checks, on init before it is shielded, that this host lets the keeper do the rest. */
int caller_probe(pid_t init, int pidfd, int fd, struct error *err);

/* False unless there is a whole IPv4 or IPv6 address at `pointer`. */
bool caller_read_address(pid_t thread, uint64_t pointer, uint64_t length,
			 union socket_address *address);

/* The keeper's own copy of the thread's descriptor, or -1. */
int caller_copy_fd(pid_t thread, int fd);

/* Its program, and with `ancestors` those of its parents up to init, by their paths inside. */
void caller_programs(pid_t thread, pid_t init, bool ancestors, struct strings *programs);
