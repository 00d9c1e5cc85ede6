/* The calls that look at files and arrange them. A file's metadata are its "user.e2b." attributes.
 */
#pragma once

#include "runtime/guest/envd/call.h"

#define METADATA_PREFIX "user.e2b."

/* An EntryInfo, or NULL with errno. */
json_t *files_describe(const char *path);

/* The call's "path", resolved; it has to be a folder. */
int files_find_folder(const struct call *call, char **ret_path, struct error *err);

call_handler files_stat, files_make_folder, files_move, files_list, files_remove;
