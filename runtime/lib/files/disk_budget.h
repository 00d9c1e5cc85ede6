/* What an image on its way in takes of the disk, and whether it may take more. */
#pragma once

#include "runtime/lib/base/error.h"
#include "runtime/lib/files/tree_stream.h"

/* A twentieth of a filesystem's bytes and inodes is left free, or this much if that is less. */
enum { SPARE_SHARE = 20, SPARE_BYTES_MAX = 1 << 30, SPARE_INODES_MAX = 10000 };

/* Fails with the code ENOSPC unless the folder's filesystem can spare `coming` more bytes. */
int disk_check_room(int folder, uint64_t coming, struct error *err);

/* Says that the image is over its limit of `most` bytes. */
int disk_fail_over_limit(uint64_t most, struct error *err);

/* Adds the files beneath a folder, and their bytes less any holes, to *total. */
int disk_measure(int parent, const char *name, struct progress *total, struct error *err);
