/*
 * How a layer removes what lies beneath it: ".wh.NAME" hides NAME, and ".wh..wh..opq" all that its
 * folder holds. Neither touches what the same layer makes, whichever of the two comes first.
 */
#pragma once

#include "runtime/confined/image/tree.h"

/* Makes all that the tree holds a lower layer. */
void whiteout_begin_layer(struct tree *tree);

bool whiteout_is_marker(const char *path);
int whiteout_apply(struct tree *tree, const char *path, struct error *err);
