/*
 * Memory that one of Cordon's processes writes and another reads, so that telling costs no
 * message.
 */
#pragma once

#include <stddef.h>

/* A memfd that cannot be shrunk under its reader. Untouched pages cost nothing. Leaves errno. */
int shared_create(size_t size);

/* NULL on failure, or if it is of another size. */
void *shared_map(int fd, size_t size);
