/* What the commands that take an image share. */
#pragma once

#include "cli/copy_progress.h"
#include "runtime/api/internal/handle.h"
#include "runtime/api/internal/import.h"

/* As import_obtain, with progress on a terminal. */
static inline int image_obtain_shown(struct session *session, const char *source,
				     struct image *image, struct error *err)
{
	struct transfer transfer = transfer_begin();
	int result = session_open_store(session, err) < 0 ?
			     -1 :
			     import_obtain(&session->store, source, &transfer.progress, image, err);

	transfer_wipe();
	return result;
}
