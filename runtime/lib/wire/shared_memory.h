/* Memory that one of Cordon's processes writes and another reads, with no message needed. */
#pragma once

#include <stddef.h>

/* A memfd that cannot be shrunk under its reader. Untouched pages cost nothing. Leaves errno. */
int shared_create(size_t size);

/* NULL on failure, or if it is of another size. */
void *shared_map(int fd, size_t size);
