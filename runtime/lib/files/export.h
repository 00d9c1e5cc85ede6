/*
 * A file that the user has named for a command's result. It is replaced whole. So is a link there,
 * which a sandbox may have planted through an earlier copy. A device or a pipe is written to.
 */
#pragma once

#include "runtime/lib/base/error.h"
#include "runtime/lib/files/atomic_file.h"

struct export_file {
	const char *path;
	struct atomic_file atomic; /* write to its `fd` */
};

#define EXPORT_NONE ((struct export_file){ NULL, ATOMIC_FILE_NONE })

int export_open(struct export_file *file, const char *path, struct error *err);
int export_publish(struct export_file *file, struct error *err);
void export_close(struct export_file *file);
#define auto_export __attribute__((cleanup(export_close)))
