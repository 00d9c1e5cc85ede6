/* The far side's copy of the files that a command names; see transfer.h. It lasts for one command.
 */
#pragma once

#include "runtime/api/temporary.h"
#include "runtime/frontends/remote/mux.h"
#include "runtime/frontends/remote/request.h"

struct mirror {
	struct temporary *folder;
	char *root;
};

/*
 * Receives the transfers, and moves to the caller's working directory among them, if there are any.
 */
int mirror_fill(struct mirror *mirror, const struct gateway_request *request, struct mux *mux,
		struct error *err);

/* Sends those that the command has written. */
int mirror_send_back(const struct mirror *mirror, const struct transfers *transfers,
		     struct mux *mux, struct error *err);

void mirror_close(struct mirror *mirror);
#define auto_mirror cleanup_with(mirror_close)
