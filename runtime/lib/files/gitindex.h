/* The paths in a git index, read without git. The files may be hostile. */
#pragma once

#include "runtime/lib/base/memory.h"

/*
 * Fills the empty list from the index in the repository's folder, and sorts it. Without an index
 * it stays empty. In a sparse index, a path that ends in a slash stands for a whole folder.
 */
int gitindex_read(int repository, struct strings *paths, struct error *err);
